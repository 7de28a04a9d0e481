"""The chats that a chat shares memory with. Nothing of theirs is copied: it is read in place."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Literal, NamedTuple

from ctxchat.memory.messages import Message
from ctxchat.memory.store.chats import Chats
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.log import Log


class Strand(NamedTuple):
    """One chat's part in a project."""

    chat: str
    history: Sequence[Message]
    title: str = ""


class Projects:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._logs: dict[str, Log] = {}  # Each remembers its last path.

    def strands(
        self, chat: str, history: Sequence[Message], before: Message | None
    ) -> list[Strand]:
        """The chat's own, and then each other's active branch, as it was `before` a message."""
        others = sorted(Chats(self._db).beside(chat), key=lambda c: (c.created_at, c.id))
        logs = self._logs = {c.id: self._logs.get(c.id) or Log(self._db) for c in others}
        found = [Strand(chat, history)]
        for other in others:
            path = logs[other.id].path(other.head)
            end = bisect_left(path, before.id, key=lambda m: m.id) if before else None
            found.append(Strand(other.id, path[:end], other.name))
        return found


def take_latest(db: Database, table: Literal["pin_edits", "card_edits"], chat: str) -> str | None:
    """Delete the latest hand edit in a chat or its project, and return it."""
    with db.write() as tables:
        chats = [chat, *(other.id for other in Chats(db).beside(chat))]
        among = f"chat IN ({', '.join('?' * len(chats))})"
        row = db.row(f"SELECT id, edit FROM {table} WHERE {among} ORDER BY id DESC LIMIT 1", *chats)
        if row:
            tables.execute(f"DELETE FROM {table} WHERE id = ?", row[:1])
    return str(row[1]) if row else None
