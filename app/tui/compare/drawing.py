"""The memory map, the chart and the columns, as text."""

import math
from collections.abc import Sequence
from itertools import groupby

from textual.content import Content

from ctxchat.app.compare.fates import MEANINGS, Fate, runs_of
from ctxchat.app.compare.scene import Column, Scene
from ctxchat.app.compare.track import Check, PromptSize
from ctxchat.app.tui.prompt_text import COLOURS, token_bar
from ctxchat.app.tui.text import MUTED, one_line, plain, sentence
from ctxchat.memory.core.prompt import Prompt, runs_label
from ctxchat.memory.language.text import shorten

CELLS: dict[Fate, tuple[str, str]] = {
    "recalled": ("▲", COLOURS["recall"]),
    "pinned": ("◆", COLOURS["pins"]),
    "verbatim": ("■", COLOURS["recent"]),
    "summarised": ("≈", COLOURS["summary"]),
    "gone": ("·", MUTED),
}
"""The symbol and colour of each fate. A cell of several messages shows the one listed first."""
BARS = " ▁▂▃▄▅▆▇█"
GOOD, BAD = "$text-success", "$text-error"
WIDEST_NAME = 26


def legend() -> Content:
    return Content("  ").join(
        plain(f"{CELLS[fate][0]} {fate}", CELLS[fate][1]) for fate in MEANINGS
    )


def name_cells(names: Sequence[str]) -> list[Content]:
    width = min(max(map(len, names)), WIDEST_NAME)
    return [one_line(name, "bold").truncate(width, ellipsis=True, pad=True) + " " for name in names]


def map_rows(
    names: Sequence[str], rows: Sequence[Sequence[Fate]], per_cell: int = 1, gap: str = ""
) -> Content:
    """Draw a line for each strategy, with a cell for every `per_cell` messages."""
    precedence = list(CELLS)
    lines = []
    for line, fates in zip(name_cells(names), rows, strict=True):
        starts = range(0, len(fates), per_cell)
        cells = (min(fates[start : start + per_cell], key=precedence.index) for start in starts)
        for fate, run in groupby(cells):
            symbol, colour = CELLS[fate]
            line += plain((symbol + gap) * len(list(run)), colour)
        lines.append(line)
    return Content("\n").join(lines)


def whole_map(names: Sequence[str], rows: Sequence[Sequence[Fate]], width: int) -> Content:
    """Draw a cell for every message, wrapped into as many bands as that takes."""
    band = max(width - name_cells(names)[0].cell_length, 10)
    count = max(map(len, rows))
    parts = [
        Content.assemble(
            (f"Messages {runs_label(((first + 1, min(first + band, count)),))}\n", MUTED),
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
    sizes: Sequence[PromptSize | None], turns: int, ceiling: int, width: int, height: int
) -> Content:
    """Draw the prompt's size by turn as bars. A × marks a turn that could not be sent."""
    eighths = []  # The height of each bar, in eighths of a row.
    for x in range(width):
        first = turns * x // width
        # A bar shows the largest of its turns. Turns that are not measured yet get no bar.
        if span := sizes[first : max(turns * (x + 1) // width, first + 1)]:
            tokens = max(size.tokens if size else 0 for size in span)
            eighths.append(math.ceil(tokens * height * 8 / ceiling))
    rows = reversed(range(height))
    return Content("\n").join(
        Content.assemble(*(_bar_cell(bar, row) for bar in eighths)) for row in rows
    )


def _bar_cell(eighths: int, row: int) -> tuple[str, str]:
    """Return the character and the colour of a bar in one row, where row 0 is the lowest."""
    if eighths == 0 and row == 0:
        return "×", BAD
    return BARS[min(max(eighths - 8 * row, 0), 8)], "$primary"


def with_names(text: str, style: str = "") -> Content:
    """Highlight the strategies' names, which stand in backticks in the text."""
    parts = enumerate(text.split("`"))
    return Content.assemble(
        *(plain(part, "bold $text-primary" if index % 2 else style) for index, part in parts)
    )


def mark(good: bool, text: str) -> Content:
    return one_line(f"{'✓' if good else '✗'} {text}", GOOD if good else BAD)


def check_marks(check: Check) -> list[Content]:
    given = f"in the prompt, {check.found_as}" if check.in_prompt else "not in the prompt"
    marks = [mark(check.in_prompt, given)]
    if check.in_answer is not None:
        answered = "in the answer" if check.in_answer else "not in the answer"
        marks.append(mark(check.in_answer, answered))
    return marks


def overview(column: Column, turn: int, size_chart: Content, width: int) -> Content:
    """Draw the part of a column that stands above the exact prompt."""
    lines = [line.stylize("bold") for line in check_marks(column.check)] if column.check else []
    if column.answer:
        lines.append(Content.assemble(("Answer: ", "bold"), plain(column.answer.strip()), "\n"))
    if isinstance(prompt := column.prompt, Prompt):
        size = column.sizes[-1] if turn and len(column.sizes) == turn else None
        anew = f" · {size.evaluated:,} anew" if size else ""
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
            lines.append(name + shorten(runs_label(runs), 3 * width))
    if isinstance(prompt, Prompt):
        lines += (plain(f"Left out: {item}", MUTED) for item in prompt.left_out)
        lines += (Content(), token_bar(prompt, width))
    return Content("\n").join(lines)


def probe_rows(scene: Scene, names: Sequence[str], width: int) -> list[Content]:
    """Return a row for each probe, which has a line with each contender's result."""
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
                *(cell.truncate(29, pad=True) for cell in check_marks(check)),
                one_line(check.answer or "", MUTED),
            ).truncate(width, ellipsis=True)
            for name, check in zip(name_cells(names), checks, strict=True)
        ]
        rows.append(Content("\n").join([head, *lines]))
    return rows
