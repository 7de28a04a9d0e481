"""Token counts from characters, for where there is no tokenizer."""

import math
from collections.abc import Sequence

from ctxchat.memory.protocols import Rendered, Turn
from ctxchat.memory.settings import MAX_TOKENS

ASCII_COEFFICIENT, OTHER_COEFFICIENT = 0.25, 0.75
"""Tokens a character."""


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
