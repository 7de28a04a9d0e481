"""A record from another system as lines of plain text, and the stage that it names."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from ctxchat.memory.language.grammar import pattern
from ctxchat.memory.language.secrets.find import masked
from ctxchat.memory.language.text import storable

LONGEST_RECORD = 12_000
"""How many characters of a record are read for facts. The rest is stored and can be recalled."""
LONGEST_STAGE_LINE = 300


def record_text(record: str) -> str:
    """Return a record with its secrets masked, and each JSON object as a line of `key: value`s."""
    with suppress(ValueError, RecursionError):
        if isinstance(data := json.loads(record), dict | list):
            record = storable("\n".join(filter(None, _lines(data))))
    # The one extra character lets the caller see that the record was cut.
    return masked(record[: 2 * LONGEST_RECORD])[: LONGEST_RECORD + 1]


def stage_named(text: str, *, is_bare: bool = False) -> str:
    """Return the last stage of work that the text names, or "" if it names none.

    With `is_bare`, a text of a few words, such as "negotiation", may be the stage itself.
    """
    for line in reversed(text.split("\n")):
        if match := pattern("<sets_stage>").search(line[:LONGEST_STAGE_LINE]):
            return match["stage"].strip(" '")
    is_stage = is_bare and pattern("<bare_stage>").fullmatch(text[:LONGEST_STAGE_LINE])
    return text.strip(" .。") if is_stage else ""


def _lines(data: object) -> Iterator[str]:
    """Yield one line with the data's fields, and then the lines of the objects in its lists."""
    nested: list[object] = []

    def fields(key: str, value: object) -> Iterator[str]:
        if isinstance(value, dict):
            for name, inner in value.items():
                yield from fields(f"{key} {name}", inner)
        elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
            nested.extend(value)
        elif isinstance(value, list):
            yield from (field for item in value for field in fields(key, item))
        elif value not in (None, ""):
            label = " ".join(re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", key).split())
            text = " ".join((value if isinstance(value, str) else json.dumps(value)).split())
            yield f"{label}: {text}" if label else text

    yield "; ".join(fields("", data))
    for item in nested:
        yield from _lines(item)
