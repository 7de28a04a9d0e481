"""The audit log: what each compression took in and gave out, and how each of its steps went."""

from collections.abc import Callable
from datetime import datetime

import msgspec
from msgspec.structs import replace

from ctxchat.memory.core.prompt import Runs
from ctxchat.memory.language.quality import Quality
from ctxchat.memory.store.database import Database, now

PASSED = "passed"

Step = tuple[str, str]
"""The name and the outcome of one step of a compression."""


class AuditEntry(msgspec.Struct, frozen=True):
    strategy: str
    kind: str
    """What was made: a `summary`, a `prompt`, a `card`, or the graph's `gist` or `theme`."""
    messages: Runs
    before: int
    after: int
    """`before` and `after` are the tokens of the input and of the output."""
    counted_by: str
    seconds: float
    steps: list[Step]
    repaired: int = 0
    """How many anchors were restored, or notes put back."""
    quality: Quality | None = None
    at: str = msgspec.field(default_factory=now)

    @property
    def ratio(self) -> float:
        return self.after / max(self.before, 1)

    @property
    def tokens(self) -> str:
        about = "" if self.counted_by == "tokenizer" else " (estimated)"
        return f"{self.before:,} → {self.after:,}{about}"

    @property
    def time(self) -> str:
        return f"{datetime.fromisoformat(self.at).astimezone():%Y-%m-%d %H:%M:%S}"


class Audit:
    def __init__(self, db: Database, chat: str) -> None:
        self._db = db
        self._chat = chat

    def entries(self, most: int = -1) -> list[AuditEntry]:
        """Return the latest `most` entries, or by default all of them, oldest first."""
        sql = "SELECT entry FROM audit WHERE chat = ? AND is_used ORDER BY rowid DESC LIMIT ?"
        rows = reversed(self._db.rows(sql, self._chat, most))
        return [msgspec.json.decode(entry, type=AuditEntry) for (entry,) in rows]

    def add(self, key: str, entry: AuditEntry, *, is_used: bool = True) -> None:
        """Add an entry. An earlier entry with the same key stays in the log, under another key.

        An entry that is not yet used stays hidden until `record_use` is called for it.
        """
        with self._db.write(derived=True) as db:
            sql = "UPDATE audit SET key = key || ' ' || rowid WHERE chat = ? AND key = ?"
            db.execute(sql, (self._chat, key))
            row = (self._chat, key, is_used, msgspec.json.encode(entry))
            db.execute("INSERT INTO audit VALUES (?, ?, ?, ?)", row)

    def has(self, key: str) -> bool:
        return bool(self._db.row("SELECT 1 FROM audit WHERE chat = ? AND key = ?", self._chat, key))

    def record_use(self, key: str, measure: Callable[[], Quality] | None) -> bool:
        """Mark an entry as used, and return whether this is its first use.

        Its quality is measured only now, since a compression that is never used is not worth that.
        """
        where = "WHERE chat = ? AND key = ? AND NOT is_used"
        if not (row := self._db.row(f"SELECT entry FROM audit {where}", self._chat, key)):
            return False
        quality = measure() if measure else None
        entry = replace(msgspec.json.decode(row[0], type=AuditEntry), quality=quality)
        with self._db.write(derived=True) as db:
            sql = f"UPDATE audit SET is_used = TRUE, entry = ? {where}"
            db.execute(sql, (msgspec.json.encode(entry), self._chat, key))
        return True
