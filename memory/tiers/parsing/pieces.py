"""Cuts a record into fields and sentences, whether it is JSON, `key=value` pairs or prose."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from ctxchat.memory.text import sentences

MOST_PIECES = 60
LONGEST_JSON = 200_000

_PAIR = re.compile(
    r"""(?<![^\s,;，；：])([\w.-]{1,40})=("[^"]*"|(?:(?![,;]?\s+[\w.-]+=)[^;，；。\n])*)"""
)


class Piece(NamedTuple):
    text: str
    is_field: bool


def items_of(record: str) -> list[list[Piece]]:
    """The things that a record tells of. Each line, and each object in a list, is one."""
    with suppress(ValueError, RecursionError):
        data = json.loads(record) if len(record) <= LONGEST_JSON else None
        if isinstance(data, dict | list):
            return _limited(_objects(data))
    lines = record.split("\n", 4 * MOST_PIECES)[: 4 * MOST_PIECES]
    is_form = all(re.match(r"[^\W\d][\w ]{0,24}[:=：]|\s*$", line) for line in lines)
    labels = [re.split("[:=：]", line)[0] for line in lines if line.strip()]
    if is_form and len(set(labels)) == len(labels) > 1:
        return _limited(
            iter([[p._replace(is_field=True) for line in lines for p in _pieces(line)]])
        )
    return _limited(list(_pieces(line)) for line in lines)


def _limited(items: Iterator[list[Piece]]) -> list[list[Piece]]:
    found, room = [], MOST_PIECES
    for item in islice(filter(None, items), MOST_PIECES):
        found += [item[:room]] * (room > 0)
        room -= len(item)
    return found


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
    at, line = 0, line[: 100 * MOST_PIECES]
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
    return Piece(f"{key}: {' '.join(value.split())}" if key else value, True)
