"""Imports files of conversations. One that cannot be read is skipped, with the reason."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ctxchat.app.exchange.archive import is_archive, restore
from ctxchat.app.exchange.openai import Conversation, UnreadableError, is_message, read_conversation
from ctxchat.memory.errors import CtxchatError, StoreError
from ctxchat.memory.progress import UNWATCHED, Progress
from ctxchat.memory.store.chats import Chat, Chats
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.log import Log
from ctxchat.memory.text import unix_lines

MAX_FILE_BYTES = 1_000_000_000


@dataclass(frozen=True)
class Skipped:
    where: str
    reason: str


@dataclass
class Report:
    imported: list[Chat] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)


def import_files(db: Database, paths: Iterable[Path], progress: Progress = UNWATCHED) -> Report:
    report = Report()
    for path in paths:
        try:
            records = list(_records(path))
        except (OSError, ValueError, RecursionError) as error:
            report.skipped.append(Skipped(str(path), _reason(error)))
            continue
        for done, (where, record) in enumerate(records):
            progress.report(f"Importing {path.name}", done, len(records))
            try:
                if isinstance(record, Exception):
                    raise record
                if is_archive(record):
                    report.imported.append(restore(db, record))
                else:
                    report.imported.append(_store(db, read_conversation(record), path.stem))
            except StoreError:
                raise
            except (ValueError, TypeError, RecursionError, CtxchatError) as error:
                report.skipped.append(Skipped(where, _reason(error)))
    return report


def _records(path: Path) -> Iterator[tuple[str, Any]]:
    """Each conversation in the file, or the error that stands in its place, with where it is."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UnreadableError(f"it is over {MAX_FILE_BYTES // 10**9} GB; split it")
    data = path.read_bytes()
    text = data.decode(json.detect_encoding(data))
    if not text.strip():
        raise UnreadableError("the file is empty")
    try:
        whole = json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        items = _lines(path, text, error)
    else:
        if not isinstance(whole, list) or not whole:
            yield str(path), whole
            return
        items = [(f"{path}, item {number}", item) for number, item in enumerate(whole, start=1)]
    if not any(is_message(item) for _, item in items):
        yield from items
    elif broken := [(where, item) for where, item in items if isinstance(item, Exception)]:
        # One message a line. Without one of them, the chat would be wrong with no sign of it.
        yield broken[0]
    else:
        yield str(path), [item for _, item in items]


def _lines(path: Path, text: str, whole_error: Exception) -> list[tuple[str, Any]]:
    items: list[tuple[str, Any]] = []
    # Not `splitlines`, which also breaks at characters that JSON allows inside a string.
    for number, line in enumerate(unix_lines(text).split("\n"), 1):
        if line.strip():
            try:
                item = json.loads(line.strip().lstrip("\ufeff"), strict=False)
            except json.JSONDecodeError as error:
                item = UnreadableError(f"not valid JSON at column {error.colno}: {error.msg}")
            items.append((f"{path}, line {number}", item))
    # Broken JSON has the odd line that parses too, but hardly a whole conversation on one.
    parsed = [item for _, item in items if isinstance(item, dict | list)]
    if len(parsed) * 2 < len(items) and all(map(is_message, parsed)):
        raise whole_error
    return items


def _reason(error: BaseException) -> str:
    match error:
        case json.JSONDecodeError():
            return f"not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}"
        case UnicodeDecodeError():
            return f"not UTF-8 or UTF-16 text (byte {error.start}); save it as UTF-8"
        case RecursionError():
            return "its JSON is nested too deeply"
        case OSError():
            return error.strerror or str(error)
        case _:
            return str(error)


def _store(db: Database, conversation: Conversation, fallback_title: str) -> Chat:
    chats, log = Chats(db), Log(db)
    first = conversation.messages[0]
    settings = {"system": first.content} if first.role == "system" else {}
    opening = (m.content for m in conversation.messages if m.role == "user" and m.content.strip())
    with db.write():
        chat = chats.create(conversation.title, settings)
        chats.name_after(chat.id, next(opening, fallback_title))
        parent = None
        for m in conversation.messages:
            parent = log.append(chat.id, parent, m.role, m.content, created_at=m.created_at)
    return chats.get(chat.id)
