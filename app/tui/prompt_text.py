"""A prompt drawn as coloured text, as a bar, and as a difference."""

import difflib
from collections import Counter

from textual.content import Content

from ctxchat.app.tui.text import MUTED, plain
from ctxchat.memory.core.prompt import Prompt, label, shared_length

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
    """With `reasons`, a line that is no part of the prompt says why each block was recalled."""
    parts, at, is_beside = [], 0, False
    for block in prompt.blocks:
        parts.append(plain(prompt.text[at : block.start], MUTED))
        is_beside = is_beside or block.kind == "recent"
        if reasons and (block.kind in RECALLED or (block.kind in ("pins", "latest") and is_beside)):
            where = f"{label(block.messages)} " * (
                block.kind in RECALLED and len(block.messages) == 1
            )
            parts.append(plain(f"▌{where}{block.why}\n", "italic $text-secondary"))
        parts.append(plain(prompt.text[block.start : block.end], COLOURS.get(block.kind, "")))
        at = block.end
    return Content.assemble(*parts, plain(prompt.text[at:], MUTED))


def token_bar(prompt: Prompt, width: int) -> Content:
    """The budget as a bar, and a legend."""
    sizes: Counter[str] = Counter()
    for block in prompt.blocks:
        sizes[block.kind] += block.tokens
    sizes["template"] = prompt.tokens - sizes.total()
    bar, legend = Content(), []
    for kind, tokens in (+sizes).items():
        colour = COLOURS.get(kind, MUTED)
        bar += plain("▇" * max(round(width * tokens / prompt.budget), 1), colour)
        legend.append(plain(f"{kind} {tokens:,}", colour))
    bar += plain("▇" * width, EMPTY)
    lines = [bar[:width], legend[0]]
    for item in legend[1:]:  # Left to itself, a line would break between a name and its number.
        fits = lines[-1].cell_length + 2 + item.cell_length <= width
        lines[-1:] = [lines[-1] + "  " + item] if fits else [lines[-1], item]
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
    for line in list(diff)[2:]:
        style = {"+": "$text-success", "-": "$text-error"}.get(line[0], MUTED)
        lines.append(plain("⋯" if line[0] == "@" else f"{line[0]} {line[1:]}", style))
    return Content("\n").join(lines)
