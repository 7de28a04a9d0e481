"""The memory map, the chart and the columns, as text."""

from collections.abc import Sequence
from itertools import groupby

from textual.content import Content

from ctxchat.app.compare.fates import MEANINGS, Fate, runs_of
from ctxchat.app.compare.scene import Column, Scene
from ctxchat.app.compare.track import Check, Size
from ctxchat.app.tui.prompt_text import COLOURS, token_bar
from ctxchat.app.tui.text import MUTED, one_line, plain, sentence
from ctxchat.memory.core.prompt import Prompt, label
from ctxchat.memory.language.text import shorten

CELLS: dict[Fate, tuple[str, str]] = {
    "recalled": ("▲", COLOURS["recall"]),
    "pinned": ("◆", COLOURS["pins"]),
    "verbatim": ("■", COLOURS["recent"]),
    "summarised": ("≈", COLOURS["summary"]),
    "gone": ("·", MUTED),
}
"""Each has a shape as well as a colour. A cell for several messages shows the first of these."""
BARS = " ▁▂▃▄▅▆▇█"
GOOD, BAD = "$text-success", "$text-error"
WIDEST_NAME = 26


def legend() -> Content:
    return Content("  ").join(plain(f"{CELLS[f][0]} {f}", CELLS[f][1]) for f in MEANINGS)


def name_cells(names: Sequence[str]) -> list[Content]:
    width = min(max(map(len, names)), WIDEST_NAME)
    return [one_line(name, "bold").truncate(width, ellipsis=True, pad=True) + " " for name in names]


def map_rows(
    names: Sequence[str], rows: Sequence[Sequence[Fate]], each: int = 1, gap: str = ""
) -> Content:
    """With `each` messages to a cell."""
    order, lines = list(CELLS), []
    for line, fates in zip(name_cells(names), rows, strict=True):
        cells = (min(fates[at : at + each], key=order.index) for at in range(0, len(fates), each))
        runs = (
            plain((CELLS[f][0] + gap) * len(list(run)), CELLS[f][1]) for f, run in groupby(cells)
        )
        lines.append(Content.assemble(line, *runs))
    return Content("\n").join(lines)


def whole_map(names: Sequence[str], rows: Sequence[Sequence[Fate]], width: int) -> Content:
    """A cell for every message, in as many bands as that takes."""
    band, count = max(width - name_cells(names)[0].cell_length, 10), max(map(len, rows))
    parts = [
        Content.assemble(
            (f"Messages {label(((first + 1, min(first + band, count)),))}\n", MUTED),
            map_rows(names, [row[first : first + band] for row in rows]),
        )
        for first in range(0, count, band)
    ]
    meanings = (
        Content.assemble((f"{CELLS[fate][0]} {fate:<11}", CELLS[fate][1]), meaning)
        for fate, meaning in MEANINGS.items()
    )
    return Content("\n\n").join([Content("\n").join(meanings), *parts])


def chart(
    sizes: Sequence[Size | None], turns: int, ceiling: int, width: int, height: int
) -> Content:
    """Prompt size by turn. It fills from the left, and × marks a turn that could not be sent."""
    spans = [
        sizes[turns * x // width : max(turns * (x + 1) // width, turns * x // width + 1)]
        for x in range(width)
    ]
    levels = [
        max(-(-size.tokens * height * 8 // ceiling) if size else 0 for size in span)
        for span in spans
        if span
    ]
    lines = [
        Content.assemble(
            *(
                (BARS[min(max(level - 8 * row, 0), 8)], "$primary") if level or row else ("×", BAD)
                for level in levels
            )
        )
        for row in reversed(range(height))
    ]
    return Content("\n").join(lines)


def with_names(text: str, style: str = "") -> Content:
    """What stands in backticks is a strategy's name."""
    parts = enumerate(text.split("`"))
    return Content.assemble(*(plain(t, "bold $text-primary" if n % 2 else style) for n, t in parts))


def mark(good: bool, text: str) -> Content:
    return one_line(f"{'✓' if good else '✗'} {text}", GOOD if good else BAD)


def checked(check: Check) -> list[Content]:
    given = f"in the prompt, {check.found_as}" if check.in_prompt else "not in the prompt"
    marks = [mark(check.in_prompt, given)]
    if check.in_answer is not None:
        marks.append(mark(check.in_answer, "not " * (not check.in_answer) + "in the answer"))
    return marks


def overview(column: Column, turn: int, size_chart: Content, width: int) -> Content:
    """All of a column but the exact prompt."""
    lines = [line.stylize("bold") for line in checked(column.check)] if column.check else []
    if column.answer:
        lines.append(Content.assemble(("Answer: ", "bold"), plain(column.answer.strip()), "\n"))
    if isinstance(prompt := column.prompt, Prompt):
        size = column.sizes[-1] if turn and len(column.sizes) == turn else None
        anew = f" · {size.anew:,} anew" if size else ""
        lines.append(
            Content.assemble((f"{prompt.tokens:,}", "bold"), f" of {prompt.budget:,} tokens{anew}")
        )
    else:
        lines.append(plain(f"Nothing would be sent. {sentence(str(prompt))}.", BAD))
    lines += (size_chart, plain("prompt size by turn", MUTED))
    if column.facts:
        lines.append(Content.assemble("\n", ("Facts in this prompt", "bold")))
        lines += (
            mark(kept, fact).truncate(width, ellipsis=True) for fact, kept in column.facts.items()
        )
    if column.fates:
        lines.append(Content.assemble("\n", ("Earlier messages", "bold")))
    for fate in MEANINGS:
        if runs := runs_of(fate, column.fates):
            name = plain(f"{CELLS[fate][0]} {fate} ", CELLS[fate][1])
            lines.append(name + shorten(label(runs), 3 * width))
    if isinstance(prompt, Prompt):
        lines += (plain(f"Left out: {item}", MUTED) for item in prompt.left_out)
        lines += (Content(), token_bar(prompt, width))
    return Content("\n").join(lines)


def probe_rows(scene: Scene, names: Sequence[str], width: int) -> list[Content]:
    """Each probe, and under it a line for each contender."""
    rows = []
    for probe, checks in scene.probes or ():
        origin = {"suggested": "  from a pin", "written": "  yours"}.get(probe.kind, "")
        head = Content.assemble(
            one_line(probe.message, "bold"),
            "  needs ",
            one_line(probe.fact, COLOURS["pins"]),
            (origin, MUTED),
        )
        lines = [
            Content.assemble(
                "  ",
                name,
                *(cell.truncate(29, pad=True) for cell in checked(check)),
                one_line(check.answer or "", MUTED),
            ).truncate(width, ellipsis=True)
            for name, check in zip(name_cells(names), checks, strict=True)
        ]
        rows.append(Content("\n").join([head, *lines]))
    return rows
