"""Writes recalled segments as lines of a prompt.

A segment always gives the same line, whatever else is recalled. So its keys and values can be
saved while the model is idle, and spliced in when it is recalled.
"""

import re
from collections.abc import Iterator
from itertools import islice

from ctxchat.memory.blocks.pins import NEW_PINS_HEADING
from ctxchat.memory.core.messages import SPEAKERS, Message
from ctxchat.memory.core.prompt import Line, Prompt
from ctxchat.memory.core.protocols import Turn
from ctxchat.memory.language.dates import full_date
from ctxchat.memory.search.segments import segments
from ctxchat.memory.sql.anchors import Anchor
from ctxchat.memory.view import View

HEADING, BEST_HEADING = "From earlier in this chat:", "Most relevant:"
PINS_HEADING = "Keep in mind what I told you:"
LINES_OPENING = (
    Turn("user", "Hello."),
    Turn("assistant", "Hello! How can I help you today?"),
    Turn(
        "user",
        f"{HEADING}\nUser: I have been meaning to ask you about something.\n"
        "Assistant: Of course, there are several ways to look at it.\n"
        "User: That makes sense, and I will think it over.\n",
    ),
)
"""A line is saved as if it came after these turns, which say nothing.

A line that was read at the start of a turn draws too much attention. Given several, a small model
writes more recalled lines in place of an answer.
"""
MAX_SAVED_LINES, MAX_SAVED_PINS = 1500, 100
"""More lines than this would not fit in the default space for saved states, with any model."""
MAX_SAVED_OF_A_MESSAGE = 100
"""A long paste must not take the place of all other messages."""
LONGEST_MARKED_WHOLE = 4000
"""The words around a value tell whether it is outdated. In a longer message, only the near ones."""

_DATE_LINE = re.compile(r"\[\d{1,2} \w+ \d{1,4}\]\n")


def date_line(view: View, message: Message) -> str:
    """Return the line that dates the message, or "" if the whole chat is from today."""
    return "" if view.history[0].day == view.today else f"[{full_date(message.day)}]\n"


def segment_line(view: View, message: Message, index: int) -> str:
    """Return the segment with its marks, and with its speaker unless its lead-in names that."""
    own = segments(message.text)
    segment, context = own[index], (0, len(message.text))
    if len(message.text) > LONGEST_MARKED_WHOLE:
        around = own[max(index - 2, 0) : index + 3]
        context = (around[0].start, around[-1].end)
    text = view.marks.apply_to_part(message, (segment.start, segment.end), context)
    if segment.lead_in is not None:
        return text
    if name := view.search_index.speaker_named(message):
        return f"{name}: {text}" if index else text
    gap = "\n" if segment.form == "code" else " "
    return f"{SPEAKERS[message.role]}:{gap}{text}"


def anchors_code(view: View, anchors: list[Anchor]) -> str:
    """Return one message's anchors as fenced code."""
    code = "\n".join(anchor.fenced for anchor in anchors)
    return view.marks.without_forgotten([anchors[0].message], code)


def anchor_lines(view: View, anchors: list[Anchor]) -> str:
    """Return one message's anchors, after the question that they answered."""
    first, code = anchors[0], anchors_code(view, anchors)
    speaker, asked_in = SPEAKERS[first.message.role], view.history[first.question_position - 1]
    question = view.marks.without_forgotten([asked_in], first.question)
    if asked_in.id == first.message.id or not question:
        return f"{speaker}: {question}".rstrip() + f"\n{code}"
    return f"{SPEAKERS['user']}: {question}\n{speaker}:\n{code}"


def recallable_lines(view: View) -> list[Line]:
    """Return the lines that a turn may add to the prompt, those that it likeliest will first."""
    pins = view.dictionary.by_priority[:MAX_SAVED_PINS]
    texts = [HEADING, BEST_HEADING, PINS_HEADING, NEW_PINS_HEADING, *(pin.line for pin in pins)]
    lines = [Line(f"{text}\n") for text in texts]
    return list(dict.fromkeys([*lines, *islice(_message_lines(view), MAX_SAVED_LINES)]))


def lines_of(prompt: Prompt) -> list[Line]:
    """Return the prompt's lines that may be spliced, as `recallable_lines` would give them.

    Those are its pins and its recall, but for the best message, which an answer most rests on.
    """
    best = [block for block in prompt.blocks if block.kind == "recall"][-1:]
    lines, day = [], ""
    for block in (b for b in prompt.blocks if b.kind in ("pins", "recall") and b not in best):
        for text in (f"{text}\n" for text in prompt.text[block.start : block.end].split("\n")):
            is_date = bool(_DATE_LINE.fullmatch(text))
            is_dated = block.kind == "recall" and not is_date and text != f"{BEST_HEADING}\n"
            lines.append(Line(text, day if is_dated else ""))
            day = text if is_date else day
    return lines


def _message_lines(view: View) -> Iterator[Line]:
    """Yield the user's lines and then the others, newest first. Code is always read exactly."""
    newest = view.history[::-1][:MAX_SAVED_LINES]
    for message in sorted(newest, key=lambda message: message.role != "user"):
        view.progress.check()
        if day := date_line(view, message):
            yield Line(day)
        for index, segment in enumerate(segments(message.text)[:MAX_SAVED_OF_A_MESSAGE]):
            if segment.form != "code":
                yield Line(f"{segment_line(view, message, index)}\n", day)
