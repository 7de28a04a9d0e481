"""The lines of a scenario file: "name: text", continued on lines that are indented."""

import difflib
import re
from collections.abc import Collection
from typing import NamedTuple

from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.language.text import shorten, unix_lines

_OPENING = re.compile(r"(\w+)\s*[:：]\s*(.*)")
_INDENT = re.compile(r"[ \xa0]{2}|[\t\u3000]")


class ScenarioError(CtxchatError):
    def __init__(self, line: int, cause: object) -> None:
        super().__init__(f"line {line}: {cause}")


class Entry(NamedTuple):
    line: int
    name: str
    text: str


def read_entries(text: str, names: Collection[str]) -> list[Entry]:
    entries: list[tuple[int, str, list[str]]] = []
    for number, line in enumerate(unix_lines(text).split("\n"), start=1):
        indent = _INDENT.match(line)
        if entries and (indent or not line.strip()):
            entries[-1][2].append(line[indent.end() :] if indent else "")
        elif line.strip() and not line.lstrip().startswith("#"):
            name, rest = _opening(number, line.lstrip(), names)
            entries.append((number, name, [rest]))
    return [
        Entry(start, name, "\n".join(lines).lstrip("\n").rstrip()) for start, name, lines in entries
    ]


def as_entry(name: str, text: str) -> str:
    """Format an entry. A text that starts with an indent begins on the next line, to keep it."""
    text = unix_lines(text).strip("\n").rstrip()
    if text[:1].isspace():
        text = "\n" + text
    first, *rest = text.split("\n")
    opening = f"{name}: {first}" if first else f"{name}:"
    return "\n".join([opening, *(f"  {line}" if line else "" for line in rest)])


def _opening(number: int, line: str, names: Collection[str]) -> tuple[str, str]:
    """Split the first line of an entry into its name and its text."""
    match = _OPENING.fullmatch(line)
    if match and match[1].lower() in names:
        return match[1].lower(), match[2]
    if match and (close := difflib.get_close_matches(match[1].lower(), names, n=1, cutoff=0.7)):
        raise ScenarioError(number, f"there is no {match[1]!r}; did you mean {close[0]}?")
    raise ScenarioError(
        number,
        f"{shorten(line, 40)!r} starts with no known name, such as user: or assistant:; "
        "to continue the line above, indent it by two spaces",
    )
