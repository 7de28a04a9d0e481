"""Counts the queries that take a watermark, and the watermarks that are found again."""

from collections.abc import Iterator
from functools import partial

from benchmarks.run import Run
from benchmarks.sql.dialogues import SETS
from benchmarks.table import Table, count_of
from ctxchat.memory.sql.watermark import has_mark, watermarked


def measure(run: Run) -> Iterator[Table]:
    """How many queries get a watermark that is verified equivalent, and then detected."""
    titles, rows = {"sql_corpus": "Spider", **SETS}, []
    for name in run.chosen(titles):
        holders = [m for row in run.sets.rows(name) for m in row.get("messages", [row])]
        queries = run.subset([holder["sql"] for holder in holders if "sql" in holder], quick=20)
        copies = [run.saved(query, partial(watermarked, query, "key")) for query in queries]
        for query, copy in zip(queries, copies, strict=True):
            if not copy:
                run.detail(f"no watermark: {query}")
        detected = [sum(has_mark(c, key) for c in copies if c) for key in ("key", "another key")]
        rows.append([titles[name], count_of([bool(copy) for copy in copies]), *detected])
    yield Table(["Queries", "Verified equivalent", "Detected with the key", "With another"], rows)
