"""All of a chat's pins as one plain text, and the changes that editing it makes."""

import re
from collections.abc import Sequence

from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.pin import Change, Pin, find_pin, normalise_key
from ctxchat.memory.facts.pins.edits import typed_pin

HEADING = """\
## One pin a line, as "key: value". Indent a line by two spaces to continue a value.
## Changing or adding a line locks that pin, and deleting one removes it.
## Move a line up to raise its priority. Lines that start with ## are ignored.
"""


def as_sheet(pins: Sequence[Pin]) -> str:
    return HEADING + "".join(f"{_line(pin)}\n" for pin in pins)


def read_sheet(text: str, pins: Sequence[Pin]) -> tuple[list[Change], list[str] | None]:
    """Return the changes from `pins`, and the new order of the keys if lines were moved."""
    changes: list[Change] = []
    keys: dict[str, str] = {}
    for number, entry in _entries(text):
        # A key can have a colon in it, so an untouched line is recognised before it is parsed.
        pin = next((pin for pin in pins if pin.entry == entry.removeprefix("\\").rstrip()), None)
        if not pin:
            pin = _parsed(number, entry, pins)
            changes.append(Change(pin.key, pin))
        if normalise_key(pin.key) in keys:
            raise CtxchatError(f"line {number} repeats the key {pin.key!r}; keep one of the two")
        keys[normalise_key(pin.key)] = pin.key
    old_order = [normalise_key(pin.key) for pin in pins]
    changes += [Change(pin.key, None) for pin in pins if normalise_key(pin.key) not in keys]
    # New lines at the end say nothing about priority; anywhere else they do.
    kept = [key for key in old_order if key in keys]
    moved = list(keys)[: len(kept)] != kept
    return changes, list(keys.values()) if moved else None


def _line(pin: Pin) -> str:
    escape = "\\" if pin.key.startswith(("##", "\\")) else ""
    return f"{escape}{pin.entry}".replace("\n", "\n  ")


def _entries(text: str) -> list[tuple[int, str]]:
    """Return each entry, joined with its continuation lines, and the number of its first line."""
    entries: list[tuple[int, str]] = []
    for number, line in enumerate(text.split("\n"), start=1):
        if line.startswith(("  ", "\t")) and entries:
            first, entry = entries.pop()
            entries.append((first, entry + "\n" + re.sub(r"^(?:  |\t)", "", line)))
        elif line.strip() and not line.startswith("##"):
            entries.append((number, line.lstrip()))
    return entries


def _parsed(line_number: int, entry: str, pins: Sequence[Pin]) -> Pin:
    entry = entry.removeprefix("\\")
    known_key = max(
        (pin.key for pin in pins if entry.startswith(f"{pin.key}:")), key=len, default=""
    )
    key, *value = (
        [known_key, entry[len(known_key) + 1 :]]
        if known_key
        else re.split("[:：]", entry, maxsplit=1)
    )
    try:
        if not value:
            raise CtxchatError('it has no colon; write "key: value"')
        return typed_pin(key, value[0], find_pin(pins, key))
    except CtxchatError as error:
        raise CtxchatError(f"line {line_number}: {error}") from None
