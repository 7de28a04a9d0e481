"""The one log of everything that the user changed by hand. It is never evicted or rebuilt."""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Generic, TypeVar

import msgspec
from msgspec.structs import replace

from ctxchat.memory.core.messages import Message
from ctxchat.memory.store.chats import Chats
from ctxchat.memory.store.database import Database, now
from ctxchat.memory.store.edits import CardEdit, PinEdit, Repair, SummaryEdit
from ctxchat.memory.store.log import Log

Edit = TypeVar("Edit", bound=PinEdit | CardEdit | SummaryEdit | Repair)


class EditLog(Generic[Edit]):
    """The edits of one kind. A subclass names the kind, and the type that it is stored as."""

    kind: ClassVar[str]
    stored_as: ClassVar[Any]

    def __init__(self, db: Database) -> None:
        self._db = db

    def read(self, chat: str, before: Message | None = None) -> list[Edit]:
        """Return the chat's edits, oldest first: all of them, or those made `before` a message."""
        edits = self._rows(chat).values()
        return [edit for edit in edits if not before or edit.after < before.id]

    def add(self, chat: str, edit: Edit) -> None:
        with self._db.write() as db:
            row = (chat, self.kind, msgspec.json.encode(edit).decode())
            db.execute("INSERT INTO hand_edits (chat, kind, edit) VALUES (?, ?, ?)", row)

    def remove_where(self, chat: str, is_unwanted: Callable[[Edit], bool]) -> None:
        with self._db.write():
            self._delete(id_ for id_, edit in self._rows(chat).items() if is_unwanted(edit))

    def undo_latest(self, chat: str) -> tuple[Edit, str] | None:
        """Delete the latest edit of this kind in the chat or its project.

        Return it, with words such as ' in "Kitchen"' if it was of another chat.
        """
        with self._db.write():
            places = {c.id: f' in "{c.name}"' for c in Chats(self._db).others_in_project(chat)}
            rows = {
                id_: (edit, place)
                for owner, place in {chat: "", **places}.items()
                for id_, edit in self._rows(owner).items()
            }
            if not rows:
                return None
            self._delete([max(rows)])
        return rows[max(rows)]

    def newest_message(self, chat: str) -> int:
        """Return the value of `after` for an edit that is made now."""
        return Log(self._db).newest_id(chat)

    def _rows(self, chat: str) -> dict[int, Edit]:
        sql = "SELECT id, edit FROM hand_edits WHERE kind = ? AND chat = ? ORDER BY id"
        rows = self._db.rows(sql, self.kind, chat)
        return {id_: msgspec.json.decode(edit, type=self.stored_as) for id_, edit in rows}

    def _delete(self, ids: Iterable[int]) -> None:
        with self._db.write() as db:
            db.conn.executemany("DELETE FROM hand_edits WHERE id = ?", [(id_,) for id_ in ids])


class CardEdits(EditLog[CardEdit]):
    kind, stored_as = "card", CardEdit

    def record(self, chat: str, edit: CardEdit) -> None:
        """Add an edit, stamped with the present time and the chat's newest message id."""
        with self._db.write():
            self.add(chat, replace(edit, after=self.newest_message(chat), at=now()))


class Repairs(EditLog[Repair]):
    kind, stored_as = "repair", Repair

    def add(self, chat: str, edit: Repair) -> None:
        """Add a repair in place of any earlier repair of the same query."""
        with self._db.write():
            self.remove(chat, edit.message, edit.damaged)
            super().add(chat, edit)

    def remove(self, chat: str, message: int, damaged: str) -> None:
        self.remove_where(
            chat, lambda repair: (repair.message, repair.damaged) == (message, damaged)
        )
