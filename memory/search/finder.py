"""Hybrid recall: decides how much a turn needs the past, and which old messages it needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np

from ctxchat.memory.core.messages import EXCHANGE, Message
from ctxchat.memory.core.pin import Pin
from ctxchat.memory.core.progress import Progress
from ctxchat.memory.core.protocols import Vectors
from ctxchat.memory.language.lexicon import is_known
from ctxchat.memory.language.text import words
from ctxchat.memory.search.branch import BranchIndexer, shifted
from ctxchat.memory.search.chunks import chunks
from ctxchat.memory.search.embeddings import Embeddings
from ctxchat.memory.search.excerpt import excerpt
from ctxchat.memory.search.query import Query
from ctxchat.memory.search.signals import Signals
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.scope import Scope

EMBED_AT_ONCE = 64
"""A reply waits for at most this many messages to be embedded. Idle time does the rest."""
SENTENCE_PENALTY = -1.5
"""This is added to the log odds of a query that is only one sentence of the message."""
RERANK_CHARACTERS = 600

# The need for recall grows from 0 to 1 between the two ends of each of these ranges.
LOG_ODDS_RAMP = (-1.4, 1.4)
RERANKER_RAMP = (-8.0, -4.0)
MEANING_RAMP = (0.35, 0.55)
MATCH_RAMP = (0.3, 0.5)


@dataclass(frozen=True)
class Hit:
    message: Message
    probability: float
    """The probability that this is the message which the turn needs, given that it needs one."""
    why: str


@dataclass(frozen=True)
class RecallResult:
    query: Query
    need: float = 0
    """How much the turn needs recall, from 0 if the past has nothing for it, to 1."""
    hits: Sequence[Hit] = ()
    vector: Vectors | None = None
    """The embedding of the query."""
    unembedded: int = 0


class Finder:
    def __init__(self, db: Database) -> None:
        self._indexer = BranchIndexer(db)

    def find(
        self,
        scope: Scope,
        queries: Sequence[Query],
        out_of_view: int,
        most: int,
        embeddings: Embeddings | None,
        pins: Sequence[Pin],
        today: date,
    ) -> RecallResult:
        """Return up to `most` messages from before the last exchange that the turn may need.

        `queries` has the whole new message and then some of its sentences. The one that most likely
        refers to the past is searched for. `pins` are those that are relevant to the message. The
        prompt lacks the first `out_of_view` messages.
        """
        history, progress, branch = scope.history, scope.progress, self._indexer.index(scope)
        embedded = (
            embeddings.branch_vectors(history, progress, EMBED_AT_ONCE) if embeddings else None
        )

        def signals_of(query: Query) -> Signals:
            vector, meaning = None, np.full(len(history), np.nan)
            if embeddings and embedded:
                vector = embeddings.embed([query.text], progress)[0]
                meaning[:] = embedded.similarities(vector)
            pin_sources = [pin.message_id or 0 for pin in pins]
            boosts = {
                "date": branch.dated(query.text, today),
                "speaker": branch.spoken_by(query.terms),
                "pin": np.isin(branch.features["id"], pin_sources).astype(float),
            }
            matches = branch.matches(scope.db, query.terms)
            return Signals(branch, query, vector, matches, meaning, boosts)

        whole, *sentences = map(signals_of, queries)
        best_odds, signals = whole.recall_log_odds(out_of_view, whole.continuity), whole
        for sentence in sentences:
            continuity = max(whole.continuity, sentence.continuity)
            odds = sentence.recall_log_odds(out_of_view, continuity) + SENTENCE_PENALTY
            if odds > best_odds:
                best_odds, signals = odds, sentence
        need = _ramp(LOG_ODDS_RAMP, best_odds)
        found = RecallResult(
            signals.query, need, (), signals.vector, embedded.missing if embedded else 0
        )
        return _with_hits(found, signals, most, embeddings, progress) if need else found


def _with_hits(
    found: RecallResult,
    signals: Signals,
    most: int,
    embeddings: Embeddings | None,
    progress: Progress,
) -> RecallResult:
    """Add the best messages to `found`, and lower its need if even they match poorly."""
    relevance, branch = signals.relevance(), signals.branch
    eligible = np.flatnonzero(branch.features["length"][:-EXCHANGE])
    best = eligible[np.argsort(-relevance[eligible], kind="stable")[:most]]
    if not len(best):
        return found
    messages = [branch.messages[index] for index in best]
    reranked = _rerank(signals.query, messages, embeddings, progress) if embeddings else None
    if reranked is None:
        scores = 0.8 * relevance[best]
        related = _ramp(MATCH_RAMP, np.fmax(signals.meaning, signals.matches.coverage)[best].max())
    else:
        # The reranker sees each message alone, so its neighbours get a share of its score.
        lift = np.zeros(len(relevance))
        lift[best] = (reranked + 11).clip(0)  # The reranker's scores go down to about -11.
        nearby = np.max([shifted(lift, by) for by in (-2, -1, 1, 2)], axis=0)
        scores = (0.42 * relevance + 0.23 * lift + 0.09 * nearby)[best]
        # The reranker relies on shared words, so a close embedding is enough by itself.
        closest = np.nan_to_num(signals.meaning[best]).max()
        related = max(_ramp(RERANKER_RAMP, reranked.max()), _ramp(MEANING_RAMP, closest))
    probabilities = np.exp(scores - scores.max())
    probabilities /= probabilities.sum()
    hits = []
    for place, probability in enumerate(probabilities.tolist()):
        reasons = signals.reasons(best[place])
        if reranked is not None:
            reasons.append(f"reranker {reranked[place]:.1f}")
        why = f"{probability:.1%} likely: {', '.join(reasons)}"
        hits.append(Hit(messages[place], probability, why))
    # No single message matches "what did we talk about yesterday", or "remind me" of three topics.
    dated = signals.boosts["date"][best].max()
    need = found.need * max(related, dated, signals.query.refers_back / 2)
    return replace(found, need=need, hits=hits)


def _rerank(
    query: Query, messages: Sequence[Message], embeddings: Embeddings, progress: Progress
) -> Vectors | None:
    texts = [excerpt(message.text, query.terms, RERANK_CHARACTERS) for message in messages]
    # The reranker knows only English, and would spoil the order of anything else.
    if not (_is_english(query.text) and _is_english(" ".join(texts[:5]))):
        return None
    return embeddings.embedder.rerank(chunks(query.text)[0], texts, progress.check)


def _is_english(text: str) -> bool:
    alphabetic = [word for word in words(text) if word.isalpha()]
    return sum(map(is_known, alphabetic)) > len(alphabetic) / 2


def _ramp(ends: tuple[float, float], value: float) -> float:
    """Return 0 at or below the first end, 1 at or above the second, and a straight line between."""
    return float(np.interp(value, ends, (0, 1)))
