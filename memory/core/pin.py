"""A pin, which is a fact that is kept in the prompt, and a change to a chat's pins."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, count
from typing import Literal, NamedTuple

import msgspec

Kind = Literal["prohibition", "limit", "requirement", "preference", "fact"]
Form = Literal["attribute", "rule", "detail", "task"]
"""How a pin was stated.

"The budget is $500" is an attribute, "never use tabs" a rule, "on Friday" in a request a detail,
and "I must call Ana" a task.
"""


class SourceChat(NamedTuple):
    """The other chat of the project that a shared pin comes from, and the pin's key there."""

    chat: str
    key: str
    title: str


class Source(NamedTuple):
    """The words that an automatic pin was made of."""

    message_id: int
    """The id of the message with the words, or 0 if that message is not known."""
    words: str
    chat: str = ""
    """The chat's id, if the pin is another chat's. `words` then holds only that pin's key."""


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
    """A pin that was set or locked by hand is always sent, and nothing automatic changes it."""
    frame: tuple[str, str] = ("", "")
    """The text sent before and after the value, such as "rows" after the 200 of "make that 200"."""
    was: str | None = None
    """What `full_value` gave before the pin's latest change."""
    changed_at: int = 0
    """How many messages the branch had at the pin's latest change."""
    source_chat: SourceChat | None = None
    replaces: tuple[str, str] | None = None
    """The chat and key of the shared pin that this one was set in place of."""
    form: Form = "attribute"
    subject: str = ""
    topic: str = ""

    @property
    def full_value(self) -> str:
        """The value with the text around it, as it is shown and sent."""
        return self.value.join(self.frame)

    @property
    def entry(self) -> str:
        return f"{self.key}: {self.full_value}"

    @property
    def line(self) -> str:
        return f"- {self.entry}"

    @property
    def source_label(self) -> str:
        """Where the pin comes from, in words for the user."""
        if self.source_chat:
            where = f"from {self.source_chat.title}"
        elif self.quote:
            where = f"#{self.message}" if self.message else "another branch"
        elif self.confidence < 1:
            where = "copied"
        else:
            return "by hand" if self.locked else "by hand, unlocked"
        return f"{where}, locked" if self.locked else where

    @property
    def conflict_text(self) -> str:
        """This pin worded as a conflict with a locked pin, such as "#12 says $400"."""
        who = self.source_chat.title if self.source_chat else f"#{self.message}"
        return f"{who} says {self.full_value}" if self.value else f"{who} withdraws it"

    @property
    def shared_pin(self) -> tuple[str, str] | None:
        """The chat and key of the shared pin that this pin is, or that it replaces."""
        return self.source_chat[:2] if self.source_chat else self.replaces

    @property
    def is_temporary(self) -> bool:
        """Whether the pin belongs to one request or task, and not to the whole chat."""
        return self.form in ("detail", "task") and not self.locked

    @property
    def origin(self) -> Source | None:
        """The source by which a hand edit refers to this pin, or None for a pin typed by hand.

        A shared pin is referred to by its key, so that an edit never copies another chat's words.
        """
        if self.source_chat:
            return Source(self.message_id or 0, self.source_chat.key, self.source_chat.chat)
        return Source(self.message_id, self.value) if self.message_id else None


class Change(msgspec.Struct, frozen=True, omit_defaults=True):
    key: str
    pin: Pin | None
    """None removes the key. A pin with another key renames it."""
    source: Source | None = None
    """The source of the pin that is changed, if that pin is automatic."""
    is_outdated: bool = False
    """Whether a pin is removed because it no longer holds, and not only as unwanted."""


def normalise_key(key: str) -> str:
    """Normalise a key, so that keys which differ only in letter case or spacing are equal."""
    return " ".join(key.casefold().split())


def find_pin(pins: Iterable[Pin], key: str) -> Pin | None:
    return next((pin for pin in pins if normalise_key(pin.key) == normalise_key(key)), None)


def numbered(key: str, first: int = 2) -> Iterator[str]:
    """Yield "key (2)", "key (3)" and so on. A number that the key already has is dropped."""
    bare = re.sub(r" \(\d+\)$", "", key)
    return (f"{bare} ({number})" for number in count(first))


def free_key(key: str, pins: Iterable[Pin]) -> str:
    """Return the key, with a number added if one of the pins already has it."""
    taken = {normalise_key(pin.key) for pin in pins}
    return next(name for name in chain([key], numbered(key)) if normalise_key(name) not in taken)
