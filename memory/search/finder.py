"""Hybrid recall: how much a turn needs the past, and which old messages it is likely to need."""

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
"""A reply waits for no more messages than this. A longer backlog is left to the background."""
ONE_SENTENCE = -1.5
"""Against reading a message as one of its sentences."""
RERANK_CHARACTERS = 600

# Between the two ends of each, the need for recall grows from none to all.
LOOKS_BACK = (-1.4, 1.4)
BEST_RERANKED = (-8.0, -4.0)
BEST_MEANING = (0.35, 0.55)
BEST_MATCH = (0.3, 0.5)


@dataclass(frozen=True)
class Hit:
    message: Message
    chance: float
    """That this is the message which is needed, if one is."""
    why: str


@dataclass(frozen=True)
class Found:
    query: Query
    need: float = 0
    """From 0, for a turn that the past has nothing for, to 1."""
    hits: Sequence[Hit] = ()
    vector: Vectors | None = None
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
    ) -> Found:
        """Up to `most` messages from before the last exchange.

        `queries` are the readings of the new message, and `pins` those that bear on it. The prompt
        lacks the first `out_of_view` messages.
        """
        history, progress, branch = scope.history, scope.progress, self._indexer.index(scope)
        embedded = embeddings.of_branch(history, progress, EMBED_AT_ONCE) if embeddings else None

        def signals_of(query: Query) -> Signals:
            vector, meaning = None, np.full(len(history), np.nan)
            if embeddings and embedded:
                vector = embeddings.embed([query.text], progress)[0]
                meaning[:] = embedded.similarities(vector)
            marks = {
                "date": branch.dated(query.text, today),
                "speaker": branch.spoken_by(query.terms),
                "pin": np.isin(branch.features["id"], [p.message_id or 0 for p in pins]).astype(
                    float
                ),
            }
            return Signals(
                branch, query, vector, branch.matches(scope.db, query.terms), meaning, marks
            )

        whole, *sentences = map(signals_of, queries)
        odds, signals = whole.looks_back(out_of_view, whole.carries_on), whole
        for one in sentences:
            own = one.looks_back(out_of_view, max(whole.carries_on, one.carries_on)) + ONE_SENTENCE
            odds, signals = (own, one) if own > odds else (odds, signals)
        need = _between(LOOKS_BACK, odds)
        found = Found(signals.query, need, (), signals.vector, embedded.missing if embedded else 0)
        return _with_hits(found, signals, most, embeddings, progress) if need else found


def _with_hits(
    found: Found, signals: Signals, most: int, embeddings: Embeddings | None, progress: Progress
) -> Found:
    relevance, branch = signals.relevance(), signals.branch
    eligible = np.flatnonzero(branch.features["length"][:-EXCHANGE])
    best = eligible[np.argsort(-relevance[eligible], kind="stable")[:most]]
    if not len(best):
        return found
    messages = [branch.messages[index] for index in best]
    reranked = _reranked(signals.query, messages, embeddings, progress) if embeddings else None
    if reranked is None:
        scores = 0.8 * relevance[best]
        related = _between(
            BEST_MATCH, np.fmax(signals.meaning, signals.matches.coverage)[best].max()
        )
    else:
        # The reranker sees each message alone, so its neighbours get a share of its verdict.
        lift = np.zeros(len(relevance))
        lift[best] = (reranked + 11).clip(0)  # About its lowest score.
        nearby = np.max([shifted(lift, by) for by in (-2, -1, 1, 2)], axis=0)
        scores = (0.42 * relevance + 0.23 * lift + 0.09 * nearby)[best]
        # It also leans on shared words, so a close meaning is enough without it.
        closest = np.nan_to_num(signals.meaning[best]).max()
        related = max(_between(BEST_RERANKED, reranked.max()), _between(BEST_MEANING, closest))
    chances = np.exp(scores - scores.max())
    chances /= chances.sum()
    hits = []
    for place, chance in enumerate(chances.tolist()):
        reasons = signals.reasons(best[place])
        reasons += [] if reranked is None else [f"reranker {reranked[place]:.1f}"]
        hits.append(Hit(messages[place], chance, f"{chance:.1%} likely: {', '.join(reasons)}"))
    # No one message matches "what did we talk about yesterday", or a reminder of three topics.
    need = found.need * max(related, signals.marks["date"][best].max(), signals.query.reminds / 2)
    return replace(found, need=need, hits=hits)


def _reranked(
    query: Query, messages: Sequence[Message], embeddings: Embeddings, progress: Progress
) -> Vectors | None:
    texts = [excerpt(message.text, query.terms, RERANK_CHARACTERS) for message in messages]
    # The reranker knows only English, and would spoil the order of anything else.
    if not (_is_english(query.text) and _is_english(" ".join(texts[:5]))):
        return None
    return embeddings.embedder.rerank(chunks(query.text)[0], texts, progress.check)


def _is_english(text: str) -> bool:
    found = [word for word in words(text) if word.isalpha()]
    return sum(map(is_known, found)) > len(found) / 2


def _between(ends: tuple[float, float], value: float) -> float:
    return float(np.interp(value, ends, (0, 1)))
