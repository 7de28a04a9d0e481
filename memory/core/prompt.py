"""The blocks that a strategy offers, and the prompt that is made of them."""

import zlib
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from ctxchat.memory.core.protocols import Speaker

Runs = tuple[tuple[int, int], ...]
"""Message positions as (first, last) pairs, so that a long chat's summary stays small."""

Fit = Literal["required", "whole", "clip"]
"""What happens when room is short: the turn is refused, the block is left out, or it is cut."""


LARGEST_PROMPT = 100_000_000
"""The most bytes that a stored prompt may unpack to. A million tokens take a tenth of that."""
ERASED_MARK = "[from another chat, which is not here]"
"""This mark replaces a prompt's text from another chat, once that chat is no longer at hand."""


class CardUse(NamedTuple):
    """One use of a card in a prompt."""

    card: int
    indexes: tuple[str, ...]
    """The indexes that found the card. Feedback on the reply strengthens or weakens them."""


class Line(NamedTuple):
    """A line of a prompt, with its line break, whose keys and values can be saved for later."""

    text: str
    context: str = ""
    """The line that the model reads it after, which is the date of a recalled message."""


class Block(msgspec.Struct, frozen=True):
    kind: str
    text: str
    why: str
    role: Speaker = "system"
    messages: Runs = ()
    pins: tuple[str, ...] = ()
    fit: Fit = "required"
    rank: int = 0
    """Optional blocks get room lowest rank first, and within a rank the later block first."""
    cards: tuple[CardUse, ...] = ()
    source_chats: tuple[str, ...] = ()
    """The ids of the other chats that the block has text from."""
    continues: bool = False
    """Whether the block follows the one before it with no blank line between them."""


class LeftOut(msgspec.Struct, frozen=True):
    kind: str
    why: str
    messages: Runs = ()

    def __str__(self) -> str:
        where = f" {runs_label(self.messages)}" if self.messages else ""
        return f"{self.kind}{where}: {self.why}"


class PlacedBlock(msgspec.Struct, frozen=True):
    """A block as it stands in a prompt, at `start:end` of the text."""

    kind: str
    start: int
    end: int
    tokens: int
    why: str
    messages: Runs
    pins: tuple[str, ...]
    cards: tuple[CardUse, ...] = ()
    source_chats: tuple[str, ...] = msgspec.field(default=(), name="lenders")
    """Stored prompts call this field `lenders`."""

    @classmethod
    def from_block(cls, block: Block, start: int, tokens: int) -> "PlacedBlock":
        sources = (block.messages, block.pins, block.cards, block.source_chats)
        return cls(block.kind, start, start + len(block.text), tokens, block.why, *sources)


class Prompt(msgspec.Struct, frozen=True, omit_defaults=True):
    """The model gets `ids`; everything shown to the user comes from the same value."""

    text: str
    ids: list[int]
    budget: int
    strategy: str
    blocks: list[PlacedBlock]
    left_out: list[LeftOut]
    spliced: Runs = ()
    """The (start, end) of each part of `text` that the model got as saved keys and values."""

    @property
    def tokens(self) -> int:
        return len(self.ids)

    @property
    def has_recall(self) -> bool:
        """Whether the prompt has recalled messages or cards."""
        return any(block.kind == "recall" or block.cards for block in self.blocks)

    def without_chat(self, source_chat: str) -> "Prompt":
        """Return the prompt with a mark in place of each block that has text from `source_chat`.

        The token ids are zeroed, since the text could be decoded from them.
        """
        text, blocks, previous_end = "", [], 0
        for block in self.blocks:
            text += self.text[previous_end : block.start]
            content, previous_end = self.text[block.start : block.end], block.end
            if source_chat in block.source_chats:
                content = ERASED_MARK
                block = replace(block, why=ERASED_MARK, pins=(), cards=(), source_chats=())
            blocks.append(replace(block, start=len(text), end=len(text) + len(content)))
            text += content
        text += self.text[previous_end:]
        return replace(self, text=text, ids=[0] * self.tokens, blocks=blocks, spliced=())

    def as_json(self) -> dict[str, Any]:
        return {
            "text": self.text,
            "tokens": self.tokens,
            "budget": self.budget,
            "strategy": self.strategy,
            "blocks": [
                {
                    "kind": block.kind,
                    "text": self.text[block.start : block.end],
                    "tokens": block.tokens,
                    "messages": positions(block.messages),
                    "why": block.why,
                }
                for block in self.blocks
            ],
            "left_out": [
                {"kind": item.kind, "messages": positions(item.messages), "why": item.why}
                for item in self.left_out
            ],
            "spliced": [self.text[start:end] for start, end in self.spliced],
        }


def join_runs(runs: Iterable[tuple[int, int]], gap: int = 1) -> Runs:
    """Return the runs in order, with each that starts within `gap` of another's end merged in."""
    joined: list[tuple[int, int]] = []
    for first, last in sorted(runs):
        if joined and first <= joined[-1][1] + gap:
            joined[-1] = (joined[-1][0], max(last, joined[-1][1]))
        else:
            joined.append((first, last))
    return tuple(joined)


def runs_at(message_positions: Iterable[int]) -> Runs:
    return join_runs((position, position) for position in message_positions)


def positions(runs: Runs) -> list[int]:
    return [position for first, last in runs for position in range(first, last + 1)]


def runs_label(runs: Runs) -> str:
    """Return the runs as the user sees them, such as "#1–4, #9"."""
    return ", ".join(f"#{first}" if first == last else f"#{first}–{last}" for first, last in runs)


def shared_length(a: Sequence[int], b: Sequence[int]) -> int:
    """Return the length of two prompts' common prefix, which is what the KV cache can reuse."""
    pairs = enumerate(zip(a, b, strict=False))
    return next((index for index, (x, y) in pairs if x != y), min(len(a), len(b)))


def pack_prompt(prompt: Prompt) -> bytes:
    return zlib.compress(msgspec.json.encode(prompt))


def unpack_prompt(data: bytes) -> Prompt:
    return msgspec.json.decode(zlib.decompressobj().decompress(data, LARGEST_PROMPT), type=Prompt)
