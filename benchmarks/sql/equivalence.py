"""Measures the verdicts of `ctxchat sql equiv`."""

import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from benchmarks.data import Row
from benchmarks.run import Run
from benchmarks.sql.mutants import differing_mutants
from benchmarks.table import Table
from ctxchat.memory.sql.equivalence.schema import read_schema
from ctxchat.memory.sql.equivalence.verdict import SECONDS, check_equivalence

COLUMNS = {
    "proved": "Proved",
    "equivalent": "Equivalent up to a bound",
    "unknown": "Unknown",
    "different": "Different",
}


class Pair(NamedTuple):
    a: str
    b: str
    ddl: str
    """The schema, which is empty if it is to be guessed."""
    label: str


def measure(run: Run) -> Iterator[Table]:
    """The verdicts on published pairs of queries, and on mutants."""
    rows = []
    for name in run.chosen(["calcite", "spark", "literature", "mutants"]):
        if name == "mutants":
            pairs = list(mutant_pairs(run))
        else:
            pairs = run.subset(list(published_pairs(run, f"pairs_{name}")), quick=20)
        counts, times = defaultdict(Counter), []
        for pair in pairs:
            verdict, explanation, seconds = run.saved(pair, partial(timed_verdict, pair))
            counts[pair.label][verdict] += 1
            times.append(seconds)
            if not explanation.startswith(pair.label):
                run.detail(f"{explanation}\n  {pair.a[:400]}\n  {pair.b[:400]}")
        if times:
            run.detail(
                f"{name}: median {statistics.median(times):.2f} s, {sum(times):.0f} s in all"
            )
        for label, verdicts in sorted(counts.items(), reverse=True):
            title = f"{name.title()}, {verdicts.total():,} {label}"
            rows.append([title, *(verdicts[verdict] for verdict in COLUMNS)])
    yield Table(["Pairs", *COLUMNS.values()], rows)


def ddl_of(tables: Row, constraints: Row) -> str:
    statements = []
    for name, columns in tables.items():
        needed = constraints.get("not_null", {}).get(name, ())
        lines = [
            f'"{column}" {type_} NOT NULL' if column in needed else f'"{column}" {type_}'
            for column, type_ in columns.items()
        ]
        if key := constraints.get("primary", {}).get(name):
            lines.append(f"PRIMARY KEY ({', '.join(key)})")
        for child, parent in constraints.get("foreign", ()):
            (table, column), (other, target) = child.split("."), parent.split(".")
            if table == name:
                lines.append(f"FOREIGN KEY ({column}) REFERENCES {other} ({target})")
        statements.append(f'CREATE TABLE "{name}" ({", ".join(lines)});')
    return "\n".join(statements)


def published_pairs(run: Run, name: str) -> Iterator[Pair]:
    schemas, constraints = run.sets.json(name, "schemas"), run.sets.json(name, "constraints")
    for row in run.sets.split(name, tune=run.tune):
        ddl = ddl_of(schemas[row["schema"]], constraints.get(row["schema"], {}))
        yield Pair(row["a"], row["b"], ddl, "equivalent" if row["equivalent"] else "different")


def mutant_pairs(run: Run) -> Iterator[Pair]:
    """Yield Spider's queries with their mutants. Every second query comes with its schema.

    The queries of `department_store` are run on its real rows, and the others on random ones.
    """
    schemas = run.sets.json("sql_corpus", "schemas")
    real = run.sets.file("sqlite", "department_store.sqlite")
    on_real = [row for row in run.sets.rows("sql_corpus", "train") if row["db"] == real.stem]
    for number, row in enumerate(run.subset([*on_real, *run.sets.rows("sql_corpus")], quick=20)):
        ddl = ddl_of(schemas[row["db"]], {})
        for mutant in differing_mutants(row["sql"], ddl, real if row in on_real else None):
            yield Pair(row["sql"], mutant, ddl if number % 2 else "", "different")


def timed_verdict(pair: Pair) -> tuple[str, str, float]:
    """Return the verdict as a key of `COLUMNS`, its explanation, and the seconds that it took."""
    began = time.perf_counter()
    result = check_equivalence(pair.a, pair.b, read_schema(pair.ddl) if pair.ddl else None, SECONDS)
    seconds = time.perf_counter() - began
    return "proved" if result.is_proved else result.verdict, str(result), seconds
