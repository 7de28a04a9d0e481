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
        self._logs: dict[str, Log] = {}  # A log caches one path, so each chat gets its own.

    def branches(
        self, chat: str, history: Sequence[Message], before: Message | None
    ) -> list[ChatBranch]:
        """Return this chat's branch, and then the active branch of each other chat of its project.

        With `before`, the other branches are as they were before that message was written.
        """
        others = sorted(Chats(self._db).others_in_project(chat), key=lambda c: (c.created_at, c.id))
        logs = self._logs = {c.id: self._logs.get(c.id) or Log(self._db) for c in others}
        branches = [ChatBranch(chat, history)]
        for other in others:
            path = logs[other.id].path(other.head)
            end = bisect_left(path, before.id, key=lambda m: m.id) if before else None
            branches.append(ChatBranch(other.id, path[:end], other.name))
        return branches
