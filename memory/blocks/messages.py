"""The blocks for the system text and the chat's own messages, and helpers for all blocks."""

from collections.abc import Iterable, Sequence
from enum import IntEnum

from msgspec.structs import replace

from ctxchat.memory.assembly.assembler import separator_tokens
from ctxchat.memory.blocks.schema_text import schema_text
from ctxchat.memory.core.messages import Message
from ctxchat.memory.core.prompt import Block, Fit, LeftOut, positions, runs_at
from ctxchat.memory.language.dates import full_date
from ctxchat.memory.search.query import reckons_from_today
from ctxchat.memory.view import View

SCHEMA_SHARE = 0.25
HAND_SET_REMEDY = "shorten or remove pins and summaries that were set by hand, or raise budget"
BY_KEYWORD = LeftOut("recall", "by keyword only; `ctxchat models pull embedder` adds meaning")


class Rank(IntEnum):
    """The order in which blocks get room in the prompt, the lowest first."""

    MESSAGE = 0
    RECALL = 1
    LAST_REPLY = 2
    SUMMARY = 3
    RECENT = 4


def preamble(view: View) -> list[Block]:
    """Return what every prompt starts with: the system text, and an attached file's schema."""
    text = view.settings.system.strip()
    blocks = [Block("system", text, "the system setting")] if text else []
    if attached := view.attachment:
        room = int(view.settings.budget * SCHEMA_SHARE)
        text = schema_text(attached.tables, room, view.tokenizer)
        why = f"the tables of {attached.path.name}"
        blocks.append(Block("schema", text, why, fit="whole", rank=Rank.LAST_REPLY))
    return blocks


def new_message(view: View, fit: Fit = "clip") -> Block:
    position = len(view.history) + 1
    runs = ((position, position),)
    return Block(
        "message", view.message, "the new message", "user", runs, fit=fit, rank=Rank.MESSAGE
    )


def today_blocks(view: View) -> list[Block]:
    """Return today's date, if the new message reckons from it.

    At the start of the prompt the date would void the KV cache each day. Beside every message, a
    small model gives it as the answer to any "when".
    """
    if not reckons_from_today(view.asked):
        return []
    text = f"Today is {view.today:%A}, {full_date(view.today)}."
    return beside_message([Block("date", text, "the message counts from today")], "date")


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


def beside_message(blocks: Iterable[Block], kind: str) -> list[Block]:
    """Return the blocks moved into the new message's turn. Each is sent whole or not at all."""
    return [replace(b, kind=kind, role="user", fit="whole", rank=Rank.RECALL) for b in blocks]


def messages_left_out(view: View, blocks: Sequence[Block], why: str) -> list[LeftOut]:
    """Report the messages that no block stands for. A pin does not stand for its message."""
    sent = {n for block in blocks if not block.pins for n in positions(block.messages)}
    unsent = runs_at(m.position for m in view.history if m.text and m.position not in sent)
    if not unsent:
        return []
    left_out = [LeftOut("recall", why, unsent)]
    if not view.embeddings and view.settings.embedder != "off":
        left_out.append(BY_KEYWORD)
    return left_out


def block_tokens(view: View, blocks: Iterable[Block]) -> int:
    """Return the tokens of the blocks' texts, with a separator after each."""
    separator = separator_tokens(view.tokenizer)
    return sum(view.tokenizer.count(block.text) + separator for block in blocks)


def other_chats(view: View, chats: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(chats) - {view.chat}))
