"""Writes an attached file's tables for a prompt, in as much detail as there is room for."""

from bisect import bisect_right
from collections.abc import Sequence

from ctxchat.memory.core.protocols import Tokenizer
from ctxchat.memory.sql.attachment import Table

HEADING = "The user's SQLite database has these tables:"


def schema_text(tables: Sequence[Table], room: int, tokenizer: Tokenizer) -> str:
    """Return the fullest schema that fits in `room` tokens.

    Types and keys are dropped first, then the columns of the last tables, and then their names.
    """
    typed = "\n".join([HEADING, *(table_line(table, typed=True) for table in tables)])
    if len(typed) < 16 * room and tokenizer.count(typed) <= room:
        return typed

    def text(detail: int) -> str:
        """Each step of `detail` adds a table's name or, once all are named, a table's columns."""
        full = max(detail - len(tables), 0)
        names = [_quoted(table.name) for table in tables[full:detail]]
        if detail < len(tables):
            names.append(f"and {len(tables) - detail} more")
        return "\n".join([HEADING, *map(table_line, tables[:full]), ", ".join(names)]).rstrip()

    steps = range(1, min(2 * len(tables), room) + 1)
    return text(bisect_right(steps, room, key=lambda detail: tokenizer.count(text(detail))))


def table_line(table: Table, *, typed: bool = False) -> str:
    columns = (
        f"{_quoted(name)} {declaration}".rstrip() if typed else _quoted(name)
        for name, declaration in table.columns.items()
    )
    return f"{_quoted(table.name)}({', '.join(columns)})"


def _quoted(name: str) -> str:
    return name if name.isidentifier() else '"' + name.replace('"', '""') + '"'
