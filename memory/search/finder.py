"""Hybrid recall: decides how much a turn needs the past, and which parts of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from ctxchat.memory.core.messages import EXCHANGE, Message
from ctxchat.memory.core.protocols import Vectors
from ctxchat.memory.facts.state import Facts
from ctxchat.memory.language.scoring import shared_weight
from ctxchat.memory.search.branch import BranchIndex, Matches, Scores
from ctxchat.memory.search.chunks import chunks
from ctxchat.memory.search.embeddings import BranchVectors, Embeddings
from ctxchat.memory.search.query import Query
from ctxchat.memory.search.ranking import Hit, rank
from ctxchat.memory.search.signals import Signals
from ctxchat.memory.store.scope import Scope

EMBED_AT_ONCE = 32
"""A reply waits for at most this many messages to be embedded. Idle time does the rest."""
SENTENCE_PENALTY = -1.5
"""This is added to the log odds of a query that is only one sentence of the message."""
CANDIDATES = 40
"""The segments of so many of the best messages are ranked, and those of the replies to them."""
MEANING_IN_CHOICE = 4
"""The weight of a message's best segment's meaning, in choosing the messages to rank further."""

# The need for recall grows from 0 to 1 between the two ends of each of these ranges.
LOG_ODDS_RAMP = (-1.4, 0.8)
MEANING_RAMP = (0.35, 0.55)
WORDS_RAMP = (0.3, 0.5)
MEANING_AND_WORDS_RAMP = (0.55, 0.85)


@dataclass(frozen=True)
class RecallResult:
    query: Query
    need: float = 0
    """How much the turn needs recall, from 0 if the past has nothing for it, to 1."""
    hits: Sequence[Hit] = ()
    """The likeliest comes first."""
    unembedded: int = 0


def find(
    scope: Scope,
    branch: BranchIndex,
    queries: Sequence[Query],
    out_of_view: int,
    embeddings: Embeddings | None,
    facts: Facts,
    today: date,
) -> RecallResult:
    """Return the segments from before the last exchange that the turn may need.

    `queries` has the whole new message and then some of its sentences. The one that most likely
    refers to the past is searched for. The prompt lacks the first `out_of_view` messages.
    """
    history, progress = scope.history, scope.progress
    vectors = BranchVectors(history)
    if embeddings:
        vectors = embeddings.by_segment.branch_vectors(history, progress, EMBED_AT_ONCE)

    def signals_of(query: Query) -> Signals:
        cosines = np.zeros(0, np.float32)
        if embeddings:
            cosines = vectors.centred_cosines(embeddings.embed([query.text], progress)[0])
        keyed = _facts_by_key(scope, facts, query)
        matches = branch.matches(scope.db, query.terms, {k for _, keys in keyed for k in keys})
        boosts = {
            "date": branch.dated(query.text, today),
            "speaker": branch.spoken_by(query.terms),
            "first message": branch.first_of_the_user() * query.asks_for_first_message,
            "list": branch.latest_lists() * bool(query.ordinal) * query.brevity,
            "fact": _key_matches(keyed, matches, len(history)),
        }
        return Signals(branch, query, matches, vectors, cosines, boosts)

    def rerank(texts: Sequence[str]) -> Vectors | None:
        query = chunks(signals.query.text)[0]
        return embeddings.embedder.rerank(query, texts, progress.check) if embeddings else None

    whole, *sentences = map(signals_of, queries)
    best_odds, signals = whole.recall_log_odds(out_of_view, whole.continuity), whole
    for sentence in sentences:
        continuity = max(whole.continuity, sentence.continuity)
        odds = sentence.recall_log_odds(out_of_view, continuity) + SENTENCE_PENALTY
        if odds > best_odds:
            best_odds, signals = odds, sentence
    need, hits = _ramp(LOG_ODDS_RAMP, best_odds), []
    if need and (hits := rank(signals, _candidates(signals), facts.by_message, rerank)):
        need *= _relatedness(signals, hits)
    return RecallResult(signals.query, need, hits if need else (), vectors.missing)


def _facts_by_key(scope: Scope, facts: Facts, query: Query) -> list[tuple[int, frozenset[str]]]:
    """Return the position of each current fact that the query names by keys, and those keys."""
    return [
        (fact.message.position, keys)
        for fact in facts.current.values()
        if fact.message and fact.chat == scope.chat
        if (keys := fact.keys.intersection(query.terms))
    ]


def _key_matches(keyed: list[tuple[int, frozenset[str]]], matches: Matches, length: int) -> Scores:
    scores = np.zeros(length)
    for position, keys in keyed:
        scores[position - 1] = max(scores[position - 1], shared_weight(matches.weights, keys))
    return scores


def _candidates(signals: Signals) -> list[Message]:
    messages = signals.branch.messages[:-EXCHANGE]
    scores = signals.relevance + MEANING_IN_CHOICE * np.nan_to_num(signals.meaning)
    best = np.argsort(-scores[: len(messages)], kind="stable")[:CANDIDATES].tolist()
    replies = (index + 1 for index in best[: CANDIDATES // 4] if index + 1 < len(messages))
    return [messages[index] for index in sorted({*best, *replies})]


def _relatedness(signals: Signals, hits: Sequence[Hit]) -> float:
    """Return 0 if even the best segments are unrelated to the query, and 1 if they match well."""
    meaning = float(np.nan_to_num([hit.meaning for hit in hits]).max())
    words = max(hit.words for hit in hits) * signals.matches.known_share
    return max(
        _ramp(MEANING_RAMP, meaning),
        _ramp(WORDS_RAMP, words),
        _ramp(MEANING_AND_WORDS_RAMP, meaning + words),
        # No segment's words match "what did we talk about yesterday".
        float(signals.placed.max()),
        # People seldom ask about their own affairs in the words in which they told of them.
        signals.query.asks and signals.query.is_personal,
        signals.query.refers_back * 0.7,
    )


def _ramp(ends: tuple[float, float], value: float) -> float:
    """Return 0 at or below the first end, 1 at or above the second, and a straight line between."""
    return float(np.interp(value, ends, (0, 1)))
