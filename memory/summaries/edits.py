"""Summaries that the user wrote. Each stands for its messages on every branch that has them."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import astuple

from ctxchat.memory.messages import Message, on_path
from ctxchat.memory.store.database import Database
from ctxchat.memory.summaries.plan import Span


class SummaryEdit(msgspec.Struct, frozen=True):
    first: int
    last: int
    last_id: int
    tokens: int
    """Of the messages that it stands for."""
    text: str

    def inside(self, other: "Span | SummaryEdit") -> bool:
        return other.first <= self.first and self.last <= other.last


class SummaryEdits:
    def __init__(self, db: Database) -> None:
        self._db = db

    def of(self, chat: str) -> list[SummaryEdit]:
        sql = "SELECT first, last, last_message, tokens, text FROM summary_edits WHERE chat = ?"
        return [SummaryEdit(*row) for row in self._db.rows(f"{sql} ORDER BY id", chat)]

    def in_force(self, chat: str, history: Sequence[Message]) -> list[SummaryEdit]:
        """The edits on this branch, in its order, less those that a later edit took in."""
        found: list[SummaryEdit] = []
        for edit in self.of(chat):
            if on_path(history, edit.last, edit.last_id):
                found = [*(old for old in found if not old.inside(edit)), edit]
        return sorted(found, key=lambda edit: edit.first)

    def add(self, chat: str, edit: SummaryEdit) -> None:
        with self._db.write() as db:
            self.remove(chat, edit.first, edit.last_id)
            db.execute(
                "INSERT INTO summary_edits (chat, first, last, last_message, tokens, text)"
                " VALUES (?, ?, ?, ?, ?, ?)",
                (chat, *astuple(edit)),
            )

    def remove(self, chat: str, first: int, last_id: int) -> None:
        with self._db.write() as db:
            sql = "DELETE FROM summary_edits WHERE chat = ? AND first = ? AND last_message = ?"
            db.execute(sql, (chat, first, last_id))
