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
    """The keys that come first from now on, if the edit changes that."""
    order_sources: dict[str, Source] = {}
    """By key, the sources of the automatic pins among those."""
    version: int = 1
    """An edit of version 1 has no sources; see `upgrade.py`."""


class SummaryEdit(msgspec.Struct, frozen=True):
    """The user's own summary of the messages from `first` to `last`."""

    first: int
    last: int
    last_id: int
    tokens: int
    """Of the messages that it stands for."""
    text: str
    after: int = 0
    """The chat's newest message id when it was written."""


class Repair(msgspec.Struct, frozen=True):
    """A repaired query that the user accepted. The log keeps the damaged text."""

    message: int
    """Its id."""
    damaged: str
    text: str
    after: int
    """The chat's newest message id when it was accepted."""


class _CardEdit(msgspec.Struct, frozen=True, kw_only=True, tag=True):
    """A correction of a card or an action, or feedback. It is kept in the chat that it is about."""

    message: int = 0
    """The id of the message that it is about. With that message, it leaves a branch."""
    after: int = 0
    """The chat's newest message id at the time."""
    at: str = ""


class SetStage(_CardEdit, frozen=True):
    stage: str


class MoveCard(_CardEdit, frozen=True):
    tier: Tier | None
    """None leaves it to the score again."""


class RewriteCard(_CardEdit, frozen=True):
    text: str
    """An empty one takes the card out of memory."""
    last: int = 0
    """The id of the card's last message."""


class ChangeAction(_CardEdit, frozen=True):
    """It holds the whole action, which so outlives a parser that no longer finds it."""

    origin: str
    """The action's first wording, which tells it from others of its message. Or a random key."""
    text: str
    due: date | None
    status: Status


class RateCard(_CardEdit, frozen=True):
    is_good: bool


class RateReply(_CardEdit, frozen=True):
    is_good: bool


CardEdit = SetStage | MoveCard | RewriteCard | ChangeAction | RateCard | RateReply
