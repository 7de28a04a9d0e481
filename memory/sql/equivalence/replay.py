"""Runs two queries in SQLite on what the solver proposes, so that `different` is never a guess."""

import sqlite3
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

from sqlglot import exp

from ctxchat.memory.sql.equivalence.database import Cell, Contents
from ctxchat.memory.sql.equivalence.schema import Schema
from ctxchat.memory.sql.parser import quoted

_TYPES = {"integer": "INTEGER", "real": "REAL", "number": "NUMERIC", "text": "TEXT"}

Result = list[tuple[Cell, ...]]


@dataclass(frozen=True)
class Counterexample:
    script: str
    """The SQL that creates and fills the database."""
    a: Result
    b: Result


def replayed(
    queries: Sequence[exp.Expr], schema: Schema, contents: Contents, *, in_order: bool
) -> Counterexample | None:
    """Return the database as a counterexample, if SQLite gives the queries different results."""
    script = "\n".join(line for item in contents.items() for line in _table_script(schema, *item))
    try:
        with closing(sqlite3.connect(":memory:")) as connection:
            connection.executescript(script)
            a, b = (connection.execute(_for_sqlite(query)).fetchall() for query in queries)
    except (sqlite3.Error, ValueError):
        return None
    rows_a, rows_b = _rounded(a), _rounded(b)
    differ = rows_a != rows_b if in_order else Counter(rows_a) != Counter(rows_b)
    return Counterexample(script, a, b) if differ else None


def _rounded(rows: Result) -> Result:
    """Round the floats, so that two ways to compute one number do not count as a difference."""
    return [tuple(round(c, 9) if isinstance(c, float) else c for c in row) for row in rows]


def _table_script(schema: Schema, name: str, rows: Result) -> list[str]:
    columns = (f"{quoted(c)} {_TYPES.get(kind, '')}" for c, kind in schema[name].columns.items())
    values = (exp.convert(row).sql("sqlite") for row in rows)
    return [
        f"CREATE TABLE {quoted(name)} ({', '.join(map(str.strip, columns))});",
        *(f"INSERT INTO {quoted(name)} VALUES {row};" for row in values),
    ]


def _for_sqlite(query: exp.Expr) -> str:
    """Return the query in a form that SQLite can run.

    SQLite allows no parentheses around the sides of a UNION, and the replayed database has no named
    schemas, so `db.table` becomes one name.
    """
    query = query.unnest().copy()
    for node in list(query.walk()):
        if isinstance(node, exp.Subquery) and isinstance(node.parent, exp.SetOperation):
            node.replace(wrapper := exp.select("*"))
            wrapper.from_(node, copy=False)
        elif isinstance(node, exp.Table) and node.db:
            name = exp.to_identifier(f"{node.db}.{node.name}", quoted=True)
            node.replace(exp.Table(this=name).as_(node.alias_or_name, table=True))
    return query.sql("sqlite")
