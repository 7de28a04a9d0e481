"""A pin, and a change to the dictionary."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, count
from typing import Literal, NamedTuple

import msgspec

Kind = Literal["prohibition", "limit", "requirement", "preference", "fact"]
Form = Literal["attribute", "rule", "detail", "task"]
"""As in "the budget is $500", "never use tabs", "on Friday" in a request, and "I must call Ana"."""


class SourceChat(NamedTuple):
    """Where in the project a shared pin belongs."""

    chat: str
    key: str
    title: str


class Source(NamedTuple):
    """The words that an automatic pin was made of."""

    message_id: int
    """It is 0 if the message is not known."""
    words: str
    chat: str = ""
    """It is given for a pin of another chat. `words` is then only that pin's key."""


class Pin(msgspec.Struct, frozen=True, omit_defaults=True):
    key: str
    value: str
    kind: Kind = "fact"
    confidence: float = 1.0
    """How sure the reader is that these words deserve a pin."""
    quote: str | None = None
    """The sentence that the value is a span of. A pin typed by hand has none."""
    message: int | None = None
    """The position of the message that is quoted."""
    message_id: int | None = None
    locked: bool = False
    """Set or locked by hand: always in the prompt, and changed by nothing automatic."""
    frame: tuple[str, str] = ("", "")
    """What is sent around the value, such as "rows" after "make that 200", or the day it meant."""
    was: str | None = None
    """What it read before its latest change."""
    changed_at: int = 0
    """How long the branch was at that change."""
    source_chat: SourceChat | None = None
    replaces: tuple[str, str] | None = None
    """The chat and key of the shared pin that this one was set in place of."""
    form: Form = "attribute"
    subject: str = ""
    topic: str = ""

    @property
    def reads(self) -> str:
        return self.value.join(self.frame)

    @property
    def entry(self) -> str:
        return f"{self.key}: {self.reads}"

    @property
    def line(self) -> str:
        return f"- {self.entry}"

    @property
    def source(self) -> str:
        if self.source_chat:
            return f"from {self.source_chat.title}{', locked' * self.locked}"
        if not self.quote:
            if self.confidence < 1:
                return "copied, locked" if self.locked else "copied"
            return "by hand" if self.locked else "by hand, unlocked"
        where = f"#{self.message}" if self.message else "another branch"
        return f"{where}, locked" if self.locked else where

    @property
    def objection(self) -> str:
        """This pin, as what a message said against a locked one."""
        who = self.source_chat.title if self.source_chat else f"#{self.message}"
        return f"{who} says {self.reads}" if self.value else f"{who} withdraws it"

    @property
    def stands_for(self) -> tuple[str, str] | None:
        """What a pin that is set in its place `replaces`."""
        return self.source_chat[:2] if self.source_chat else self.replaces

    @property
    def is_passing(self) -> bool:
        """Whether it belongs to one request or task, and not to the whole chat."""
        return self.form in ("detail", "task") and not self.locked

    @property
    def origin(self) -> Source | None:
        """How an edit names it. Another chat's words are never copied into this one's edits."""
        if self.source_chat:
            return Source(self.message_id or 0, self.source_chat.key, self.source_chat.chat)
        return Source(self.message_id, self.value) if self.message_id else None


class Change(msgspec.Struct, frozen=True, omit_defaults=True):
    key: str
    pin: Pin | None
    """None removes the key. A pin with another key renames it."""
    source: Source | None = None
    """That of the automatic pin which is changed."""
    is_outdated: bool = False
    """Whether a pin is removed because it no longer holds, and not only as unwanted."""


def fold_key(key: str) -> str:
    """Keys that differ only in letter case or spacing are one key."""
    return " ".join(key.casefold().split())


def find(pins: Iterable[Pin], key: str) -> Pin | None:
    return next((pin for pin in pins if fold_key(pin.key) == fold_key(key)), None)


def numbered(key: str, first: int = 2) -> Iterator[str]:
    """The key with each number in turn, in place of any that it has."""
    bare = re.sub(r" \(\d+\)$", "", key)
    return (f"{bare} ({number})" for number in count(first))


def free_key(key: str, pins: Iterable[Pin]) -> str:
    taken = {fold_key(pin.key) for pin in pins}
    return next(name for name in chain([key], numbered(key)) if fold_key(name) not in taken)
