"""Combines what the indexes say about each message into scores for one query."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ctxchat.memory.core.messages import EXCHANGE
from ctxchat.memory.core.protocols import Vectors
from ctxchat.memory.search.branch import BranchIndex, Matches, Scores, shifted
from ctxchat.memory.search.chunks import MAX_CHUNKS
from ctxchat.memory.search.embeddings import BranchVectors
from ctxchat.memory.search.query import Query
from ctxchat.memory.search.segments import segments

BOOST_WEIGHTS = {"date": 2.2, "speaker": 1.8, "fact": 1.5, "first message": 12.0, "list": 1.5}
TOPIC_KERNEL = np.exp(-np.abs(np.arange(-12, 13)) / 4)
"""Scores are smoothed with this over the messages on both sides, since a topic spans several."""


@dataclass(frozen=True)
class Signals:
    branch: BranchIndex
    query: Query
    matches: Matches
    vectors: BranchVectors
    cosines: Vectors
    """The similarity of the query to each row of `vectors`, which is a segment."""
    boosts: dict[str, Scores]
    """Scores from 0 to 1 for each message, under the names in `BOOST_WEIGHTS`.

    They tell whether the query names the message's day, speaker or place in the chat, how well it
    matches a fact of the message, and whether it asks for an item of a list that the message has.
    """

    @cached_property
    def meaning(self) -> Scores:
        """The similarity of each message's best segment to the query, or NaN if it has none."""
        return self.vectors.best_by_message(self.cosines).astype(float)

    def segment_meanings(self, message_index: int) -> list[float]:
        return self.cosines[self.vectors.rows_of(message_index)].tolist()  # type: ignore[no-any-return]

    def segment_vector(self, message_index: int, segment_index: int) -> Vectors:
        """Return the centred vector of a segment that has one."""
        rows = self.vectors.rows_of(message_index)
        count = len(segments(self.branch.messages[message_index].text))
        # Of a long message, only `both_ends` have rows.
        is_at_start = segment_index < MAX_CHUNKS // 2
        row = rows.start + segment_index if is_at_start else rows.stop - count + segment_index
        return self.vectors.centred_row(row)

    @property
    def placed(self) -> Scores:
        """For each message, how well the query names it by its day or its place in the chat."""
        scores: Scores = np.max([self.boosts[n] for n in ("date", "first message", "list")], axis=0)
        return scores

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
        coverage = np.maximum(self.matches.coverage, self.placed)[:out_of_view].max()
        last_seen = self.matches.last_seen
        names_something_old = any(
            last_seen.get(term, math.inf) <= out_of_view for term in self.query.known_terms
        )
        points_back = max(
            self.query.asks, (names_something_old or bool(self.query.ordinal)) * self.query.brevity
        )
        return float(
            -2.6
            + 2.5 * coverage
            + 1.5 * np.clip(lead_of_old, 0, 1.5)
            + 4.5 * points_back
            - 4.8 * continuity
            # A long message brings its own context, all the more if it is not a question.
            - (0.7 if self.query.asks else 1.2) * math.log1p(self.query.length)
        )

    @cached_property
    def relevance(self) -> Scores:
        """For each message, the log odds that it has what the query needs."""
        meaning, words = _z_scores(self.meaning), _z_scores(self.matches.bm25)
        both, features, reach = (meaning + words) / 2, self.branch.features, len(TOPIC_KERNEL) // 2
        answers_a_match = shifted(both.clip(0) * features["asks"], 1)
        scores: Scores = (
            0.1 * meaning
            + 0.44 * words
            + 0.15 * _z_scores(np.convolve(both, TOPIC_KERNEL)[reach:-reach])
            + 0.1 * answers_a_match
            + sum(BOOST_WEIGHTS[name] * boost for name, boost in self.boosts.items())
        )
        return scores

    def boosts_of(self, index: int) -> list[str]:
        return [name for name, boost in self.boosts.items() if boost[index] > 0.3]


def _z_scores(scores: Scores) -> Scores:
    """Return the scores in standard deviations from their mean. NaN counts as average."""
    known = scores[~np.isnan(scores)]
    if not len(known):
        return np.zeros(len(scores))
    standard: Scores = (scores - known.mean()) / (known.std() + 1e-9)
    return np.nan_to_num(standard)
