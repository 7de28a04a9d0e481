"""The blocks that strategies are made of."""

from collections.abc import Collection, Iterable, Sequence
from enum import IntEnum

from msgspec.structs import replace

from ctxchat.memory.messages import Message
from ctxchat.memory.pins.pin import Pin
from ctxchat.memory.prompt import Block, Fit, LeftOut, Runs, label, positions, runs_at
from ctxchat.memory.sql.schema_text import schema_text
from ctxchat.memory.summaries.nodes import BY_HAND, Summary
from ctxchat.memory.summaries.plan import Span
from ctxchat.memory.text import terms
from ctxchat.memory.view import View

PINS_HEADING = "What the user has told you. It still applies:"
PINS_SHARE = 0.25
"""For automatic pins, of the room that the system text and the locked pins leave."""
RECALLED_PINS = 3
SCHEMA_SHARE = 0.25
HAND_SET_REMEDY = "shorten or remove pins and summaries that were set by hand, or raise budget"
BY_KEYWORD = LeftOut("recall", "by keyword only; `ctxchat models pull embedder` adds meaning")


class Rank(IntEnum):
    """Who gets room first."""

    MESSAGE = 0
    RECALL = 1
    LAST_REPLY = 2
    SUMMARY = 3
    RECENT = 4


def preamble(view: View) -> list[Block]:
    """What every strategy starts with: the system text, and the schema of an attached file."""
    text = view.settings.system.strip()
    blocks = [Block("system", text, "the system setting")] if text else []
    if attached := view.attachment:
        room = int(view.settings.budget * SCHEMA_SHARE)
        text = schema_text(attached.tables, room, view.memory.tokenizer)
        why = f"the tables of {attached.path.name}"
        blocks.append(Block("schema", text, why, fit="whole", rank=Rank.LAST_REPLY))
    return blocks


def new_message(view: View, fit: Fit = "clip") -> Block:
    position = len(view.history) + 1
    runs = ((position, position),)
    return Block(
        "message", view.message, "the new message", "user", runs, fit=fit, rank=Rank.MESSAGE
    )


def verbatim(messages: Sequence[Message], why: str, fit: Fit) -> list[Block]:
    return [
        Block(
            "recent",
            m.text if m.role in ("user", "assistant") else f"[{m.role}] {m.text}",
            why,
            "assistant" if m.role == "assistant" else "user",
            ((m.position, m.position),),
            fit=fit,
            rank=Rank.LAST_REPLY if m is messages[-1] else Rank.RECENT,
        )
        for m in messages
        if m.text
    ]


def summary_text(messages: Runs, text: str) -> str:
    return f"Summary of earlier messages ({label(messages)}):\n{text}"


def summary_nodes(view: View, spans: Sequence[Span], *, is_marked: bool = True) -> list[Block]:
    """What was forgotten is cut from them. With `is_marked`, what is outdated gets a mark."""
    checked = view.marks.apply if is_marked else view.marks.without_forgotten

    def text_of(summary: Summary) -> str:
        messages = view.history[summary.span.first - 1 : summary.span.last]
        return summary.text if summary.method == BY_HAND else checked(messages, summary.text)

    return [
        Block(
            "summary",
            summary_text(summary.messages, text_of(summary) or "(nothing of note)"),
            "; ".join(filter(None, (summary.method, summary.note))),
            messages=summary.messages,
            fit="required" if summary.method == BY_HAND else "whole",
            rank=Rank.SUMMARY,
        )
        for summary in view.summaries.with_edits(spans)
    ]


def dictionary(view: View, without: Collection[str] = ()) -> tuple[list[Block], list[Pin]]:
    """The pins as a block, less the keys in `without`, and those that wait outside it.

    Locked pins are always in. The others get a share of the budget, by priority.
    """
    count, with_later = view.memory.tokenizer.count, view.dictionary.with_later
    inside = {pin.key for pin in view.dictionary.pins if pin.locked}
    taken = sum(count(pin.line) + 1 for pin in view.dictionary.pins if pin.locked)
    room = (view.settings.budget - count(view.settings.system) - taken) * PINS_SHARE
    for pin in view.dictionary.by_priority:
        if not pin.locked and pin.key not in without:
            room -= sum(
                count(one.line) + 1
                for one in with_later([pin])
                if one.key not in inside or one is pin
            )
            if room < 0:
                break
            inside.add(pin.key)
    shown = with_later(pin for pin in view.dictionary.pins if pin.key in inside)
    waiting = [p for p in view.dictionary.pins if p.key not in inside and p.key not in without]
    return listed(shown, "the dictionary"), waiting


def listed(pins: Sequence[Pin], why: str, heading: str = PINS_HEADING) -> list[Block]:
    text = "\n".join([heading, *(pin.line for pin in pins)])
    keys = tuple(pin.key for pin in pins)
    lenders = tuple(dict.fromkeys(pin.lender.chat for pin in pins if pin.lender))
    block = Block("pins", text, why, messages=_sources(pins), pins=keys, lenders=lenders)
    return [block] if pins else []


def beside_message(blocks: Iterable[Block], kind: str) -> list[Block]:
    """The blocks, moved into the user's turn, where they go if there is room."""
    return [replace(b, kind=kind, role="user", fit="whole", rank=Rank.RECALL) for b in blocks]


def outside(waiting: int) -> list[LeftOut]:
    why = f"{waiting} wait outside, as the dictionary's share is full"
    return [LeftOut("pins", why)] if waiting else []


def recall_pins(view: View, waiting: Sequence[Pin]) -> tuple[list[Block], list[LeftOut]]:
    """Bring back the waiting pins that the new message mentions, and report the rest."""
    asked = terms(view.message)
    matching = [pin for pin in reversed(waiting) if not asked.isdisjoint(pin.terms)]
    pins = sorted(matching, key=lambda pin: -len(asked & pin.terms))[:RECALLED_PINS]
    blocks = listed(view.dictionary.with_later(pins), "waiting pins that the message mentions")
    return beside_message(blocks, "recall"), outside(len(waiting) - len(pins))


def not_recalled(view: View, blocks: Sequence[Block], why: str) -> list[LeftOut]:
    """The messages that none of the blocks stands for."""
    sent = {at for block in blocks if not block.pins for at in positions(block.messages)}
    if not (lost := runs_at(m.position for m in view.history if m.text and m.position not in sent)):
        return []
    lacks_embedder = not view.embeddings and view.settings.embedder != "off"
    return [LeftOut("recall", why, lost), *([BY_KEYWORD] if lacks_embedder else [])]


def _sources(pins: Iterable[Pin]) -> Runs:
    return runs_at(pin.message for pin in pins if pin.message)
