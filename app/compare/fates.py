"""The memory map: what a prompt makes of each message."""

from collections.abc import Sequence
from typing import Literal

from ctxchat.memory.core.messages import Message
from ctxchat.memory.core.prompt import PlacedBlock, Prompt, Runs, positions, runs_at

Fate = Literal["verbatim", "recalled", "pinned", "summarised", "gone"]

MEANINGS: dict[Fate, str] = {
    "verbatim": "sent word for word, though a very long one may be cut",
    "recalled": "brought back because the question points to it",
    "pinned": "a fact from it is pinned",
    "summarised": "a summary stands for it, and may have none of its words",
    "gone": "the model is told nothing of it",
}
"""A message that has several fates is shown with the first."""


def fates_of(prompt: Prompt | None, history: Sequence[Message]) -> list[Fate]:
    """Return the fate of each message before the new one. Without a prompt, all are gone."""
    if not prompt:
        return ["gone"] * len(history)
    # A message without text of its own, such as a leading system message, has nothing to lose.
    fates: list[Fate] = ["gone" if message.text else "verbatim" for message in history]
    order = list(MEANINGS)
    for block in prompt.blocks:
        if block.kind == "message":
            continue
        fate = fate_in(block, prompt, history)
        for position in positions(block.messages):
            fates[position - 1] = min(fates[position - 1], fate, key=order.index)
    return fates


def fate_in(block: PlacedBlock, prompt: Prompt, history: Sequence[Message]) -> Fate:
    """Return the fate of the messages that a block stands for.

    A block of an unknown kind is judged by its content, so a new strategy needs no entry here.
    """
    if block.kind in ("system", "recent", "message"):
        return "verbatim"
    if block.pins:
        return "pinned"
    text = prompt.text[block.start : block.end]
    is_whole = all(history[position - 1].text in text for position in positions(block.messages))
    if block.kind == "recall" or (is_whole and block.kind != "summary"):
        return "recalled"
    return "summarised"


def runs_of(fate: Fate, fates: Sequence[Fate]) -> Runs:
    return runs_at(position for position, other in enumerate(fates, start=1) if other == fate)
