"""Finds messages in all chats, on every branch, through the index that recall uses."""

from collections.abc import Sequence
from dataclasses import dataclass

from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.messages import Message
from ctxchat.memory.core.progress import UNWATCHED, Progress
from ctxchat.memory.language.terms import keywords, search_terms
from ctxchat.memory.search.embeddings import Embeddings
from ctxchat.memory.search.excerpt import snippet
from ctxchat.memory.store.chats import Chat, Chats
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.log import Log

LONGEST_QUERY = 2000
EMBED_AT_ONCE = 256
"""A search embeds at most this many messages. A longer backlog is left to `ctxchat digest`."""
MIN_COSINE = 0.35
RANK_OFFSET = 20
"""In reciprocal rank fusion, the larger this is, the less the first places stand out."""


@dataclass(frozen=True)
class Result:
    chat: Chat
    message: Message
    snippet: str
    why: str


@dataclass(frozen=True)
class Results:
    results: Sequence[Result]
    exact_count: int
    """How many of the results have every word of the query."""
    unembedded: int = 0
    """How many messages have no vectors yet, and so were searched by keyword only."""


def search(
    db: Database,
    text: str,
    limit: int,
    embeddings: Embeddings | None = None,
    chat: str | None = None,
    progress: Progress = UNWATCHED,
) -> Results:
    """Return the messages that match the text, those with all of its words first.

    The order comes from reciprocal rank fusion of a keyword search and, if there are `embeddings`,
    a search by meaning. With `chat`, only that chat is searched.
    """
    if len(text) > LONGEST_QUERY:
        raise CtxchatError(f"a search can have {LONGEST_QUERY:,} characters; shorten it")
    if not (terms := search_terms(text) or keywords(text)):
        raise CtxchatError("there is nothing to search for; give a word or a number")
    log, chats = Log(db), Chats(db)
    exact = _by_words(db, terms, "AND", limit, chat)
    # A single Chinese character of a longer word would match too many unrelated messages.
    distinctive = [
        term
        for term in terms
        if len(term) > 1 or not any(term in other for other in terms if other != term)
    ]
    partial = _by_words(db, distinctive, "OR", limit, chat) if len(terms) > 1 else []
    cosines: dict[int, float] = {}
    unembedded = 0
    if embeddings:
        missing = embeddings.missing(chat)
        embeddings.vectors([log.message(id_)[1] for id_ in missing[:EMBED_AT_ONCE]], progress)
        unembedded = max(len(missing) - EMBED_AT_ONCE, 0)
        nearest = embeddings.nearest(embeddings.embed([text], progress)[0], limit, chat)
        cosines = {id_: cosine for id_, cosine in nearest.items() if cosine >= MIN_COSINE}
    fused = dict.fromkeys([*exact, *partial, *cosines], 0.0)
    for ranking in (exact or partial, cosines):
        for rank, id_ in enumerate(ranking):
            fused[id_] += 1 / (RANK_OFFSET + rank)
    results = []
    for id_ in sorted(fused, key=lambda id_: (id_ not in exact, -fused[id_]))[:limit]:
        chat_id, message = log.message(id_)
        reasons = []
        if id_ in exact:
            reasons.append("all words")
        elif id_ in partial:
            reasons.append("some words")
        if id_ in cosines:
            reasons.append(f"meaning {cosines[id_]:.2f}")
        why = ", ".join(reasons)
        results.append(Result(chats.get(chat_id), message, snippet(message.text, terms), why))
    return Results(results, len(exact), unembedded)


def _by_words(
    db: Database, terms: Sequence[str], operator: str, limit: int, chat: str | None
) -> list[int]:
    """Return the ids of the messages that have the terms, in order of BM25.

    A term has only letters and digits, so quoting it is enough to keep FTS5 from reading it as
    syntax.
    """
    rows = db.rows(
        "SELECT rowid FROM keywords WHERE keywords MATCH ?1"
        " AND (?2 IS NULL OR +rowid IN (SELECT id FROM messages WHERE chat = ?2))"
        " ORDER BY rank LIMIT ?3",
        f" {operator} ".join(f'"{term}"' for term in terms),
        chat,
        limit,
    )
    return [id_ for (id_,) in rows]
