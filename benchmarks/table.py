"""The tables that benchmarks return, the usual forms of their cells, and their Markdown."""

import re
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


def count_of(outcomes: Sequence[bool]) -> str:
    """Return, for example, "51 of 71"."""
    return f"{sum(outcomes):,} of {len(outcomes):,}"


def share_of(outcomes: Sequence[bool], digits: int = 3) -> str:
    """Return, for example, "0.718 (51 of 71)", or nothing if there are no outcomes."""
    return f"{statistics.mean(outcomes):.{digits}f} ({count_of(outcomes)})" if outcomes else ""


def median_and_tail(milliseconds: Sequence[float], percentile: int = 95, digits: int = 0) -> str:
    """Return the median and a high percentile, as in "25 ms, 36 ms"."""
    if len(milliseconds) < 2:
        return "too few"
    tail = statistics.quantiles(milliseconds, n=100)[percentile - 1]
    return f"{statistics.median(milliseconds):.{digits}f} ms, {tail:.{digits}f} ms"


def markdown(table: Table) -> str:
    def line(cells: Sequence[object]) -> str:
        texts = (f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in cells)
        return "|" + "".join(f" {text} |" if text else " |" for text in texts)

    rule = "|" + "---|" * len(table.header)
    return "\n".join([line(table.header), rule, *map(line, table.rows)])


def replace_tables(page: Path, name: str, tables: str) -> None:
    """Put the tables in place of whatever is between the benchmark's markers on the page."""
    start, end, text = f"<!-- {name} -->", f"<!-- /{name} -->", page.read_text("utf-8")
    old = re.search(f"{re.escape(start)}.*?{re.escape(end)}", text, re.S)
    if not old:
        raise SystemExit(f"{page} has no place for these tables. Add the lines {start} and {end}.")
    page.write_text(text.replace(old[0], f"{start}\n\n{tables}\n\n{end}"), "utf-8")
