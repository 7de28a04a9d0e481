"""A pin, and a change to the dictionary."""

from collections.abc import Iterable
from functools import cached_property
from typing import Literal

import msgspec

from ctxchat.memory.text import terms

Kind = Literal["limit", "requirement", "prohibition", "preference", "fact"]
HARD_KINDS = ("limit", "requirement", "prohibition")


class Pin(msgspec.Struct, frozen=True, omit_defaults=True, dict=True):
    key: str
    value: str
    kind: Kind = "fact"
    quote: str | None = None
    """The sentence that the value is a span of. A pin typed by hand has none."""
    message: int | None = None
    """The position of the message that is quoted."""
    message_id: int | None = None
    locked: bool = False
    """Set or locked by hand: always in the prompt, and changed by nothing automatic."""

    @property
    def line(self) -> str:
        return f"- {self.key}: {self.value}"

    @property
    def source(self) -> str:
        if not self.quote:
            return "by hand" if self.locked else "by hand, unlocked"
        where = f"#{self.message}" if self.message else "another branch"
        return f"{where}, locked" if self.locked else where

    @cached_property
    def terms(self) -> set[str]:
        return terms(self.line)


class Change(msgspec.Struct, frozen=True):
    key: str
    pin: Pin | None
    """None removes the key."""


def fold_key(key: str) -> str:
    """Keys that differ only in letter case or spacing are one key."""
    return " ".join(key.casefold().split())


def find(pins: Iterable[Pin], key: str) -> Pin | None:
    return next((pin for pin in pins if fold_key(pin.key) == fold_key(key)), None)
