"""What reading a message yields, before it is set against the dictionary."""

from typing import Literal, NamedTuple

import msgspec

from ctxchat.memory.grammar import pattern
from ctxchat.memory.pins.pin import Form, Kind
from ctxchat.memory.pins.reading.amounts import find_amounts
from ctxchat.memory.pins.reading.phrase import Phrase

DESCRIPTIVE = ("thing", "quality")
"""The slots of noun phrases, of which a request can have any number."""


class Setting(NamedTuple):
    """What the assistant's last message makes of the user's."""

    is_answer: bool
    """It asked or refused something and the message is short, so a bare "Tuesday" counts."""
    is_objection: bool
    """A "no" would object to what it said, not just decline "anything else?"."""


class Statement(msgspec.Struct, frozen=True, omit_defaults=True):
    form: Form | Literal["topic", "withdrawal", "amendment", "concession", "aside"]
    """A `topic` names what a request is for. An `amendment` is a new value with no subject, and a
    `concession` one that the assistant offered for a detail that it could not meet. An `aside` is
    a figure, a person or a secret that is not pinned, but that later words may refer to."""
    value: str
    subject: str = ""
    slot: str = ""
    """The sort of value, such as `money`, `date` or `nights`."""
    kind: Kind = "fact"
    confidence: float = 0.9
    corrects: bool = False
    """The wording says that it takes the place of something earlier."""
    adds: bool = False
    """The wording says that it does not."""
    in_passing: bool = False
    """Not worded as a wish, so it counts only while a request is being worked out."""
    displaces: str = ""
    """Text that names what it corrects: "not Tuesday", or the assistant's "we have no Thai"."""
    quote: str = ""
    message: int = 0
    message_id: int = 0


def detail(value: str, subject: str, slot: str, *, is_limit: bool = False) -> Statement:
    return Statement("detail", value, subject, slot, "limit" if is_limit else "preference", 0.6)


def ruled_out(value: str, subject: str) -> Statement:
    """Something that a request must not have. The value holds the word that says so."""
    return Statement("detail", value, subject, "thing", "prohibition", 0.6)


def rule(value: Phrase, subject: str, kind: Kind, confidence: float = 0.9) -> Statement:
    is_limit = kind != "fact" and any(amount.bounded for amount in find_amounts(value))
    return Statement("rule", value.typed, subject, "", "limit" if is_limit else kind, confidence)


def attribute(value: Phrase, subject: str) -> Statement:
    amounts = find_amounts(value)
    is_limit = pattern("<limit_word>").search(subject) or any(a.bounded for a in amounts)
    slot = amounts[0].slot if amounts else "name" if value.match("<name>|<han>") else "thing"
    kind: Kind = "limit" if is_limit else "fact"
    return Statement("attribute", value.typed, subject.strip(), slot, kind, 0.9 if amounts else 0.8)
