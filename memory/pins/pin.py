"""A pin, and a change to the dictionary."""

from collections.abc import Iterable
from functools import cached_property
from itertools import count
from typing import Literal, NamedTuple

import msgspec

from ctxchat.memory.text import terms

Kind = Literal["prohibition", "limit", "requirement", "preference", "fact"]
Form = Literal["attribute", "rule", "detail"]
"""As in "the budget is $500", "never use tabs", and "on Friday" within a request."""


class Lender(NamedTuple):
    """Where in the project a shared pin belongs."""

    chat: str
    key: str
    title: str


class Pin(msgspec.Struct, frozen=True, omit_defaults=True, dict=True):
    key: str
    value: str
    kind: Kind = "fact"
    confidence: float = 1.0
    """How plainly it was stated. It orders pins, and is not a probability."""
    quote: str | None = None
    """The sentence that the value is a span of. A pin typed by hand has none."""
    message: int | None = None
    """The position of the message that is quoted."""
    message_id: int | None = None
    locked: bool = False
    """Set or locked by hand: always in the prompt, and changed by nothing automatic."""
    frame: tuple[str, str] = ("", "")
    """What stood around the old value and still holds, such as "rows" after "make that 200"."""
    was: str | None = None
    """What it read before its latest change."""
    changed_at: int = 0
    """How long the branch was at that change."""
    lender: Lender | None = None
    replaces: tuple[str, str] | None = None
    """The chat and key of the shared pin that this one was set in place of."""

    # What a later statement is compared with, to tell a correction from a second fact.
    form: Form = "attribute"
    subject: str = ""
    slot: str = ""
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
        if self.lender:
            return f"from {self.lender.title}{', locked' * self.locked}"
        if not self.quote:
            if self.confidence < 1:
                return "copied, locked" if self.locked else "copied"
            return "by hand" if self.locked else "by hand, unlocked"
        where = f"#{self.message}" if self.message else "another branch"
        return f"{where}, locked" if self.locked else where

    @property
    def objection(self) -> str:
        """This pin, as what a message said against a locked one."""
        who = self.lender.title if self.lender else f"#{self.message}"
        return f"{who} says {self.reads}" if self.value else f"{who} withdraws it"

    @property
    def stands_for(self) -> tuple[str, str] | None:
        """What a pin that is set in its place `replaces`."""
        return self.lender[:2] if self.lender else self.replaces

    @cached_property
    def terms(self) -> set[str]:
        return terms(self.line)


class Change(msgspec.Struct, frozen=True):
    key: str
    pin: Pin | None
    """None removes the key. A pin with another key renames it."""


def fold_key(key: str) -> str:
    """Keys that differ only in letter case or spacing are one key."""
    return " ".join(key.casefold().split())


def find(pins: Iterable[Pin], key: str) -> Pin | None:
    return next((pin for pin in pins if fold_key(pin.key) == fold_key(key)), None)


def free_key(key: str, pins: Iterable[Pin]) -> str:
    """The key, with a number after it if it is taken."""
    taken = {fold_key(pin.key) for pin in pins}
    numbered = (f"{key} {n}" if n > 1 else key for n in count(1))
    return next(name for name in numbered if fold_key(name) not in taken)
