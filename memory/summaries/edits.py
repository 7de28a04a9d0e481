"""Summaries that the user wrote. Each stands for its messages on every branch that has them."""

from collections.abc import Sequence
from dataclasses import dataclass

from ctxchat.memory.errors import CtxchatError
from ctxchat.memory.messages import Message, on_path
from ctxchat.memory.store.database import Database
from ctxchat.memory.summaries.plan import Span


@dataclass(frozen=True)
class SummaryEdit:
    first: int
    last: int
    last_id: int
    text: str

    def belongs_to(self, span: Span) -> bool:
        """Other settings cut other spans; an edit goes with the one in which it ends."""
        return span.first <= self.last <= span.last


class SummaryEdits:
    def __init__(self, db: Database) -> None:
        self._db = db

    def of(self, chat: str) -> list[SummaryEdit]:
        sql = "SELECT first, last, last_message, text FROM summary_edits WHERE chat = ? ORDER BY id"
        return [SummaryEdit(*row) for row in self._db.rows(sql, chat)]

    def in_force(self, chat: str, history: Sequence[Message]) -> list[SummaryEdit]:
        """The edits on this branch, in its order, less those that a later edit took in."""
        found: list[SummaryEdit] = []
        for edit in self.of(chat):
            if on_path(history, edit.last, edit.last_id):
                found = [old for old in found if not edit.first <= old.last <= edit.last]
                found.append(edit)
        return sorted(found, key=lambda edit: edit.last)

    def save(self, chat: str, span: Span, text: str) -> None:
        if not text.strip():
            raise CtxchatError("a summary cannot be empty; write a few words, or redo it")
        with self._db.write() as db:
            self.remove(chat, span)
            db.execute(
                "INSERT INTO summary_edits (chat, first, last, last_message, text)"
                " VALUES (?, ?, ?, ?, ?)",
                (chat, span.first, span.last, span.last_id, text.strip()),
            )

    def remove(self, chat: str, span: Span) -> None:
        with self._db.write() as db:
            sql = "DELETE FROM summary_edits WHERE chat = ? AND first = ? AND last_message = ?"
            db.execute(sql, (chat, span.first, span.last_id))
