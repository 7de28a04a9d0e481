"""The one cache for values that are derived from a message. Any row can be made again."""

from collections.abc import Callable
from typing import Generic, TypeVar

import msgspec

from ctxchat.memory.core.messages import Message
from ctxchat.memory.store.database import Database

Value = TypeVar("Value")


class DerivedCache(Generic[Value]):
    """Values of one kind. Each belongs to a message, and is deleted with it."""

    def __init__(self, db: Database, kind: str, version: object, stored_as: type[Value]) -> None:
        """`version` names the code that makes the values. Rows of any other version are deleted.

        Whatever else a value depends on, besides its message, must be in its key.
        """
        self._db = db
        self._name = (kind, str(version))
        self._decoder = msgspec.msgpack.Decoder(stored_as)
        self._has_dropped_old_rows = False

    def get(self, message_id: int, key: str = "") -> Value | None:
        sql = "SELECT value FROM derived WHERE kind = ? AND version = ? AND message = ? AND key = ?"
        row = self._db.row(sql, *self._name, message_id, key)
        return self._decoder.decode(row[0]) if row else None

    def get_or_make(self, message: Message, make: Callable[[], Value], key: str = "") -> Value:
        """Return the stored value, or make and store it. An unfinished reply's is not stored."""
        if (value := self.get(message.id, key)) is None:
            value = make()
            if message.status != "partial":
                self.put(message.id, value, key)
        return value

    def put(self, message_id: int, value: Value, key: str = "") -> None:
        with self._db.write(derived=True) as db:
            if not self._has_dropped_old_rows:
                for side in "<>":  # Unlike `!=`, each of these can use the primary key.
                    db.execute(
                        f"DELETE FROM derived WHERE kind = ? AND version {side} ?", self._name
                    )
                self._has_dropped_old_rows = True
            row = (*self._name, message_id, key, msgspec.msgpack.encode(value))
            db.execute("INSERT OR REPLACE INTO derived VALUES (?, ?, ?, ?, ?)", row)

    def remove_where(self, chat: str, is_unwanted: Callable[[Value], bool]) -> None:
        of_this_kind = "kind = ? AND version = ?"
        select = (
            "SELECT message, key, value FROM derived JOIN messages ON id = message"
            f" WHERE {of_this_kind} AND chat = ?"
        )
        delete = f"DELETE FROM derived WHERE {of_this_kind} AND message = ? AND key = ?"
        with self._db.write(derived=True) as db:
            for message_id, key, value in self._db.rows(select, *self._name, chat):
                if is_unwanted(self._decoder.decode(value)):
                    db.execute(delete, (*self._name, message_id, key))
