"""Tokenizers for where there is no model of ours: by characters, or by a caller's function."""

import math
from collections.abc import Callable, Sequence

from ctxchat.memory.core.digest import digest
from ctxchat.memory.core.protocols import Rendered, Turn
from ctxchat.memory.core.settings import MAX_TOKENS

ASCII_COEFFICIENT, OTHER_COEFFICIENT = 0.25, 0.75
"""Tokens a character."""
_SAMPLES = ("Unremarkable words. ", "31,415.9 ", "预算是三千元", "\n    f(x) == {}", "🙂é")


def estimated_tokens(text: str) -> int:
    ascii_ = len(text.encode("ascii", errors="ignore"))
    return math.ceil(ascii_ * ASCII_COEFFICIENT + (len(text) - ascii_) * OTHER_COEFFICIENT)


class EstimatingTokenizer:
    """Its prompts are plain text. Their ids stand for no vocabulary, and only give a length."""

    id = counts_by = "characters"
    context = 2 * MAX_TOKENS
    turn_tokens = 4
    has_system_role = True

    def count(self, text: str) -> int:
        return estimated_tokens(text)

    def render(self, turns: Sequence[Turn]) -> Rendered:
        text, starts = "", []
        for role, content in turns:
            starts.append(len(text := f"{text}{role}: "))
            text += f"{content}\n\n"
        return Rendered(text, [0] * self.count(text), starts)


class CountingTokenizer(EstimatingTokenizer):
    counts_by = "tokenizer"
    turn_tokens = 8

    def __init__(self, count: Callable[[str], int]) -> None:
        self._count = count
        # A function has no lasting name, so it is known by how it counts.
        self.id = digest([count(sample * 20) for sample in _SAMPLES])

    def count(self, text: str) -> int:
        return self._count(text)

    def render(self, turns: Sequence[Turn]) -> Rendered:
        tokens = sum(self.count(turn.content) + self.turn_tokens for turn in turns)
        return super().render(turns)._replace(ids=[0] * tokens)
