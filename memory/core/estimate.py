"""Tokenizers for use without a local model, which count by characters or by a caller's function."""

import math
from collections.abc import Callable, Sequence

from ctxchat.memory.core.hashing import stable_hash
from ctxchat.memory.core.protocols import Rendered, Turn
from ctxchat.memory.core.settings import MAX_TOKENS

TOKENS_PER_ASCII_CHARACTER = 0.25
TOKENS_PER_OTHER_CHARACTER = 0.75
_SAMPLES = ("Unremarkable words. ", "31,415.9 ", "预算是三千元", "\n    f(x) == {}", "🙂é")


def estimated_tokens(text: str) -> int:
    in_ascii = len(text.encode("ascii", errors="ignore"))
    others = len(text) - in_ascii
    return math.ceil(in_ascii * TOKENS_PER_ASCII_CHARACTER + others * TOKENS_PER_OTHER_CHARACTER)


class EstimatingTokenizer:
    """Renders prompts as plain text. The token ids are all 0, and only their number has meaning."""

    id = counts_by = "characters"
    context = 2 * MAX_TOKENS
    turn_tokens = 4
    has_system_role = True

    def count(self, text: str) -> int:
        return estimated_tokens(text)

    def render(self, turns: Sequence[Turn]) -> Rendered:
        text, starts = "", []
        for role, content in turns:
            text += f"{role}: "
            starts.append(len(text))
            text += f"{content}\n\n"
        return Rendered(text, [0] * self.count(text), starts)


class CountingTokenizer(EstimatingTokenizer):
    counts_by = "tokenizer"
    turn_tokens = 8

    def __init__(self, count: Callable[[str], int]) -> None:
        self._count = count
        # A function has no name that lasts between runs, so its counts of samples identify it.
        self.id = stable_hash([count(sample * 20) for sample in _SAMPLES])

    def count(self, text: str) -> int:
        return self._count(text)

    def render(self, turns: Sequence[Turn]) -> Rendered:
        tokens = sum(self.count(turn.content) + self.turn_tokens for turn in turns)
        return super().render(turns)._replace(ids=[0] * tokens)
