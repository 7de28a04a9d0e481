"""One SQLite file, shared safely between threads and between running programs."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from errno import errorcode
from pathlib import Path
from typing import Any

import sqlite_utils
from filelock import FileLock

from ctxchat.memory.core.errors import StoreError
from ctxchat.memory.store.schema import migrations

BUSY_SECONDS = 30
REMEDIES = {
    "SQLITE_FULL": "free some disk space",
    "SQLITE_IOERR_WRITE": "free some disk space, or check the disk",
    "SQLITE_IOERR_SHMSIZE": "free some disk space",
    "ENOSPC": "free some disk space",
    "EDQUOT": "free some disk space",
    "SQLITE_BUSY": "another ctxchat is writing; try again",
    "SQLITE_CORRUPT": "restore it from a backup, or move it away to start afresh",
    "SQLITE_NOTADB": "restore it from a backup, or move it away to start afresh",
    "SQLITE_CONSTRAINT_FOREIGNKEY": "the chat was deleted meanwhile; open another",
}


def now() -> str:
    """Return the present time, finely enough to order any two writes, in whichever chats."""
    return stamp(datetime.now(UTC))


def stamp(time: datetime) -> str:
    """Return the time in UTC, in a form that sorts correctly as text."""
    return time.astimezone(UTC).isoformat(timespec="microseconds")


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._opened: dict[threading.Thread, sqlite_utils.Database] = {}
        with self.explaining_errors():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(f"{path}.lock", mode=0o600):
                # SQLite gives its journal files the mode of this one.
                path.touch(mode=0o600)
                self._migrate()

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        with self.explaining_errors():
            return self._db.execute(sql, parameters).fetchall()

    def row(self, sql: str, *parameters: object) -> Any:
        return next(iter(self.rows(sql, *parameters)), None)

    @contextmanager
    def write(self, *, derived: bool = False) -> Iterator[sqlite_utils.Database]:
        """Run a transaction, or join the one that is open.

        `derived` data can be made again, so its commit does not wait for the disk.
        """
        with self.explaining_errors():
            db = self._db
            if db.conn.in_transaction:
                yield db
                return
            db.execute(f"PRAGMA synchronous = {'NORMAL' if derived else 'FULL'}")
            # A deferred transaction that reads first fails at once beside another writer.
            db.execute("BEGIN IMMEDIATE")
            with db.conn:
                yield db

    def scrub(self) -> None:
        """Empty the journal, which would otherwise keep a copy of deleted text."""
        self.rows("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        for db in list(self._opened.values()):
            db.close()

    @property
    def _db(self) -> sqlite_utils.Database:
        """This thread's connection, so that no reader waits for another thread's write."""
        thread = threading.current_thread()
        if thread not in self._opened:
            for other in list(self._opened):
                if not other.is_alive() and (unused := self._opened.pop(other, None)):
                    unused.close()
            connection = sqlite3.connect(self.path, BUSY_SECONDS, check_same_thread=False)
            db = self._opened[thread] = sqlite_utils.Database(connection, execute_plugins=False)
            db.execute("PRAGMA foreign_keys = ON")
            db.execute("PRAGMA secure_delete = ON")
        return self._opened[thread]

    def _migrate(self) -> None:
        empty = sqlite_utils.Database(memory=True, execute_plugins=False)
        known = {step.name for step in migrations.pending(empty)}
        if any(step.name not in known for step in migrations.applied(self._db)):
            raise StoreError(f"{self.path} was written by a newer ctxchat; upgrade to open it")
        self._db.enable_wal()
        migrations.apply(self._db)

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        """Turn an error of the database or of its folder into a `StoreError` with a remedy."""
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            name = getattr(error, "sqlite_errorname", errorcode.get(getattr(error, "errno", 0), ""))
            remedy = REMEDIES.get(name, "check that its folder is writable, or set CTXCHAT_HOME")
            raise StoreError(f"cannot use {self.path}: {error}; {remedy}") from error
