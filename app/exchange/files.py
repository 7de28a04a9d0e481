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
MAX_BYTES, MAX_UNPACKED = 2 * GB, 8 * GB
"""The limits on the size of one JSON file, and of all JSON files that are read from one ZIP."""
MAX_NESTING = 100
FIRST_LINES = 1000
"""A file is taken for JSON Lines only if a conversation or a message is among this many lines."""
READ_ERRORS = (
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


class FileItem(NamedTuple):
    where: str
    record: Any
    """A conversation as parsed JSON, or the error that kept it from being read."""


def read_files(path: Path) -> Iterator[tuple[str, list[FileItem]]]:
    """Yield each JSON file's name with its conversations, holding one file in memory at a time."""
    try:
        if path.is_dir():
            yield from _in_folder(path)
        elif path.is_file() and (zipfile.is_zipfile(path) or path.suffix.lower() == ".zip"):
            yield from _unzipped(path)
        else:
            _check_size(path.stat().st_size)
            yield path.name, list(_parse_items(str(path), path.read_bytes()))
    except READ_ERRORS as error:
        yield path.name, [FileItem(str(path), error)]


def reason(error: BaseException) -> str:
    match error:
        case json.JSONDecodeError():
            return f"not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}"
        case UnicodeDecodeError():
            return f"not UTF-8 or UTF-16 text (byte {error.start}); save it as UTF-8"
        case RecursionError():
            return f"its JSON is nested too deeply; the limit is {MAX_NESTING} levels"
        case zipfile.BadZipFile() | zlib.error() | EOFError():
            return f"the ZIP is damaged or cut short ({error}); download it again"
        case OSError():
            return error.strerror or str(error)
        case _:
            return str(error)


def check_nesting(record: object) -> None:
    """Raise `RecursionError` if the JSON value is nested more than `MAX_NESTING` levels deep."""
    level = [record]
    for _ in range(MAX_NESTING):
        children: list[object] = []
        for value in level:
            if isinstance(value, dict):
                children += value.values()
            elif isinstance(value, list):
                children += value
        level = [child for child in children if isinstance(child, dict | list)]
        if not level:
            return
    raise RecursionError


def _in_folder(path: Path) -> Iterator[tuple[str, list[FileItem]]]:
    names = [str(file.relative_to(path)) for file in path.rglob("*") if file.is_file()]
    wanted = _files_to_read(names)
    for name in wanted:
        yield from read_files(path / name)
    if others := set(_json_files(names)).difference(wanted):
        why = (
            f"beside an export, {len(others)} more JSON files were not read, such as {min(others)}"
        )
        yield path.name, [FileItem(str(path), UnreadableError(f"{why}; name any that hold chats"))]


def _unzipped(path: Path) -> Iterator[tuple[str, list[FileItem]]]:
    """Read a ZIP's JSON files in memory, unpacking no more of each than its declared size."""
    with zipfile.ZipFile(path) as archive:
        members = [archive.getinfo(name) for name in _files_to_read(archive.namelist())]
        if sum(member.file_size for member in members) > MAX_UNPACKED:
            raise UnreadableError(f"its chats unpack to over {MAX_UNPACKED // GB} GB; split it")
        for member in members:
            where = f"{path}, {member.filename}"
            try:
                _check_size(member.file_size)
                if member.flag_bits & 1:
                    raise UnreadableError("it has a password; unpack it, and import the folder")
                with archive.open(member) as file:
                    items = list(_parse_items(where, file.read(member.file_size)))
            except READ_ERRORS as error:
                items = [FileItem(where, error)]
            yield Path(member.filename).name, items


def _files_to_read(names: list[str]) -> list[str]:
    """Return an export's conversations.json files in order or, if there is none, all JSON files."""
    files = _json_files(names)
    numbers = {n: int(m[1] or 0) for n in files if (m := _EXPORT.fullmatch(Path(n).name))}
    if not (wanted := sorted(numbers, key=lambda name: (numbers[name], name)) or sorted(files)):
        raise UnreadableError(
            "it holds no conversations.json or other JSON; if it holds a ZIP, import that"
        )
    return wanted


def _json_files(names: list[str]) -> list[str]:
    """Return the JSON files, except hidden ones and those about the user's account."""
    return [
        name
        for name, path in zip(names, map(Path, names), strict=True)
        if path.suffix.lower() in (".json", ".jsonl")
        and not any(part.startswith(".") for part in path.parts)
        and not _PERSONAL.fullmatch(path.name)
    ]


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise UnreadableError(f"it is over {MAX_BYTES // GB} GB; split it")


def _parse_items(where: str, data: bytes) -> Iterator[FileItem]:
    """Yield the conversations in a JSON or JSON Lines file."""
    text = data.decode(json.detect_encoding(data))
    del data
    if not text or text.isspace():
        raise UnreadableError("the file is empty")
    try:
        whole = json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        items = _parse_lines(where, text, error)
    else:
        wrapped = items_of(fields_of(whole).get("conversations"))
        if wrapped and not any(map(is_line, wrapped)):
            whole = wrapped
        if not (isinstance(whole, list) and whole):
            yield FileItem(where, [whole] if is_line(whole) else whole)
            return
        items = [FileItem(f"{where}, item {n}", item) for n, item in enumerate(whole, start=1)]
    if sum(is_line(item.record) for item in items) <= sum(map(_is_conversation, items)):
        yield from items
    elif broken := [item for item in items if isinstance(item.record, Exception)]:
        # Each line is one message. If a broken line were skipped, the chat would silently be wrong.
        yield broken[0]
    else:
        yield FileItem(where, [item.record for item in items])


def _is_conversation(item: FileItem) -> bool:
    lists = ("messages", "conversations", "mapping", "chat_messages", "chat", "history")
    return isinstance(item.record, list) or not fields_of(item.record).keys().isdisjoint(lists)


def _parse_lines(where: str, text: str, whole_error: Exception) -> list[FileItem]:
    """Parse the text as JSON Lines, or raise `whole_error` if it is one broken JSON value."""
    items: list[FileItem] = []
    # `splitlines` would also break at characters that JSON allows inside a string.
    for number, line in enumerate(unix_lines(text).split("\n"), start=1):
        if len(items) == FIRST_LINES and not any(
            _is_conversation(f) or is_line(f.record) for f in items
        ):
            raise whole_error  # The text is one value laid out over many lines.
        if line.strip():
            try:
                item = json.loads(line.strip().lstrip("\ufeff"), strict=False)
            except json.JSONDecodeError as error:
                item = UnreadableError(f"not valid JSON at column {error.colno}: {error.msg}")
            except RecursionError as error:
                item = error
            items.append(FileItem(f"{where}, line {number}", item))
    # Broken JSON has the odd line that parses too, but hardly a whole conversation on one.
    parsed = [item for _, item in items if isinstance(item, dict | list)]
    if len(parsed) * 2 < len(items) and all(map(is_line, parsed)):
        raise whole_error
    return items
