"""The blocks that hold the system text and the chat's own messages, and where blocks go."""

from collections.abc import Iterable, Sequence
from enum import IntEnum

from msgspec.structs import replace

from ctxchat.memory.assembly.assembler import separator_tokens
from ctxchat.memory.blocks.schema_text import schema_text
from ctxchat.memory.core.messages import Message
from ctxchat.memory.core.prompt import Block, Fit, LeftOut, positions, runs_at
from ctxchat.memory.view import View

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
    """The blocks, moved into the user's turn, where they go if there is room."""
    return [replace(b, kind=kind, role="user", fit="whole", rank=Rank.RECALL) for b in blocks]


def not_recalled(view: View, blocks: Sequence[Block], why: str) -> list[LeftOut]:
    """The messages that none of the blocks stands for."""
    sent = {at for block in blocks if not block.pins for at in positions(block.messages)}
    if not (lost := runs_at(m.position for m in view.history if m.text and m.position not in sent)):
        return []
    lacks_embedder = not view.embeddings and view.settings.embedder != "off"
    return [LeftOut("recall", why, lost), *([BY_KEYWORD] if lacks_embedder else [])]


def block_tokens(view: View, *texts: str) -> int:
    """The tokens that these take as blocks."""
    tokenizer = view.tokenizer
    return sum(tokenizer.count(text) + separator_tokens(tokenizer) for text in texts)


def other_chats(view: View, chats: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(chats) - {view.chat}))
