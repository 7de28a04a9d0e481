"""A report as one web page, which needs no other file and runs no script."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import jinja2
from markupsafe import Markup

from ctxchat.app.compare.fates import MEANINGS
from ctxchat.app.compare.report import Report
from ctxchat.app.compare.track import PromptSize
from ctxchat.app.compare.verdict import money, notes, verdict
from ctxchat.memory.language.text import printable, shorten

BAND = 140
"""The most messages in one row of the memory map."""


def as_page(report: Report) -> str:
    secrets = report.recording.secrets(
        (probe.message, check.answer or "")
        for result in report.results
        for probe, check in zip(report.probes, result.checks, strict=True)
    )
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "masked": lambda text: printable(secrets.mask(text)),
        "with_code": _backticks_as_code,
        "shorten": shorten,
        "number": "{:,}".format,
        "money": money,
        "outline": _bar_chart_path,
        "runs": _runs,
    }
    mapped = report.mapped.messages_before
    bands = math.ceil(mapped / BAND)
    return environment.get_template("page.html.jinja").render(
        report=report,
        results=report.results,
        recording=report.recording,
        verdict=verdict(report),
        notes=notes(report),
        meanings=MEANINGS,
        band=math.ceil(mapped / bands) if mapped else 1,
    )


def _backticks_as_code(text: str) -> Markup:
    code = Markup("<code>{}</code>").format
    return Markup().join(code(part) if n % 2 else part for n, part in enumerate(text.split("`")))


def _bar_chart_path(sizes: Sequence[PromptSize | None], field: str, ceiling: int) -> str:
    """Return the SVG path of a bar chart, one unit wide for each turn and `ceiling` high."""
    heights = (getattr(size, field) if size else 0 for size in sizes)
    return (
        f"M0 {ceiling}" + "".join(f"V{ceiling - height}h1" for height in heights) + f"V{ceiling}z"
    )


def _runs(values: Sequence[object]) -> Iterator[tuple[object, int, int]]:
    """Yield each stretch of equal values, as (value, start, length)."""
    start = 0
    for value, run in groupby(values):
        length = len(list(run))
        yield value, start, length
        start += length
