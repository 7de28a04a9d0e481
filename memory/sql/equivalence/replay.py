"""Runs two queries in SQLite on what the solver proposes, so that `different` is never a guess."""

import sqlite3
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

from sqlglot import exp

from ctxchat.memory.sql.equivalence.database import Cell, Contents
from ctxchat.memory.sql.equivalence.schema import Schema

_TYPES = {"integer": "INTEGER", "real": "REAL", "number": "NUMERIC", "text": "TEXT"}

Result = list[tuple[Cell, ...]]


@dataclass(frozen=True)
class Counterexample:
    script: str
    """SQL that makes the database."""
    a: Result
    b: Result


def replayed(
    queries: Sequence[exp.Expr], schema: Schema, contents: Contents, *, in_order: bool
) -> Counterexample | None:
    script = "\n".join(line for item in contents.items() for line in _table(schema, *item))
    try:
        with closing(sqlite3.connect(":memory:")) as connection:
            connection.executescript(script)
            a, b = (connection.execute(_for_sqlite(query)).fetchall() for query in queries)
    except (sqlite3.Error, ValueError):
        return None
    # The solver's numbers are exact, and two ways to one float are not a difference.
    x, y = (
        [tuple(round(c, 9) if isinstance(c, float) else c for c in row) for row in rows]
        for rows in (a, b)
    )
    return (
        Counterexample(script, a, b) if (x != y if in_order else Counter(x) != Counter(y)) else None
    )


def _table(schema: Schema, name: str, rows: Result) -> list[str]:
    columns = (f"{_quoted(c)} {_TYPES.get(kind, '')}" for c, kind in schema[name].columns.items())
    values = (exp.convert(row).sql("sqlite") for row in rows)
    return [
        f"CREATE TABLE {_quoted(name)} ({', '.join(map(str.strip, columns))});",
        *(f"INSERT INTO {_quoted(name)} VALUES {row};" for row in values),
    ]


def _quoted(name: str) -> str:
    return exp.to_identifier(name, quoted=True).sql("sqlite")


def _for_sqlite(query: exp.Expr) -> str:
    """SQLite has no parentheses around the sides of a UNION, and here no named schemas."""
    query = query.unnest().copy()
    for node in list(query.walk()):
        if isinstance(node, exp.Subquery) and isinstance(node.parent, exp.SetOperation):
            node.replace(wrapper := exp.select("*"))
            wrapper.from_(node, copy=False)
        elif isinstance(node, exp.Table) and node.db:
            name = exp.to_identifier(f"{node.db}.{node.name}", quoted=True)
            node.replace(exp.Table(this=name).as_(node.alias_or_name, table=True))
    return query.sql("sqlite")
