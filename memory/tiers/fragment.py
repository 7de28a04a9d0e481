"""What parsing one message or record yields, before it is set against the others."""

from datetime import date
from typing import Literal, NamedTuple

import msgspec

Terms = frozenset[str]
Kind = Literal["goal", "action", "event", "fact", "constraint", "risk", "detail", "aside"]
"""A `detail` is part of a request or an answer. An `aside` is of use only while it is recent."""

FIRM = 0.6
"""An action with less confidence is only a possible one."""

MADE_ID = "="
"""Starts an id that is made of a record's naming fields."""
PROGRESS = "*"
"""Among an outcome's verbs: something got to its end, whichever deed that took."""


class When(NamedTuple):
    """A time anchor."""

    words: str
    day: date
    is_relative: bool


class Task(msgspec.Struct, frozen=True, omit_defaults=True):
    """What tells whether a later note is about the same action."""

    verbs: Terms
    """The verb's stem, and the sorts of deed that it is."""
    thing: tuple[str, ...]
    """The terms of its object."""
    heads: Terms
    """Those of them that name it, such as the "quote" of "the revised quote"."""
    terms: Terms
    names: Terms = frozenset()
    due: date | None = None
    second: tuple[str, ...] = ()
    """The terms of a second object, as in "the flight and the hotel"."""
    whose: str = ""
    """`own` for "my timesheet", and `other` for "his timesheet"."""


class Outcome(msgspec.Struct, frozen=True, omit_defaults=True):
    """A report that something was done, called off, or has to be done again."""

    status: Literal["done", "cancelled", "open"]
    verbs: Terms
    """What was done. It is empty for words that fit any deed, such as "finished"."""
    terms: Terms
    names: Terms = frozenset()
    known: Terms = frozenset()
    """The terms that stand alone, as in "the quote", and so mean one that was spoken of."""
    whose: str = ""


class State(msgspec.Struct, frozen=True, omit_defaults=True):
    """The value that something has for now."""

    slot: str
    """`text`, `status`, `date`, `time`, a currency or a unit."""
    value: str
    key: tuple[str, ...]
    """The terms that say what it is the value of, the head last."""
    context: Terms
    owners: Terms = frozenset()
    """The names that say whose it is."""
    ids: Terms = frozenset()
    is_labelled: bool = False
    """As in "price: $5" or "the price is $5", where the key is more than the words nearby."""
    changes: bool = False
    """The wording says that it takes the place of an earlier value."""
    was: str = ""


class Note(msgspec.Struct, frozen=True, omit_defaults=True):
    kind: Kind
    text: str
    """A clause of the source, less secrets, a due date, and any value that it says is outdated."""
    confidence: float
    values: tuple[str, ...] = ()
    """Its key facts: names, figures and the particulars of a request."""
    times: tuple[When, ...] = ()
    states: tuple[State, ...] = ()
    task: Task | None = None
    outcome: Outcome | None = None
    ahead: int = 0
    """How many of its words look ahead. With some, it may be an action that no rule knows."""


class Fragment(msgspec.Struct, frozen=True, omit_defaults=True):
    notes: tuple[Note, ...] = ()
    entities: tuple[str, ...] = ()
    terms: Terms = frozenset()
    speaker: str = ""
    """The name before the colon, as in a transcript."""
    topic: str = ""
    """What it opens a request for."""
    stage: str = ""
    suggested_stage: str = ""
    has_secret: bool = False
    is_cut: bool = False
    """Whether it is a record too long to be read to its end."""
