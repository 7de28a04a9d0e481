"""What the indexes say about each message for one query, and the two scores made of that."""

import math
from dataclasses import dataclass

import numpy as np

from ctxchat.memory.core.messages import EXCHANGE
from ctxchat.memory.core.protocols import Vectors
from ctxchat.memory.search.branch import BranchIndex, Matches, Scores, shifted
from ctxchat.memory.search.query import Query

MARKS = {"date": 7.0, "speaker": 2.3, "pin": 2.0}
NEARBY = np.exp(-np.abs(np.arange(-12, 13)) / 4)
"""How far a topic reaches, in messages either way."""


@dataclass(frozen=True)
class Signals:
    branch: BranchIndex
    query: Query
    vector: Vectors | None
    matches: Matches
    meaning: Scores
    """NaN for a message that has no vector."""
    marks: dict[str, Scores]
    """From 0 to 1: written on a day, or by a speaker, that the query names; a pin's source."""

    @property
    def carries_on(self) -> float:
        """How like the last exchange the query is. A follow-up is so by its making."""
        meaning, coverage = self.meaning[-EXCHANGE:], self.matches.coverage[-EXCHANGE:]
        alike = np.where(np.isnan(meaning), coverage / 2, meaning)
        return 0 if self.query.is_follow_up else max(float(alike.max()), 0)

    def looks_back(self, out_of_view: int, carries_on: float) -> float:
        """As log odds, that the turn needs one of the first `out_of_view` messages."""
        bm25 = self.matches.bm25 / math.log(len(self.meaning) + 2)
        only_there = bm25[:out_of_view].max() - bm25[out_of_view:].max(initial=0)
        covered = np.maximum(self.matches.coverage, self.marks["date"])[:out_of_view].max()
        last_seen = self.matches.last_seen
        names_one = any(last_seen.get(term, math.inf) <= out_of_view for term in self.query.named)
        # A long message names all sorts of things in passing.
        brevity = float(np.interp(self.query.length, (5, 10), (1, 0)))
        points_there = max(self.query.asks, names_one * brevity)
        return float(
            -2.6
            + 2.5 * covered
            + 1.5 * np.clip(only_there, 0, 1.5)
            + 4.5 * points_there
            - 4.8 * carries_on
            # A long message brings its own context, all the more if it only tells something.
            - (0.7 if self.query.asks else 1.2) * math.log1p(self.query.length)
        )

    def relevance(self) -> Scores:
        """As log odds, that each message is the one."""
        meaning, words = _standard(self.meaning), _standard(self.matches.bm25)
        both, features, reach = (meaning + words) / 2, self.branch.features, len(NEARBY) // 2
        scores: Scores = (
            0.6 * meaning
            + 0.6 * words
            + 0.3 * _standard(np.convolve(both, NEARBY)[reach:-reach])
            + 0.2
            * shifted(both.clip(0) * features["asks"], 1)  # The answer to a matching question.
            + 0.7 * np.log(features["length"].clip(1, 500))  # A longer message says more.
            + sum(MARKS[name] * mark for name, mark in self.marks.items())
        )
        return scores

    def reasons(self, index: int) -> list[str]:
        meaning = self.meaning[index]
        return [
            "keywords only" if np.isnan(meaning) else f"meaning {meaning:.2f}",
            f"BM25 {self.matches.bm25[index]:.1f}",
            *(name for name, mark in self.marks.items() if mark[index] > 0.3),
        ]


def _standard(scores: Scores) -> Scores:
    """In standard deviations from the mean. What is unknown counts as average."""
    known = scores[~np.isnan(scores)]
    if not len(known):
        return np.zeros(len(scores))
    standard: Scores = (scores - known.mean()) / (known.std() + 1e-9)
    return np.nan_to_num(standard)
