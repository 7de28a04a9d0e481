"""Cuts a record into fields and sentences, whether it is JSON, `key=value` pairs or prose."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ctxchat.memory.language.secrets import masked
from ctxchat.memory.text import sentences, storable

MOST_PIECES = 300
LONGEST_PROSE = 100 * MOST_PIECES

_PAIR = re.compile(
    r"""(?<![^\s,;，；：])([\w.-]{1,40})=("[^"]*"|(?:(?![,;]?\s+[\w.-]+=)[^;，；。\n])*)"""
)


class Piece(NamedTuple):
    text: str
    is_field: bool


def items_of(record: str) -> tuple[list[list[Piece]], bool]:
    """The things that a record tells of, as far as it is read, and whether there is more."""
    found: list[list[Piece]] = []
    room = MOST_PIECES
    for item in filter(None, _items(record)):
        if room <= 0:
            return found, True
        found.append(item[:room])
        room -= len(item)
    return found, room < 0 or len(record) > LONGEST_PROSE


def _items(record: str) -> Iterator[list[Piece]]:
    """Each line, and each object in a list, is one."""
    with suppress(ValueError, RecursionError):
        if isinstance(data := json.loads(record), dict | list):
            yield from _objects(data)
            return
    # A table's heading names the secrets of the lines below it.
    lines = masked(record[:LONGEST_PROSE]).split("\n")
    is_form = all(re.match(r"[^\W\d][\w ]{0,24}[:=：]|\s*$", line) for line in lines)
    labels = [re.split("[:=：]", line)[0] for line in lines if line.strip()]
    if is_form and len(set(labels)) == len(labels) > 1:
        yield [piece._replace(is_field=True) for line in lines for piece in _pieces(line)]
    else:
        yield from (list(_pieces(line)) for line in lines)


def _objects(data: object) -> Iterator[list[Piece]]:
    nested: list[object] = []

    def fields(key: str, value: object) -> Iterator[Piece]:
        if isinstance(value, dict):
            for name, inner in value.items():
                yield from fields(f"{key} {name}", inner)
        elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
            nested.extend(value)
        elif isinstance(value, list):
            yield from (piece for item in value for piece in fields(key, item))
        elif value not in (None, ""):
            yield _field(key, value if isinstance(value, str) else json.dumps(value))

    yield list(fields("", data))
    for item in nested:
        yield from _objects(item)


def _pieces(line: str) -> Iterator[Piece]:
    at = 0
    for pair in _PAIR.finditer(line):
        yield from _prose(line[at : pair.start()])
        yield _field(pair[1], pair[2].strip('"'))
        at = pair.end()
    yield from _prose(line[at:])


def _prose(text: str) -> Iterator[Piece]:
    return (
        Piece(one, False) for one in sentences(text.strip(" ,;:，；：")) if re.search(r"\w", one)
    )


def _field(key: str, value: str) -> Piece:
    key = " ".join(re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", key).split())
    return Piece(storable(f"{key}: {' '.join(value.split())}" if key else value), True)
