"""The chats that a chat shares memory with. Nothing of theirs is copied: it is read in place."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from ctxchat.memory.core.messages import Message
from ctxchat.memory.store.chats import Chats
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.log import Log


class ChatBranch(NamedTuple):
    """One chat's active branch."""

    chat: str
    history: Sequence[Message]
    title: str = ""


class Projects:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._logs: dict[str, Log] = {}  # Each remembers its last path.

    def branches(
        self, chat: str, history: Sequence[Message], before: Message | None
    ) -> list[ChatBranch]:
        """The chat's own, and then each other's active branch, as it was `before` a message."""
        others = sorted(Chats(self._db).beside(chat), key=lambda c: (c.created_at, c.id))
        logs = self._logs = {c.id: self._logs.get(c.id) or Log(self._db) for c in others}
        found = [ChatBranch(chat, history)]
        for other in others:
            path = logs[other.id].path(other.head)
            end = bisect_left(path, before.id, key=lambda m: m.id) if before else None
            found.append(ChatBranch(other.id, path[:end], other.name))
        return found
