"""What the learned model is given, and what the reader makes of a message."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

import msgspec

from ctxchat.memory.facts.reader.labels import Kind, Relation

SURE = 0.55
"""A statement with less confidence is a near miss: it is shown, but not sent as a pin."""
CONTEXT_CHARACTERS, LONGEST_STATEMENT = 160, 400

WEIGHTS = Path(__file__).with_name("reader.npz")

Lasting = Literal["good", "until", "once"]
"""How long a statement holds: for good, until some day, or for one reply."""


class Passage(NamedTuple):
    """A message or a record, with the exchange before it."""

    text: str
    is_record: bool = False
    earlier: str = ""
    reply: str = ""


class Statement(msgspec.Struct, frozen=True, omit_defaults=True):
    kind: Kind
    words: str
    """A span of the message. A `pick` accepts an offer, whose words are then the subject."""
    start: int
    subject: str = ""
    """Words of the message, or of the exchange before, that name what it is about."""
    topic: str = ""
    confidence: float = 1.0
    lasts: Lasting = "good"
    is_dated: bool = False
    """Whether the statement names a day relative to the one on which it was said."""
    before: str = ""
    after: str = ""
    """`before` and `after` are the text on either side of the words, with secrets masked."""
    vector: bytes = b""
    """Statements that may affect one another have close vectors."""
    reach: tuple[float, ...] = ()
    """For each of `DISTANCES`, the log-odds that this statement refers to an earlier one there."""

    @property
    def end(self) -> int:
        return self.start + len(self.words)

    @property
    def value(self) -> str:
        return self.subject if self.kind == "pick" else self.words

    @property
    def about(self) -> str:
        """The subject, unless that is the value."""
        return "" if self.kind == "pick" else self.subject

    @property
    def text(self) -> str:
        return with_subject(self.about, self.value)

    @property
    def is_task(self) -> bool:
        return self.kind in ("todo", "maybe")

    @property
    def is_lasting(self) -> bool:
        """Whether the statement holds until it is changed. Others only act on earlier ones."""
        return self.kind not in ("event", "drop", "forget") and self.lasts != "once"


class Pair(NamedTuple):
    """An earlier statement, and a later one within its message."""

    old_subject: str
    old_words: str
    new_subject: str
    before: str
    new_words: str
    after: str
    distance: int
    """It is 0 within one message, 1 if the user said nothing between the two, and otherwise 2."""


class Reader(Protocol):
    """The learned model. To cancel a call, raise from `check`."""

    def read(self, passage: Passage, check: Callable[[], None]) -> list[Statement]:
        """Return the passage's statements and near misses, in order."""

    def relate(self, pairs: Sequence[Pair], check: Callable[[], None]) -> list[Relation]: ...


def with_subject(subject: str, words: str) -> str:
    """Return the words, prefixed with their subject if they do not name it."""
    return words if subject.casefold() in words.casefold() else f"{subject}: {words}"
