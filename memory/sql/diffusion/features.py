"""A damaged query and its surroundings, as the network reads them.

A chat's tables are ones that the network has never seen. So it gets a rare token only by its
shape and by where else it stands, and writes one by pointing at it.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from ctxchat.memory.language.terms import keywords
from ctxchat.memory.sql.tokens import folded, tokens

PAD, MASK, START, NAME, NUMBER, TEXT = SPECIAL = tuple(
    f"<{name}>" for name in ("pad", "mask", "start", "name", "number", "text")
)
MOST_NEIGHBOURS, LONGEST_NEIGHBOUR, LONGEST_QUESTION = 3, 80, 40
QUERY, QUESTION, LITERALS, NEIGHBOUR = range(4)
PARTS = NEIGHBOUR + MOST_NEIGHBOURS
MENTIONS = 4

_LITERAL = re.compile(
    r"""(?<!\w)['"“‘「]([^'"”’」]{1,200})['"”’」]|(?<=\w )([A-Z][\w.-]*\w(?: [A-Z]\w*)*|[A-Z]\b)"""
)


@dataclass(frozen=True)
class Context:
    question: str
    neighbours: Sequence[str]
    """The nearest first."""

    @cached_property
    def parts(self) -> list[list[str]]:
        """The question's words, the strings that it may mean, and each neighbour's tokens."""
        words = re.findall(r"\d+\.\d+|\w+", self.question)[:LONGEST_QUESTION]
        literals = [f"'{a or b}'" for a, b in _LITERAL.findall(self.question)][:LONGEST_QUESTION]
        neighbours = self.neighbours[:MOST_NEIGHBOURS]
        return [words, literals, *(tokens(text)[:LONGEST_NEIGHBOUR] for text in neighbours)]


class Batch(NamedTuple):
    """A row for each example, and a column for each token. The query comes first."""

    words: Tensor
    endings: Tensor
    """The last word of a name such as `singer_id`."""
    parts: Tensor
    mentions: Tensor
    """How much of the token the question has."""
    identities: Tensor
    """Equal for equal tokens. It is also the token's place among its example's choices."""
    stems: Tensor
    """Equal for tokens that begin with the same word, as `singers` and `singer_id` do."""


class Vocabulary:
    def __init__(self, words: Sequence[str]) -> None:
        """`words` start with `SPECIAL`, and are spelled as they most often are."""
        self.words = words
        self._numbers = {folded(word): number for number, word in enumerate(words)}

    def choices(self, query: Sequence[str], context: Context) -> dict[str, int]:
        """What a mask can become: the vocabulary, and then each other token in sight."""
        found = dict(self._numbers)
        for part in (*context.parts, query):
            for token in part:
                found.setdefault(folded(token), len(found))
        return found

    def batch(self, examples: Sequence[tuple[Sequence[str], Context, dict[str, int]]]) -> Batch:
        rows = [torch.tensor(self._row(*example)) for example in examples]
        return Batch(*torch.nn.utils.rnn.pad_sequence(rows, batch_first=True).unbind(-1))

    def _row(
        self, query: Sequence[str], context: Context, choices: dict[str, int]
    ) -> list[tuple[int, ...]]:
        asked, row = set(_pieces(context.question)), list[tuple[int, ...]]()
        stems = {"": 0}
        for part, found in enumerate([query, *context.parts]):
            for token in (START, *found):
                key, pieces = folded(token), () if token in SPECIAL else _pieces(token)
                shared = sum(piece in asked for piece in pieces) if part != QUESTION else 0
                row.append(
                    (
                        self._numbers.get(key) or self._numbers[shape(token)],
                        self._numbers.get(pieces[-1], 0) if pieces else 0,
                        part,
                        shared and 1 + (2 * shared >= len(pieces)) + (shared == len(pieces)),
                        choices[key],
                        stems.setdefault(pieces[0] if pieces else "", len(stems)),
                    )
                )
        return row


def shape(token: str) -> str:
    return TEXT if token[0] in "'\"" else NUMBER if token[0].isdigit() else NAME


@lru_cache(maxsize=50_000)
def _pieces(text: str) -> tuple[str, ...]:
    return tuple(keywords(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)))
