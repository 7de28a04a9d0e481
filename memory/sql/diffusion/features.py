"""Turns a damaged query and its context into the network's input.

The network has never seen a chat's tables. So it knows a rare token only by its shape and by where
else the token occurs, and it writes such a token by pointing at it.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from ctxchat.memory.language.terms import keywords
from ctxchat.memory.sql.tokens import normalised, tokens

PAD, MASK, START, NAME, NUMBER, TEXT = SPECIAL = tuple(
    f"<{name}>" for name in ("pad", "mask", "start", "name", "number", "text")
)
MAX_NEIGHBOURS, LONGEST_NEIGHBOUR, LONGEST_QUESTION = 3, 80, 40
QUERY, QUESTION, LITERALS, NEIGHBOUR = range(4)
PARTS = NEIGHBOUR + MAX_NEIGHBOURS
MENTIONS = 4

_LITERAL = re.compile(
    r"""(?<!\w)['"“‘「]([^'"”’」]{1,200})['"”’」]|(?<=\w )([A-Z][\w.-]*\w(?: [A-Z]\w*)*|[A-Z]\b)"""
)


@dataclass(frozen=True)
class Context:
    question: str
    neighbours: Sequence[str]
    """Intact queries from near the damaged one, the most relevant first."""

    @cached_property
    def parts(self) -> list[list[str]]:
        """Return the question's words, the string values in it, and each neighbour's tokens."""
        words = re.findall(r"\d+\.\d+|\w+", self.question)[:LONGEST_QUESTION]
        literals = [f"'{a or b}'" for a, b in _LITERAL.findall(self.question)][:LONGEST_QUESTION]
        neighbours = self.neighbours[:MAX_NEIGHBOURS]
        return [words, literals, *(tokens(text)[:LONGEST_NEIGHBOUR] for text in neighbours)]


class Batch(NamedTuple):
    """Each tensor has a row per example and a column per token. The query's tokens come first."""

    words: Tensor
    endings: Tensor
    """The vocabulary id of the last word of a name, such as `id` in `singer_id`."""
    parts: Tensor
    mentions: Tensor
    """How much of the token the question has, from 0 to 3."""
    identities: Tensor
    """The token's index among its example's choices, so equal tokens have equal numbers."""
    stems: Tensor
    """Tokens that begin with the same word, as `singers` and `singer_id` do, share a number."""


class Vocabulary:
    def __init__(self, words: Sequence[str]) -> None:
        """`words` starts with `SPECIAL`, and has each word in its most common spelling."""
        self.words = words
        self._ids = {normalised(word): number for number, word in enumerate(words)}

    def choices(self, query: Sequence[str], context: Context) -> dict[str, int]:
        """Number the tokens that can fill a mask: the vocabulary, then the example's others."""
        ids = dict(self._ids)
        for part in (*context.parts, query):
            for token in part:
                ids.setdefault(normalised(token), len(ids))
        return ids

    def batch(self, examples: Sequence[tuple[Sequence[str], Context, dict[str, int]]]) -> Batch:
        rows = [torch.tensor(self._row(*example)) for example in examples]
        return Batch(*torch.nn.utils.rnn.pad_sequence(rows, batch_first=True).unbind(-1))

    def _row(
        self, query: Sequence[str], context: Context, choices: dict[str, int]
    ) -> list[tuple[int, ...]]:
        """Return the features of each token, in the order of the fields of `Batch`."""
        question_words, row = set(_stemmed_words(context.question)), list[tuple[int, ...]]()
        stems = {"": 0}
        for part, part_tokens in enumerate([query, *context.parts]):
            for token in (START, *part_tokens):
                key, words = normalised(token), () if token in SPECIAL else _stemmed_words(token)
                row.append(
                    (
                        self._ids.get(key) or self._ids[placeholder_for(token)],
                        self._ids.get(words[-1], 0) if words else 0,
                        part,
                        0 if part == QUESTION else _mention_level(words, question_words),
                        choices[key],
                        stems.setdefault(words[0] if words else "", len(stems)),
                    )
                )
        return row


def placeholder_for(token: str) -> str:
    """Return the placeholder for a token that is not in the vocabulary."""
    if token[0] in "'\"":
        return TEXT
    return NUMBER if token[0].isdigit() else NAME


def _mention_level(words: Sequence[str], question_words: set[str]) -> int:
    """Return 0 if the question has none of the words, 1 for under half, 2 for more, 3 for all."""
    shared = sum(word in question_words for word in words)
    if not shared:
        return 0
    if shared == len(words):
        return 3
    return 2 if 2 * shared >= len(words) else 1


@lru_cache(maxsize=50_000)
def _stemmed_words(text: str) -> tuple[str, ...]:
    return tuple(keywords(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)))
