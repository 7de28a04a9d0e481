"""Small changes to a query that are seen to change its result in SQLite."""

import random
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import sqlglot
from sqlglot import exp

MAX_MUTANTS, DATABASES, MAX_ROWS = 3, 6, 40
SWAPS = {
    exp.GT: exp.GTE,
    exp.GTE: exp.GT,
    exp.LT: exp.LTE,
    exp.LTE: exp.LT,
    exp.EQ: exp.NEQ,
    exp.NEQ: exp.GT,
    exp.And: exp.Or,
    exp.Or: exp.And,
    exp.Min: exp.Max,
    exp.Max: exp.Min,
    exp.Avg: exp.Sum,
    exp.Sum: exp.Count,
    exp.Intersect: exp.Except,
    exp.Except: exp.Union,
    exp.Union: exp.Intersect,
}


def mutate(node: exp.Expr) -> bool:
    """Change the node in place, if there is a way to."""
    match node:
        case _ if type(node) in SWAPS:
            node.__class__ = SWAPS[type(node)]
        case exp.Literal():
            node.set("this", str(int(node.this) + 1) if node.is_int else f"{node.this}1")
        case exp.Select():
            node.set("distinct", None if node.args.get("distinct") else exp.Distinct())
        case exp.Distinct(expressions=[only]):
            node.replace(only)
        case exp.Ordered():
            node.set("desc", not node.args.get("desc"))
            node.set("nulls_first", not node.args["desc"])
        case exp.Join() if node.args.get("on"):
            node.set("side", "LEFT")
        case exp.Not():
            node.replace(node.this)
        case exp.Where() | exp.Having() | exp.Limit():
            node.pop()
        case _:
            return False
    return True


def differing_mutants(sql: str, ddl: str, real: Path | None) -> list[str]:
    tree, rng, mutants = sqlglot.parse_one(sql, "sqlite"), random.Random(sql), []
    for index in range(len(list(tree.walk()))):
        if mutate(list((copy := tree.copy()).walk())[index]):
            mutants.append(copy.sql("sqlite"))
    arrange = list if tree.args.get("order") else sorted
    differing = set()
    for connection in databases(tree, ddl, real, rng):
        for mutant in set(mutants) - differing:
            with suppress(sqlite3.Error):
                a, b = (arrange(map(repr, connection.execute(query))) for query in (sql, mutant))
                if a != b:
                    differing.add(mutant)
    return rng.sample(sorted(differing), min(len(differing), MAX_MUTANTS))


def databases(
    tree: exp.Expr, ddl: str, real: Path | None, rng: random.Random
) -> Iterator[sqlite3.Connection]:
    """Yield the real database, or else random ones with a few values near the query's own."""
    if real:
        with closing(sqlite3.connect(f"{real.resolve().as_uri()}?immutable=1", uri=True)) as given:
            yield given
        return
    values = [None, 1, 2, 3]
    for node in tree.find_all(exp.Literal, exp.Identifier):
        if node.is_int:
            values += (int(node.this) + step for step in (-1, 0, 1))
        elif node.is_string or node.args.get("quoted"):
            values.append(node.name.strip("%"))
    for _ in range(DATABASES):
        with closing(sqlite3.connect(":memory:")) as connection:
            connection.executescript(ddl.replace("sqlite_", "_"))
            for table in {table.name.lower() for table in tree.find_all(exp.Table)}:
                width = len(connection.execute(f'SELECT * FROM "{table}"').description)
                rows = [rng.choices(values, k=width) for _ in range(rng.randint(2, MAX_ROWS))]
                marks = ", ".join("?" * width)
                connection.executemany(f'INSERT INTO "{table}" VALUES ({marks})', rows)
            yield connection
