"""A SQLite file that a chat may read. Nothing here can write to it, or reach another file."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.messages import Message
from ctxchat.memory.core.progress import UNWATCHED, Progress
from ctxchat.memory.language.text import shorten
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.log import Log

ROWS, SECONDS = 200, 5.0
GRACE_SECONDS = 1
CELL_WIDTH = 80
LARGEST_VALUE = LARGEST_RESULT = 50_000_000
"""Both limits are in bytes."""
_READING_PRAGMAS = {"table_info", "table_xinfo", "table_list", "index_list", "index_info"}
_READING_PRAGMAS |= {"foreign_key_list", "data_version"}
_READ_ONLY = "it would write or open another file, and the attached one is only read"
_CAUSES = {"SQLITE_READONLY": _READ_ONLY, "SQLITE_AUTH": _READ_ONLY}


class Table(msgspec.Struct, frozen=True):
    name: str
    columns: dict[str, str]
    """Maps each column's name to its type, followed by any KEY or REFERENCES."""


@dataclass(frozen=True)
class Result:
    columns: list[str]
    rows: list[tuple[Any, ...]]
    has_more: bool

    @property
    def count(self) -> str:
        rows = "1 row" if len(self.rows) == 1 else f"{len(self.rows):,} rows"
        return f"the first {rows}" if self.has_more else rows


@dataclass(frozen=True)
class Attachment:
    path: Path
    tables: list[Table]
    """The schema as it was last read, so that building a prompt never needs the file."""

    def run(
        self, sql: str, rows: int = ROWS, seconds: float = SECONDS, progress: Progress = UNWATCHED
    ) -> list[Result]:
        """Run the statements, and return a result for each one that has columns."""
        outcome: Future[list[Result]] = Future()

        def work() -> None:
            try:
                with _opened(self.path, seconds, progress) as connection:
                    results = [
                        _fetch_result(connection.execute(statement), rows)
                        for statement in statements(sql)
                    ]
                outcome.set_result([result for result in results if result.columns])
            except Exception as error:
                outcome.set_exception(error)

        # SQLite cannot stop inside a call of a function, so the wait has a limit of its own.
        threading.Thread(target=work, daemon=True).start()
        try:
            return outcome.result(seconds + GRACE_SECONDS)
        except TimeoutError:
            raise CtxchatError(
                f"cannot query {self.path.name}: {_timeout_message(seconds)}"
            ) from None


class Attachments:
    def __init__(self, db: Database) -> None:
        self._db = db

    def read(self, chat: str, before: Message | None = None) -> Attachment | None:
        row = self._db.row("SELECT path, tables, after FROM attachments WHERE chat = ?", chat)
        if not row or (before and row[2] >= before.id):
            return None
        return Attachment(Path(row[0]), msgspec.json.decode(row[1], type=list[Table]))

    def attach(self, chat: str, path: Path) -> Attachment:
        path = path.expanduser().resolve()
        if path.is_file() and path.samefile(self._db.path):
            raise CtxchatError("that is ctxchat's own database; attach a copy of it")
        if not (tables := _read_tables(path)):
            raise CtxchatError(f"{path} has no tables; attach a SQLite file that has some")
        row = (chat, str(path), msgspec.json.encode(tables).decode(), Log(self._db).newest_id(chat))
        with self._db.write() as db:
            db.execute("INSERT OR REPLACE INTO attachments VALUES (?, ?, ?, ?)", row)
        return Attachment(path, tables)

    def detach(self, chat: str) -> None:
        with self._db.write() as db:
            db.execute("DELETE FROM attachments WHERE chat = ?", (chat,))

    def refresh(self, chat: str) -> None:
        """Read the schema again. If the file cannot be read, the stored schema is kept."""
        if attached := self.read(chat):
            try:
                tables = _read_tables(attached.path, seconds=0.5)
            except CtxchatError:
                return
            if tables != attached.tables:
                with self._db.write(derived=True) as db:
                    sql = "UPDATE attachments SET tables = ? WHERE chat = ?"
                    db.execute(sql, (msgspec.json.encode(tables).decode(), chat))


@contextmanager
def _opened(path: Path, seconds: float, progress: Progress) -> Iterator[sqlite3.Connection]:
    if not path.is_file():
        raise CtxchatError(f"there is no file {path}; attach a SQLite file")
    deadline = time.monotonic() + seconds

    def is_over() -> bool:
        progress.check()  # An exception in a progress handler also stops the statement.
        return time.monotonic() > deadline

    try:
        with closing(
            sqlite3.connect(_read_only_uri(path), seconds, isolation_level=None, uri=True)
        ) as db:
            db.text_factory = lambda data: data.decode(errors="replace")
            db.execute("PRAGMA query_only = ON")
            db.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
            db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, LARGEST_VALUE)
            db.set_authorizer(_authorise)
            db.set_progress_handler(is_over, 100)
            yield db
    except (sqlite3.Error, OSError, ValueError) as error:
        progress.check()
        name = getattr(error, "sqlite_errorname", "")
        if name == "SQLITE_NOTADB":
            raise CtxchatError(f"{path} is not a SQLite database; attach one that is") from None
        cause = (
            _timeout_message(seconds) if name == "SQLITE_INTERRUPT" else _CAUSES.get(name, error)
        )
        raise CtxchatError(f"cannot query {path.name}: {cause}") from None


def _timeout_message(seconds: float) -> str:
    return f"it took over {seconds:g} s and was stopped; narrow it, or allow more time"


def _read_only_uri(path: Path) -> str:
    """Return the URI that opens the file read-only.

    A closed database in WAL mode is opened as immutable, because SQLite would otherwise leave two
    files beside it. Byte 18 of the header is 2 in that mode.
    """
    with path.open("rb") as file:
        is_closed_wal = file.read(19)[18:] == b"\2" and not Path(f"{path}-wal").exists()
    uri = f"{path.as_uri()}?mode=ro"
    return f"{uri}&immutable=1" if is_closed_wal else uri


def _authorise(action: int, first: str | None, second: str | None, *_: object) -> int:
    """Writes need no rule here: the file is opened read-only, and `query_only` covers the rest."""
    is_denied = (
        action == sqlite3.SQLITE_ATTACH
        or (action == sqlite3.SQLITE_PRAGMA and str(first).lower() not in _READING_PRAGMAS)
        or (action == sqlite3.SQLITE_FUNCTION and second in ("load_extension", "fts3_tokenizer"))
    )
    return sqlite3.SQLITE_DENY if is_denied else sqlite3.SQLITE_OK


def statements(sql: str) -> Iterator[str]:
    """Yield each statement of a script, split where SQLite would split it."""
    statement = ""
    for piece in sql.split(";"):
        statement += piece + ";"
        if sqlite3.complete_statement(statement):
            if statement.strip("; \t\r\n"):
                yield statement
            statement = ""
    if statement:
        yield statement.removesuffix(";")


def _fetch_result(cursor: sqlite3.Cursor, most_rows: int) -> Result:
    columns, rows, size = [column[0] for column in cursor.description or ()], list[Any](), 0
    for row in cursor:
        if len(rows) == most_rows or size > LARGEST_RESULT:
            return Result(columns, rows, has_more=True)
        rows.append(row)
        size += sum(len(cell) for cell in row if isinstance(cell, str | bytes))
    return Result(columns, rows, has_more=False)


def cell_text(cell: object) -> str:
    """Return a cell of a result as short text, for a table on the screen."""
    if isinstance(cell, bytes):
        return f"({len(cell):,} bytes)"
    return "NULL" if cell is None else shorten(str(cell), CELL_WIDTH)


def _read_tables(path: Path, seconds: float = SECONDS) -> list[Table]:
    sql = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB ?"
    with _opened(path, seconds, UNWATCHED) as db:
        return [
            Table(name, _read_columns(db, name))
            for (name,) in db.execute(sql, ["sqlite_*"]).fetchall()
        ]


def _read_columns(db: sqlite3.Connection, table: str) -> dict[str, str]:
    columns = {}
    try:
        keys = db.execute('SELECT "from", "table" FROM pragma_foreign_key_list(?)', [table])
        references = {column: f" REFERENCES {other}" for column, other in keys}
        sql = "SELECT name, type, pk FROM pragma_table_xinfo(?) WHERE hidden != 1"
        for name, type_name, is_key in db.execute(sql, [table]):
            declared = f"{type_name} KEY" if is_key else type_name
            columns[name] = (declared + references.get(name, "")).strip()
    except sqlite3.OperationalError:  # The view is broken, or the table needs a missing extension.
        return {}
    return columns
