"""Repaired queries that the user accepted. The log keeps the damaged text."""

import msgspec
from msgspec.structs import astuple

from ctxchat.memory.store.database import Database


class Repair(msgspec.Struct, frozen=True):
    message: int
    """Its id."""
    damaged: str
    text: str
    after: int
    """The chat's newest message id when it was accepted."""


class Repairs:
    def __init__(self, db: Database) -> None:
        self._db = db

    def of(self, chat: str) -> list[Repair]:
        sql = "SELECT message, damaged, text, after FROM repairs WHERE chat = ? ORDER BY rowid"
        return [Repair(*row) for row in self._db.rows(sql, chat)]

    def add(self, chat: str, repair: Repair) -> None:
        with self._db.write() as db:
            sql = "INSERT OR REPLACE INTO repairs VALUES (?, ?, ?, ?, ?)"
            db.execute(sql, (chat, *astuple(repair)))

    def remove(self, chat: str, message: int, damaged: str) -> None:
        with self._db.write() as db:
            sql = "DELETE FROM repairs WHERE chat = ? AND message = ? AND damaged = ?"
            db.execute(sql, (chat, message, damaged))
