"""Tells a model's thinking from its answer, in the markers of each family of models."""

import re
from typing import NamedTuple


class Markers(NamedTuple):
    opener: str
    closer: str


# gpt-oss writes its thoughts and its answer as separate messages, each on a channel.
_HARMONY = Markers("<|channel|>", "<|end|><|start|>assistant<|channel|>final<|message|>")
# Answers about prompts and XML use these tags too, so they mark thinking only at a reply's start.
_EVERYDAY_TAGS = (
    Markers("<thinking>", "</thinking>"),
    Markers("<thought>", "</thought>"),  # EXAONE
)
MARKERS = (
    Markers("<think>", "</think>"),
    *_EVERYDAY_TAGS,
    Markers("<seed:think>", "</seed:think>"),  # Seed
    Markers("[THINK]", "[/THINK]"),  # Ministral and Magistral
    Markers("<|channel>thought", "<channel|>"),  # Gemma 4
    Markers("<|START_THINKING|>", "<|END_THINKING|>"),  # Command
    Markers("◁think▷", "◁/think▷"),  # Kimi
    _HARMONY,
)

_FINAL_CHANNEL = r"<\|channel\|>final.{0,40}?<\|message\|>"
_CHANNEL_FRAME = re.compile(
    r"(?:<\|start\|>assistant)?(?:<\|channel\|>|^)(?:analysis|commentary)?(?:<\|message\|>|$)"
    r"|<\|end\|>|<\|start\|>assistant"
)
_OPENED_BY = {markers.opener: markers for markers in MARKERS}
# A thought may quote its own closing tag, which then stands between backticks. A backtick that
# ends a word, as in `f`</think>, closes other code and quotes nothing.
_CLOSERS = {
    markers: re.compile(
        rf"(?:(?<!`)|(?<=[\w`)]`)){(tag := re.escape(markers.closer))}|{tag}(?!`)", re.A
    )
    for markers in MARKERS
} | {_HARMONY: re.compile(_FINAL_CHANNEL)}
_LONE_CLOSERS = (re.escape(m.closer) for m in MARKERS if m not in _EVERYDAY_TAGS)
# In an answer, code is matched first, so that a tag which is only being talked about is skipped.
_NEXT_MARKER = re.compile(
    r"```(?:.*?```|.*)|`[^`\n]*`"
    rf"|(?P<closer>{_FINAL_CHANNEL}|{'|'.join(_LONE_CLOSERS)})"
    rf"|(?P<opener>{'|'.join(map(re.escape, _OPENED_BY))})",
    re.S,
)
_ANY_MARKER = re.compile("|".join(re.escape(marker) for markers in MARKERS for marker in markers))


class Reply(NamedTuple):
    thinking: str
    answer: str
    unclosed: Markers | None = None
    """The markers of a thought that has not ended yet."""


def split_thinking(text: str) -> Reply:
    """Split a reply into the model's thinking and its answer.

    A thought has no closing marker if the reply was cut off, and no opening marker if the chat
    template opened it.
    """
    if not _ANY_MARKER.search(text):  # Most replies have none, and this search is much quicker.
        return Reply("", text)
    thoughts: list[str] = []
    answer, last_thought_end, cursor = "", 0, 0
    taken_as_text: set[Markers] = set()
    while match := _NEXT_MARKER.search(text, cursor):
        cursor = match.end()
        if match["closer"] and not last_thought_end:
            thoughts.append(text[: match.start()])
            last_thought_end = cursor
        elif match["opener"] and (markers := _OPENED_BY[match["opener"]]) not in taken_as_text:
            before = text[last_thought_end : match.start()]
            has_answer_begun = bool(answer.strip() or before.strip())
            if has_answer_begun and markers in _EVERYDAY_TAGS:
                taken_as_text.add(markers)
            elif closer := _CLOSERS[markers].search(text, cursor):
                thoughts.append(_without_channel_markers(text[cursor : closer.start()], markers))
                answer += before
                last_thought_end = cursor = closer.end()
            elif has_answer_begun:
                taken_as_text.add(markers)  # In the middle of an answer, a lone tag is only text.
            else:
                thoughts.append(_without_channel_markers(text[cursor:], markers))
                return Reply("".join(thoughts).strip(), "", markers)
    if not last_thought_end:
        return Reply("", text)
    return Reply("".join(thoughts).strip(), (answer + text[last_thought_end:]).lstrip())


def opener_at_end(prompt: str) -> str:
    """Return the marker with which the chat template has opened a thought, or "" if it has not."""
    return next((opener for opener in _OPENED_BY if prompt.rstrip().endswith(opener)), "")


def could_open_thought(reply: str) -> bool:
    """Whether a reply that is still arriving has nothing yet but the start of an opening marker."""
    return any(opener.startswith(reply.lstrip()) for opener in _OPENED_BY)


def is_part_of_marker(text: str) -> bool:
    return any(text in marker for markers in MARKERS for marker in markers)


def _without_channel_markers(thought: str, markers: Markers) -> str:
    return _CHANNEL_FRAME.sub("\n", thought) if markers is _HARMONY else thought
