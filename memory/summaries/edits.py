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
    after: int = 0
    """The chat's newest message id when it was written."""

    def inside(self, other: "Span | SummaryEdit") -> bool:
        return other.first <= self.first and self.last <= other.last


class SummaryEdits:
    def __init__(self, db: Database) -> None:
        self._db = db

    def of(self, chat: str) -> list[SummaryEdit]:
        sql = "SELECT first, last, last_message, tokens, text, after FROM summary_edits"
        rows = self._db.rows(f"{sql} WHERE chat = ? ORDER BY id", chat)
        return [SummaryEdit(*row) for row in rows]

    def in_force(
        self, chat: str, history: Sequence[Message], before: Message | None
    ) -> list[SummaryEdit]:
        """The edits on this branch, in its order, less those that a later edit took in."""
        found: list[SummaryEdit] = []
        for edit in self.of(chat):
            is_written = not before or edit.after < before.id
            if is_written and on_path(history, edit.last, edit.last_id):
                found = [*(old for old in found if not old.inside(edit)), edit]
        return sorted(found, key=lambda edit: edit.first)

    def add(self, chat: str, edit: SummaryEdit) -> None:
        with self._db.write() as db:
            self.remove(chat, edit.first, edit.last_id)
            db.execute(
                "INSERT INTO summary_edits (chat, first, last, last_message, tokens, text, after)"
                " VALUES (?, ?, ?, ?, ?, ?, ?)",
                (chat, *astuple(edit)),
            )

    def remove(self, chat: str, first: int, last_id: int) -> None:
        with self._db.write() as db:
            sql = "DELETE FROM summary_edits WHERE chat = ? AND first = ? AND last_message = ?"
            db.execute(sql, (chat, first, last_id))
