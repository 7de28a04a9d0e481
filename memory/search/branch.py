"""One branch's messages as arrays, and what words, dates and names say about each."""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ctxchat.memory.core.messages import Message
from ctxchat.memory.language.dates import periods
from ctxchat.memory.language.scoring import idf
from ctxchat.memory.language.terms import keywords
from ctxchat.memory.store.checkpoints import Checkpoints
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.fold import Fold
from ctxchat.memory.store.keywords import occurrences
from ctxchat.memory.store.scope import Scope

Scores = NDArray[np.float64]

K1, B = 1.2, 0.3
LONE_CHARACTER = 0.3
"""One Chinese character says less than a pair, and turns up in unrelated words."""
RARE_SHARE, RARE_COUNT = 0.01, 6
NEIGHBOURS = {1: 0.8, 2: 0.6, 3: 0.4, 4: 0.3, -1: 0.5, -2: 0.4}
"""The share of a word's score that goes to the message so many places later.

An answer seldom repeats the words of its question.
"""

_FEATURES = np.dtype(
    [("id", "i8"), ("length", "f8"), ("day", "i4"), ("speaker", "i8"), ("asks", "?")]
)
_SPEAKER = re.compile(r"(\w{2,20})[:：]")


class Matches(NamedTuple):
    bm25: Scores
    """With each term counted where it is strongest, in the message or in a neighbour."""
    coverage: Scores
    """The share of the query's weight that is found there."""
    last_seen: dict[str, int]
    """For each rare term, the position of the last message that has it."""


@dataclass(frozen=True)
class BranchIndex:
    messages: Sequence[Message]
    features: NDArray[np.void]
    """A record for each message."""

    def matches(self, db: Database, terms: Sequence[str]) -> Matches:
        """BM25 on FTS5's postings.

        FTS5's own `bm25()` counts over the whole table, by which other chats, and branches that
        were left, would change this one's prompt.
        """
        ids, lengths = self.features["id"], self.features["length"]
        damping = K1 * (1 - B + B * lengths / max(lengths.mean(), 1))
        bm25, covered, weights = np.zeros(len(ids)), np.zeros(len(ids)), 1e-9
        last_seen = {}
        for term in terms:
            found = np.array(occurrences(db, term), np.int64)
            at = np.searchsorted(ids, found).clip(max=len(ids) - 1)  # Ids grow along a branch.
            counts = np.bincount(at[ids[at] == found], minlength=len(ids))
            having = np.count_nonzero(counts)
            weight = idf(len(ids), int(having))
            weight *= LONE_CHARACTER if len(term) == 1 and not term.isascii() else 1
            weights += weight
            if 0 < having <= max(RARE_SHARE * len(ids), RARE_COUNT):
                last_seen[term] = int(np.flatnonzero(counts)[-1]) + 1
            if having:
                bm25 += weight * _spread(counts * (K1 + 1) / (counts + damping))
                covered += weight * _spread(np.sign(counts).astype(float))
        return Matches(bm25, covered / weights, last_seen)

    def dated(self, text: str, today: date) -> Scores:
        """1 on a day that the text names. It fades slowly after, as news is told late."""
        days, scores = self.features["day"], np.zeros(len(self.features))
        years = range(date.fromordinal(days.min()).year, date.fromordinal(days.max()).year + 1)
        for first, last in periods(text, today, years[-20:]):
            away = np.maximum((first.toordinal() - days) / 2, (days - last.toordinal()) / 7)
            scores = np.maximum(scores, np.exp(-away.clip(0, 50)))
        return scores

    def spoken_by(self, terms: Sequence[str]) -> Scores:
        """1 where a message opens with "Name:", as in a transcript, and that name is a term."""
        return np.isin(self.features["speaker"], [_speaker_code(term) for term in terms]).astype(
            float
        )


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
    """Each score, moved this many messages later."""
    moved = np.roll(scores, by)
    moved[slice(by) if by > 0 else slice(by, None)] = 0
    return moved


def _spread(scores: Scores) -> Scores:
    spread = scores.copy()
    for by, share in NEIGHBOURS.items():
        np.maximum(spread, share * shifted(scores, by), out=spread)
    return spread


def _speaker_code(name: str) -> int:
    return zlib.crc32(name.encode())


def _features(message: Message) -> tuple[int, int, int, int, bool]:
    name = _SPEAKER.match(message.text)
    speaker = _speaker_code("".join(keywords(name[1])[-1:])) if name else 0
    asks = "?" in message.text or "？" in message.text
    return message.id, len(message.text), message.day.toordinal(), speaker, asks
