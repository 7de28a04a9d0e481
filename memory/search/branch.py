"""An index of one branch, which scores its messages by a query's words, dates and names."""

import re
import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ctxchat.memory.core.messages import Message
from ctxchat.memory.language.dates import periods
from ctxchat.memory.language.scoring import idf
from ctxchat.memory.language.terms import keywords
from ctxchat.memory.search.segments import has_list
from ctxchat.memory.store.checkpoints import Checkpoints
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.fold import Fold
from ctxchat.memory.store.keywords import occurrences
from ctxchat.memory.store.scope import Scope

Scores = NDArray[np.float64]

BM25_K1, BM25_B = 1.2, 0.3
LONE_CHARACTER_WEIGHT = 0.3
"""A single Chinese character counts for less than a pair, since it turns up in unrelated words."""
COMMON_TERM_WEIGHT = 2
"""This is added to a query's weight, so that one of only common terms matches nothing fully."""
RARE_SHARE, RARE_COUNT = 0.01, 6
"""A term is rare if at most this share, or at most this many, of the messages have it."""
NEIGHBOUR_SHARES = {1: 0.8, 2: 0.6, 3: 0.4, 4: 0.3, -1: 0.5, -2: 0.4}
"""By distance, the share of a term's score that goes to a later (or an earlier) message.

An answer seldom repeats the words of its question, so it has to be found through them.
"""

SPEAKER_SHARE = 0.08
"""A word that opens this share of the messages, with a colon after it, may be a name."""

_FEATURES = np.dtype(
    [
        *[("id", "i8"), ("length", "f8"), ("day", "i4"), ("speaker", "i8")],
        *[("asks", "?"), ("is_user", "?"), ("has_list", "?")],
    ]
)
_SPEAKER = re.compile(r"(\w{2,20})(?:: |：)")


class Matches(NamedTuple):
    bm25: Scores
    """Each message's BM25, with each term counted in it or in a neighbour, whichever is more."""
    coverage: Scores
    """For each message, the share of the query's weight that it or its neighbours have."""
    last_seen: dict[str, int]
    """For each rare term, the position of the last message that has it."""
    weights: dict[str, float]
    """The share of each term that the chat has, other than a speaker's name. The sum is below 1."""
    known_share: float
    """What those terms weigh, as a share of the whole query."""


@dataclass(frozen=True)
class BranchIndex:
    messages: Sequence[Message]
    features: NDArray[np.void]
    """One record of `_FEATURES` for each message."""

    def matches(self, db: Database, terms: Sequence[str], further_keys: Collection[str]) -> Matches:
        """Score every message of the branch by BM25, from the postings of the keyword index.

        FTS5's own `bm25()` takes its statistics from the whole table, so other chats and abandoned
        branches would change this chat's prompt. `further_keys` are terms that find a message which
        does not have them.
        """
        ids, lengths = self.features["id"], self.features["length"]
        damping = BM25_K1 * (1 - BM25_B + BM25_B * lengths / max(lengths.mean(), 1))
        bm25, covered, total_weight = np.zeros(len(ids)), np.zeros(len(ids)), 1e-9
        last_seen, weights = {}, {}
        for term in terms:
            postings = np.array(occurrences(db, term), np.int64)
            # Ids grow along a branch, so they are sorted.
            indexes = np.searchsorted(ids, postings).clip(max=len(ids) - 1)
            counts = np.bincount(indexes[ids[indexes] == postings], minlength=len(ids))
            frequency = np.count_nonzero(counts)
            weight = idf(len(ids), int(frequency))
            if len(term) == 1 and not term.isascii():
                weight *= LONE_CHARACTER_WEIGHT
            total_weight += weight
            if (frequency or term in further_keys) and _speaker_code(term) not in self._speakers:
                weights[term] = weight
            if 0 < frequency <= max(RARE_SHARE * len(ids), RARE_COUNT):
                last_seen[term] = int(np.flatnonzero(counts)[-1]) + 1
            if frequency:
                bm25 += weight * _spread_to_neighbours(counts * (BM25_K1 + 1) / (counts + damping))
                covered += weight * _spread_to_neighbours(np.sign(counts).astype(float))
        known = sum(weights.values()) + COMMON_TERM_WEIGHT
        shares = {term: weight / known for term, weight in weights.items()}
        return Matches(bm25, covered / total_weight, last_seen, shares, known / total_weight)

    def dated(self, text: str, today: date) -> Scores:
        """Score each message by how near it was written to a day that the text names.

        The score is 1 on that day. It falls more slowly after the day than before it, since people
        tell of an event after it has happened.
        """
        days, scores = self.features["day"], np.zeros(len(self.features))
        years = range(date.fromordinal(days.min()).year, date.fromordinal(days.max()).year + 1)
        for first, last in periods(text, today, years[-20:]):
            distance = np.maximum((first.toordinal() - days) / 2, (days - last.toordinal()) / 7)
            scores = np.maximum(scores, np.exp(-distance.clip(0, 50)))
        return scores

    def spoken_by(self, terms: Sequence[str]) -> Scores:
        """Score 1 for each message that opens with "Name:", if that name is one of the terms."""
        codes = self._speakers.intersection(map(_speaker_code, terms))
        return np.isin(self.features["speaker"], list(codes)).astype(float)

    def speaker_named(self, message: Message) -> str:
        """Return the name that the message opens with, if the chat is a transcript with names."""
        code, name = self.features["speaker"][message.position - 1], _SPEAKER.match(message.text)
        return name[1] if name and code in self._speakers else ""

    @cached_property
    def _speakers(self) -> set[int]:
        """The codes of the speakers' names. One recurring word, such as "Translate:", is none."""
        codes, counts = np.unique(self.features["speaker"], return_counts=True)
        names = set(codes[counts >= SPEAKER_SHARE * len(self.features)].tolist()) - {0}
        return names if len(names) > 1 else set()

    def first_of_the_user(self) -> Scores:
        is_user = self.features["is_user"]
        return (is_user & (is_user.cumsum() == 1)).astype(float)  # type: ignore[no-any-return]

    def latest_lists(self) -> Scores:
        """Score 1 for the latest message with a list, and less for each such message before it."""
        has_list = self.features["has_list"]
        scores: Scores = has_list * (0.5 + 0.5 / has_list[::-1].cumsum()[::-1].clip(1))
        return scores


class BranchIndexer:
    def __init__(self, db: Database) -> None:
        self._fold = Fold(b"", Checkpoints(db, "search"))

    def index(self, scope: Scope) -> BranchIndex:
        def step(known: bytes, messages: Sequence[Message]) -> bytes:
            return known + np.array([*map(_features, messages)], _FEATURES).tobytes()

        records = self._fold.over_branch(
            scope.chat, scope.history, step, is_replay=bool(scope.replayed)
        )
        return BranchIndex(scope.history, np.frombuffer(records, _FEATURES))


def shifted(scores: Scores, by: int) -> Scores:
    """Return the scores moved `by` messages later, with zeros in the places that they leave."""
    moved = np.roll(scores, by)
    moved[slice(by) if by > 0 else slice(by, None)] = 0
    return moved


def _spread_to_neighbours(scores: Scores) -> Scores:
    spread = scores.copy()
    for by, share in NEIGHBOUR_SHARES.items():
        np.maximum(spread, share * shifted(scores, by), out=spread)
    return spread


def _speaker_code(name: str) -> int:
    return zlib.crc32(name.encode())


def _features(message: Message) -> tuple[int, int, int, int, bool, bool, bool]:
    name = _SPEAKER.match(message.text)
    speaker = _speaker_code("".join(keywords(name[1])[-1:])) if name else 0
    asks = "?" in message.text or "？" in message.text
    flags = (asks, message.role == "user", has_list(message.text))
    return message.id, len(message.text), message.day.toordinal(), speaker, *flags
