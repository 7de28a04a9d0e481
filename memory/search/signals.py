"""Combines what the indexes say about each message into scores for one query."""

import math
from dataclasses import dataclass

import numpy as np

from ctxchat.memory.core.messages import EXCHANGE
from ctxchat.memory.core.protocols import Vectors
from ctxchat.memory.search.branch import BranchIndex, Matches, Scores, shifted
from ctxchat.memory.search.query import Query

BOOST_WEIGHTS = {"date": 7.0, "speaker": 2.3, "pin": 2.0}
TOPIC_KERNEL = np.exp(-np.abs(np.arange(-12, 13)) / 4)
"""Scores are smoothed with this over the messages on both sides, since a topic spans several."""


@dataclass(frozen=True)
class Signals:
    branch: BranchIndex
    query: Query
    vector: Vectors | None
    matches: Matches
    meaning: Scores
    """The similarity of each message's embedding to the query's, or NaN if it has none."""
    boosts: dict[str, Scores]
    """Scores from 0 to 1 for each message, under the names in `BOOST_WEIGHTS`.

    They tell whether the query names the day or the speaker of the message, and whether the message
    is the source of a relevant pin.
    """

    @property
    def continuity(self) -> float:
        """How similar the query is to the last exchange.

        It is 0 for a follow-up, whose text includes the last question and so is always similar.
        """
        meaning, coverage = self.meaning[-EXCHANGE:], self.matches.coverage[-EXCHANGE:]
        alike = np.where(np.isnan(meaning), coverage / 2, meaning)
        return 0 if self.query.is_follow_up else max(float(alike.max()), 0)

    def recall_log_odds(self, out_of_view: int, continuity: float) -> float:
        """Return the log odds that the turn needs one of the first `out_of_view` messages."""
        bm25 = self.matches.bm25 / math.log(len(self.meaning) + 2)
        lead_of_old = bm25[:out_of_view].max() - bm25[out_of_view:].max(initial=0)
        coverage = np.maximum(self.matches.coverage, self.boosts["date"])[:out_of_view].max()
        last_seen = self.matches.last_seen
        names_something_old = any(
            last_seen.get(term, math.inf) <= out_of_view for term in self.query.known_terms
        )
        # A long message names all sorts of things in passing.
        brevity = float(np.interp(self.query.length, (5, 10), (1, 0)))
        points_back = max(self.query.asks, names_something_old * brevity)
        return float(
            -2.6
            + 2.5 * coverage
            + 1.5 * np.clip(lead_of_old, 0, 1.5)
            + 4.5 * points_back
            - 4.8 * continuity
            # A long message brings its own context, all the more if it is not a question.
            - (0.7 if self.query.asks else 1.2) * math.log1p(self.query.length)
        )

    def relevance(self) -> Scores:
        """Return, for each message, the log odds that it is the one which the query needs."""
        meaning, words = _z_scores(self.meaning), _z_scores(self.matches.bm25)
        both, features, reach = (meaning + words) / 2, self.branch.features, len(TOPIC_KERNEL) // 2
        answers_a_match = shifted(both.clip(0) * features["asks"], 1)
        scores: Scores = (
            0.6 * meaning
            + 0.6 * words
            + 0.3 * _z_scores(np.convolve(both, TOPIC_KERNEL)[reach:-reach])
            + 0.2 * answers_a_match
            + 0.7 * np.log(features["length"].clip(1, 500))  # A longer message says more.
            + sum(BOOST_WEIGHTS[name] * boost for name, boost in self.boosts.items())
        )
        return scores

    def reasons(self, index: int) -> list[str]:
        meaning = self.meaning[index]
        return [
            "keywords only" if np.isnan(meaning) else f"meaning {meaning:.2f}",
            f"BM25 {self.matches.bm25[index]:.1f}",
            *(name for name, boost in self.boosts.items() if boost[index] > 0.3),
        ]


def _z_scores(scores: Scores) -> Scores:
    """Return the scores in standard deviations from their mean. NaN counts as average."""
    known = scores[~np.isnan(scores)]
    if not len(known):
        return np.zeros(len(scores))
    standard: Scores = (scores - known.mean()) / (known.std() + 1e-9)
    return np.nan_to_num(standard)
