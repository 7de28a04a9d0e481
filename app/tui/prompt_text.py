"""A prompt drawn as coloured text, as a bar, and as a difference."""

import difflib
from collections import Counter

from textual.content import Content

from ctxchat.app.tui.text import MUTED, plain
from ctxchat.memory.core.prompt import Prompt, runs_label, shared_length

COLOURS = {
    "system": "$text-secondary",
    "schema": "$text-secondary",
    "anchors": "$text-accent",
    "pins": "$text-warning",
    "summary": "$text-accent",
    "recall": "$text-error",
    "actions": "$text-warning",
    "loose": "$text-warning",
    "latest": "$text-warning",
    "date": "$text-secondary",
    "stage": "$text-secondary",
    "working": "$text-success",
    "task": "$text-error",
    "archive": "$text-accent",
    "recent": "$text-primary",
    "message": "$text-success",
}
RECALLED = ("recall", "actions", "loose", "working", "task", "archive")
EMPTY = "$border-blurred"


def coloured(prompt: Prompt, *, reasons: bool) -> Content:
    """Colour each block by its kind, and underline what was spliced.

    With `reasons`, add a line that says why a block was recalled.
    """

    def part(start: int, end: int, style: str) -> Content:
        content = plain(prompt.text[start:end], style)
        for first, last in prompt.spliced:
            if first < end and start < last:
                content = content.stylize("underline", max(first - start, 0), last - start)
        return content

    parts = []
    drawn_to = 0
    is_past_recent = False
    for block in prompt.blocks:
        parts.append(part(drawn_to, block.start, MUTED))
        is_past_recent = is_past_recent or block.kind == "recent"
        is_recalled = block.kind in RECALLED
        # Pins that come after the recent messages were chosen for the new message.
        if reasons and (is_recalled or (block.kind in ("pins", "latest") and is_past_recent)):
            source = (
                f"{runs_label(block.messages)} " if is_recalled and len(block.messages) == 1 else ""
            )
            parts.append(plain(f"▌{source}{block.why}\n", "italic $text-secondary"))
        parts.append(part(block.start, block.end, COLOURS.get(block.kind, "")))
        drawn_to = block.end
    return Content.assemble(*parts, plain(prompt.text[drawn_to:], MUTED))


def token_bar(prompt: Prompt, width: int) -> Content:
    """Draw each kind of block's share of the budget as a bar, with a legend under it."""
    sizes: Counter[str] = Counter()
    for block in prompt.blocks:
        sizes[block.kind] += block.tokens
    sizes["template"] = prompt.tokens - sizes.total()
    bar, legend = Content(), []
    for kind, tokens in sizes.items():
        if tokens <= 0:
            continue
        colour = COLOURS.get(kind, MUTED)
        bar += plain("▇" * max(round(width * tokens / prompt.budget), 1), colour)
        legend.append(plain(f"{kind} {tokens:,}", colour))
    bar += plain("▇" * width, EMPTY)
    lines = [bar[:width], legend[0]]
    for item in legend[1:]:  # Left to itself, a line would break between a name and its number.
        if lines[-1].cell_length + 2 + item.cell_length <= width:
            lines[-1] = lines[-1] + "  " + item
        else:
            lines.append(item)
    return Content("\n").join(lines)


def gauge(name: str, value: int, threshold: int, width: int) -> Content:
    figures = f" {value:,}/{threshold:,}"
    cells = max(width - len(name) - len(figures) - 1, 3)
    filled = min(cells * value // threshold, cells)
    colour = "$warning" if value >= threshold * 0.8 else "$primary"
    return Content.assemble(
        (f"{name} ", MUTED), ("━" * filled, colour), ("━" * (cells - filled), EMPTY), figures
    )


def difference(before: Prompt | None, after: Prompt) -> Content:
    if not before:
        return plain("There is no earlier prompt to compare with.", MUTED)
    shared = shared_length(before.ids, after.ids)
    lines = [plain(f"The first {shared:,} of {after.tokens:,} tokens are unchanged.", "bold")]
    diff = difflib.unified_diff(before.text.split("\n"), after.text.split("\n"), n=1, lineterm="")
    for line in list(diff)[2:]:  # The first two lines would name the files.
        style = {"+": "$text-success", "-": "$text-error"}.get(line[0], MUTED)
        lines.append(plain("⋯" if line[0] == "@" else f"{line[0]} {line[1:]}", style))
    return Content("\n").join(lines)
