"""What each chat was imported from, so that a later import can find it again."""

import json
from collections.abc import Iterable, Sequence

from ctxchat.memory.store.database import Database


class Origins:
    def __init__(self, db: Database) -> None:
        self._db = db

    def read(self, chat: str) -> list[str]:
        sql = "SELECT origin FROM origins WHERE chat = ? ORDER BY origin"
        return [origin for (origin,) in self._db.rows(sql, chat)]

    def chats(self, origins: Sequence[str]) -> list[str]:
        """Return the chats that have any of the origins, in the order of the origins."""
        sql = "SELECT chat FROM json_each(?) JOIN origins ON origin = value ORDER BY key, chat"
        return [chat for (chat,) in self._db.rows(sql, json.dumps(origins))]

    def add(self, chat: str, origins: Iterable[str]) -> None:
        with self._db.write() as db:
            rows = [(origin, chat) for origin in origins]
            db.conn.executemany("INSERT OR IGNORE INTO origins VALUES (?, ?)", rows)

    def forget(self, chat: str, prefix: str) -> None:
        with self._db.write() as db:
            db.execute("DELETE FROM origins WHERE chat = ? AND origin GLOB ?", (chat, f"{prefix}*"))
