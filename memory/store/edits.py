"""What the user can change by hand, in the form in which it is stored and exported."""

from datetime import date
from typing import Literal, get_args

import msgspec

from ctxchat.memory.core.pin import Change, Source

Tier = Literal["working", "task", "archive"]
TIERS: tuple[Tier, ...] = get_args(Tier)
Status = Literal["open", "done", "cancelled", "removed"]


PIN_EDIT_VERSION = 2


class PinEdit(msgspec.Struct, frozen=True):
    """One action of the user's, which one undo takes back."""

    after: int
    """The chat's newest message id at the time, which places the edit among the messages."""
    at: str
    changes: list[Change]
    order: list[str] | None = None
    """The keys of the pins that come first from now on, if the edit reorders the pins."""
    order_sources: dict[str, Source] = {}
    """The source of each automatic pin in `order`, by key."""
    version: int = 1
    """An edit of version 1 has no sources; see `upgrade.py`."""


class SummaryEdit(msgspec.Struct, frozen=True):
    """The user's own summary of the messages from `first` to `last`."""

    first: int
    last: int
    last_id: int
    tokens: int
    """The tokens of the messages that the summary stands for."""
    text: str
    after: int = 0
    """The chat's newest message id when the summary was written."""


class Repair(msgspec.Struct, frozen=True):
    """A repaired query that the user accepted. The log keeps the damaged text."""

    message: int
    """The id of the message that has the query."""
    damaged: str
    text: str
    after: int
    """The chat's newest message id when the repair was accepted."""


class _CardEdit(msgspec.Struct, frozen=True, kw_only=True, tag=True):
    """A correction of a card or an action, or feedback. It is stored with the chat it is about."""

    message: int = 0
    """The id of the message that the edit is about. The edit applies only on branches with it."""
    after: int = 0
    """The chat's newest message id at the time."""
    at: str = ""


class SetStage(_CardEdit, frozen=True):
    stage: str


class MoveCard(_CardEdit, frozen=True):
    tier: Tier | None
    """With None, the card's score decides its tier again."""


class RewriteCard(_CardEdit, frozen=True):
    text: str
    """An empty text takes the card out of memory."""
    last: int = 0
    """The id of the card's last message."""


class ChangeAction(_CardEdit, frozen=True):
    """The edit holds the whole action, so the action stays even if a new reader misses it."""

    origin: str
    """The action's first wording, which tells it from the other actions of its message.

    An action that was added by hand has a random key here.
    """
    text: str
    due: date | None
    status: Status


class RateCard(_CardEdit, frozen=True):
    is_good: bool


class RateReply(_CardEdit, frozen=True):
    is_good: bool


CardEdit = SetStage | MoveCard | RewriteCard | ChangeAction | RateCard | RateReply
