"""Measures the verdicts of `ctxchat sql equiv`, and how many watermarks they verify.

    python benchmarks/equivalence.py DATA [calcite] [spark] [literature] [mutants] [watermarks]
    python benchmarks/equivalence.py DATA calcite --every 5 --show     a subset, for tuning

Each verdict is kept in `--cache`, so a run resumes. Delete that after changing the code.
"""

import argparse
import json
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mutants import differing_mutants
from pin_scores import Row, rows_of

from ctxchat.memory.core.digest import digest
from ctxchat.memory.sql.equivalence.schema import read_schema
from ctxchat.memory.sql.equivalence.verdict import SECONDS, judge
from ctxchat.memory.sql.watermark import has_mark, marked

SETS = ["calcite", "spark", "literature", "mutants", "watermarks"]


class Pair(NamedTuple):
    a: str
    b: str
    ddl: str
    """Empty if the schema is to be guessed."""
    label: str


def ddl_of(tables: Row, constraints: Row) -> str:
    statements = []
    for name, columns in tables.items():
        needed = constraints.get("not_null", {}).get(name, ())
        lines = [f'"{c}" {type_}' + " NOT NULL" * (c in needed) for c, type_ in columns.items()]
        if key := constraints.get("primary", {}).get(name):
            lines.append(f"PRIMARY KEY ({', '.join(key)})")
        for child, parent in constraints.get("foreign", ()):
            (table, column), (other, target) = child.split("."), parent.split(".")
            if table == name:
                lines.append(f"FOREIGN KEY ({column}) REFERENCES {other} ({target})")
        statements.append(f'CREATE TABLE "{name}" ({", ".join(lines)});')
    return "\n".join(statements)


def published(folder: Path) -> Iterator[Pair]:
    schemas, constraints = (
        json.loads((folder / f"{name}.json").read_text()) for name in ("schemas", "constraints")
    )
    for row in rows_of(folder / "dev.jsonl"):
        ddl = ddl_of(schemas[row["schema"]], constraints.get(row["schema"], {}))
        yield Pair(row["a"], row["b"], ddl, "equivalent" if row["equivalent"] else "different")


def mutated(data: Path, every: int) -> Iterator[Pair]:
    """Those of `department_store` run on its real rows, and the others on random ones."""
    schemas = json.loads((data / "sql_corpus" / "schemas.json").read_text())
    real = data / "sqlite" / "department_store.sqlite"
    rows = [r for r in rows_of(data / "sql_corpus" / "train.jsonl") if r["db"] == real.stem]
    for number, row in enumerate([*rows, *rows_of(data / "sql_corpus" / "dev.jsonl")][::every]):
        ddl = ddl_of(schemas[row["db"]], {})
        for mutant in differing_mutants(row["sql"], ddl, real if row in rows else None):
            yield Pair(row["sql"], mutant, ddl * (number % 2), "different")


def verdict_of(pair: Pair, seconds: float, cache: Path) -> Row:
    kept = cache / f"{digest(pair, seconds)}.json"
    if not kept.exists():
        began = time.perf_counter()
        found = judge(pair.a, pair.b, read_schema(pair.ddl) if pair.ddl else None, seconds)
        name = "proved" if found.is_proved else found.verdict.replace("equivalent", "bounded")
        took = time.perf_counter() - began
        kept.write_text(json.dumps({"name": name, "text": str(found), "seconds": took}))
    return json.loads(kept.read_text())


def watermarks(data: Path, every: int, show: bool) -> None:
    for name in ("sql_corpus", "sparc", "cosql", "chase"):
        rows = rows_of(data / name / "dev.jsonl")
        queries = [m["sql"] for r in rows for m in r.get("messages", [r]) if "sql" in m][::every]
        copies = [marked(query, "key") for query in queries]
        found = sum(has_mark(copy, "key") for copy in copies if copy)
        forged = sum(has_mark(copy, "another key") for copy in copies if copy)
        verified = sum(map(bool, copies))
        print(
            f"watermarks, {name}: {verified / len(queries):.3f} of {len(queries)} verified; "
            f"{found} of {verified} detected, {forged} under another key",
            flush=True,
        )
        for query, copy in zip(queries, copies, strict=True):
            if show and not copy:
                print(f"  {query}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", default=SETS)
    parser.add_argument("--every", type=int, default=1, help="take one query in so many")
    parser.add_argument("--seconds", type=float, default=SECONDS)
    parser.add_argument("--show", action="store_true", help="list the pairs that were missed")
    parser.add_argument("--cache", type=Path, default=Path("build/equivalence"))
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    for name in options.names:
        if name == "watermarks":
            watermarks(options.data, options.every, options.show)
            continue
        if name == "mutants":
            pairs = list(mutated(options.data, options.every))
        else:
            pairs = list(published(options.data / f"pairs_{name}"))[:: options.every]
        counts, times = {pair.label: Counter[str]() for pair in pairs}, []
        for pair in pairs:
            found = verdict_of(pair, options.seconds, options.cache)
            counts[pair.label][found["name"]] += 1
            times.append(found["seconds"])
            if options.show and not found["text"].startswith(pair.label):
                print(f"{found['text']}\n  {pair.a[:400]}\n  {pair.b[:400]}", flush=True)
        for label, found in counts.items():
            print(f"{name}, {found.total()} {label}: {dict(found.most_common())}")
        print(f"{name}: median {statistics.median(times):.2f} s, in all {sum(times):.0f} s")


if __name__ == "__main__":
    main()
