"""Finds the conversations in a file, a ZIP or a folder."""

import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ctxchat.app.exchange.conversation import UnreadableError, fields_of, items_of
from ctxchat.app.exchange.formats import is_line
from ctxchat.memory.language.text import unix_lines

GB = 10**9
MOST_BYTES, MOST_UNPACKED = 2 * GB, 8 * GB
"""Of one JSON file, and of all those that are read from one ZIP."""
MOST_NESTING = 100
FIRST_LINES = 1000
UNREADABLE = (
    OSError,
    ValueError,
    RecursionError,
    EOFError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
)

_EXPORT = re.compile(r"conversations(?:-(\d+)| ?\(\d+\))?\.json", re.I)
_PERSONAL = re.compile(r"(?:users?|user_settings|memories|projects)\.json", re.I)


class Found(NamedTuple):
    where: str
    record: Any
    """A conversation as JSON has it, or the error that stands in its place."""


def read_files(path: Path) -> Iterator[tuple[str, list[Found]]]:
    """Each JSON file's name with its conversations. Only one file is in memory at a time."""
    try:
        if path.is_dir():
            yield from _in_folder(path)
        elif path.is_file() and (zipfile.is_zipfile(path) or path.suffix.lower() == ".zip"):
            yield from _unzipped(path)
        else:
            _check_size(path.stat().st_size)
            yield path.name, list(_records(str(path), path.read_bytes()))
    except UNREADABLE as error:
        yield path.name, [Found(str(path), error)]


def reason(error: BaseException) -> str:
    match error:
        case json.JSONDecodeError():
            return f"not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}"
        case UnicodeDecodeError():
            return f"not UTF-8 or UTF-16 text (byte {error.start}); save it as UTF-8"
        case RecursionError():
            return f"its JSON is nested too deeply; the limit is {MOST_NESTING} levels"
        case zipfile.BadZipFile() | zlib.error() | EOFError():
            return f"the ZIP is damaged or cut short ({error}); download it again"
        case OSError():
            return error.strerror or str(error)
        case _:
            return str(error)


def check_nesting(record: object) -> None:
    level = [record]
    for _ in range(MOST_NESTING):
        inner = (
            one.values() if isinstance(one, dict) else one
            for one in level
            if isinstance(one, dict | list)
        )
        if not (
            level := [item for items in inner for item in items if isinstance(item, dict | list)]
        ):
            return
    raise RecursionError


def _in_folder(path: Path) -> Iterator[tuple[str, list[Found]]]:
    names = [str(file.relative_to(path)) for file in path.rglob("*") if file.is_file()]
    for name in (wanted := _wanted(names)):
        yield from read_files(path / name)
    if others := set(_json_among(names)).difference(wanted):
        why = (
            f"beside an export, {len(others)} more JSON files were not read, such as {min(others)}"
        )
        yield path.name, [Found(str(path), UnreadableError(f"{why}; name any that hold chats"))]


def _unzipped(path: Path) -> Iterator[tuple[str, list[Found]]]:
    """Nothing is written to disk. No more is unpacked than each member says that it has."""
    with zipfile.ZipFile(path) as archive:
        members = [archive.getinfo(name) for name in _wanted(archive.namelist())]
        if sum(member.file_size for member in members) > MOST_UNPACKED:
            raise UnreadableError(f"its chats unpack to over {MOST_UNPACKED // GB} GB; split it")
        for member in members:
            where = f"{path}, {member.filename}"
            try:
                _check_size(member.file_size)
                if member.flag_bits & 1:
                    raise UnreadableError("it has a password; unpack it, and import the folder")
                with archive.open(member) as file:
                    found = list(_records(where, file.read(member.file_size)))
            except UNREADABLE as error:
                found = [Found(where, error)]
            yield Path(member.filename).name, found


def _wanted(names: list[str]) -> list[str]:
    """An export's numbered files, or else any JSON."""
    files = _json_among(names)
    numbers = {n: int(m[1] or 0) for n in files if (m := _EXPORT.fullmatch(Path(n).name))}
    if not (found := sorted(numbers, key=lambda name: (numbers[name], name)) or sorted(files)):
        raise UnreadableError(
            "it holds no conversations.json or other JSON; if it holds a ZIP, import that"
        )
    return found


def _json_among(names: list[str]) -> list[str]:
    """Hidden files, and those about the account, are never opened."""
    return [
        name
        for name, path in zip(names, map(Path, names), strict=True)
        if path.suffix.lower() in (".json", ".jsonl")
        and not any(part.startswith(".") for part in path.parts)
        and not _PERSONAL.fullmatch(path.name)
    ]


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise UnreadableError(f"it is over {MOST_BYTES // GB} GB; split it")


def _records(where: str, data: bytes) -> Iterator[Found]:
    text = data.decode(json.detect_encoding(data))
    del data
    if not text or text.isspace():
        raise UnreadableError("the file is empty")
    try:
        whole = json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        items = _lines(where, text, error)
    else:
        wrapped = items_of(fields_of(whole).get("conversations"))
        if wrapped and not any(map(is_line, wrapped)):
            whole = wrapped
        if not (isinstance(whole, list) and whole):
            yield Found(where, [whole] if is_line(whole) else whole)
            return
        items = [Found(f"{where}, item {n}", item) for n, item in enumerate(whole, start=1)]
    if sum(is_line(item) for _, item in items) <= sum(map(_is_whole, items)):
        yield from items
    elif broken := [found for found in items if isinstance(found.record, Exception)]:
        # One message a line. Without one of them, the chat would be wrong with no sign of it.
        yield broken[0]
    else:
        yield Found(where, [item for _, item in items])


def _is_whole(found: Found) -> bool:
    lists = ("messages", "conversations", "mapping", "chat_messages", "chat", "history")
    return isinstance(found.record, list) or not fields_of(found.record).keys().isdisjoint(lists)


def _lines(where: str, text: str, whole_error: Exception) -> list[Found]:
    items: list[Found] = []
    # Not `splitlines`, which also breaks at characters that JSON allows inside a string.
    for number, line in enumerate(unix_lines(text).split("\n"), start=1):
        if len(items) == FIRST_LINES and not any(_is_whole(f) or is_line(f.record) for f in items):
            raise whole_error  # It is one value laid out over many lines.
        if line.strip():
            try:
                item = json.loads(line.strip().lstrip("\ufeff"), strict=False)
            except json.JSONDecodeError as error:
                item = UnreadableError(f"not valid JSON at column {error.colno}: {error.msg}")
            except RecursionError as error:
                item = error
            items.append(Found(f"{where}, line {number}", item))
    # Broken JSON has the odd line that parses too, but hardly a whole conversation on one.
    parsed = [item for _, item in items if isinstance(item, dict | list)]
    if len(parsed) * 2 < len(items) and all(map(is_line, parsed)):
        raise whole_error
    return items
