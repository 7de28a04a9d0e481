"""Corrections and feedback by hand. Each is stored with the chat that its subject is in."""

from datetime import date
from typing import Literal, get_args

import msgspec
from msgspec.structs import replace

from ctxchat.memory.errors import CtxchatError
from ctxchat.memory.store.database import Database, now
from ctxchat.memory.store.log import Log
from ctxchat.memory.store.projects import take_latest

Tier = Literal["working", "task", "archive"]
TIERS: tuple[Tier, ...] = get_args(Tier)
Status = Literal["open", "done", "cancelled", "removed"]


class _Edit(msgspec.Struct, frozen=True, kw_only=True, tag=True):
    message: int = 0
    """The id of the message that it is about. With that message, it leaves a branch."""
    after: int = 0
    """The chat's newest message id at the time."""
    at: str = ""


class SetStage(_Edit, frozen=True):
    stage: str


class MoveCard(_Edit, frozen=True):
    tier: Tier | None
    """None leaves it to the score again."""


class RewriteCard(_Edit, frozen=True):
    text: str
    """An empty one takes the card out of memory."""
    last: int = 0
    """The id of the card's last message."""


class ChangeAction(_Edit, frozen=True):
    """It holds the whole action, which so outlives a parser that no longer finds it."""

    origin: str
    """The action's first wording, which tells it from others of its message. Or a random key."""
    text: str
    due: date | None
    status: Status


class RateCard(_Edit, frozen=True):
    is_good: bool


class RateReply(_Edit, frozen=True):
    is_good: bool


Edit = SetStage | MoveCard | RewriteCard | ChangeAction | RateCard | RateReply

_ABOUT = {
    SetStage: "the change of stage",
    MoveCard: "the move of a card",
    RewriteCard: "the change to a card",
    ChangeAction: "the change to an action",
    RateCard: "the feedback on a card",
    RateReply: "the feedback on a reply",
}
_DECODER: msgspec.json.Decoder[Edit] = msgspec.json.Decoder(Edit)


class CardEdits:
    def __init__(self, db: Database) -> None:
        self._db = db

    def of(self, chat: str) -> list[Edit]:
        rows = self._db.rows("SELECT edit FROM card_edits WHERE chat = ? ORDER BY id", chat)
        return [_DECODER.decode(edit) for (edit,) in rows]

    def record(self, chat: str, edit: Edit) -> None:
        with self._db.write():
            self.add(chat, replace(edit, after=Log(self._db).newest(chat), at=now()))

    def add(self, chat: str, edit: Edit) -> None:
        with self._db.write() as db:
            packed = msgspec.json.encode(edit).decode()
            db.execute("INSERT INTO card_edits (chat, edit) VALUES (?, ?)", (chat, packed))

    def undo(self, chat: str) -> str:
        """Take back the latest edit in the chat or its project, and say what it was."""
        if not (edit := take_latest(self._db, "card_edits", chat)):
            raise CtxchatError("there is nothing to undo: no card or action was changed by hand")
        return _ABOUT[type(_DECODER.decode(edit))]
