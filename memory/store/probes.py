"""The probes that the user wrote for a chat. No prompt ever holds them."""

import msgspec

from ctxchat.memory.store.database import Database


class Probe(msgspec.Struct, frozen=True):
    """A question, with the fact that its answer needs."""

    question: str
    fact: str


class Probes:
    def __init__(self, db: Database) -> None:
        self._db = db

    def read(self, chat: str) -> list[Probe]:
        sql = "SELECT question, fact FROM probes WHERE chat = ? ORDER BY rowid"
        return [Probe(*row) for row in self._db.rows(sql, chat)]

    def add(self, chat: str, probe: Probe) -> None:
        with self._db.write() as db:
            sql = "INSERT OR IGNORE INTO probes VALUES (?, ?, ?)"
            db.execute(sql, (chat, probe.question, probe.fact))

    def remove(self, chat: str, probe: Probe) -> None:
        with self._db.write() as db:
            sql = "DELETE FROM probes WHERE chat = ? AND question = ? AND fact = ?"
            db.execute(sql, (chat, probe.question, probe.fact))
