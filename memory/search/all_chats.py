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
"""Messages that a search embeds itself. A longer backlog is left to `digest`."""
LEAST_COSINE = 0.35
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
    found: Sequence[Result]
    exact: int
    """How many of them have every word."""
    unembedded: int = 0
    """Messages that could be found by their words alone."""


def search(
    db: Database,
    text: str,
    limit: int,
    embeddings: Embeddings | None = None,
    chat: str | None = None,
    progress: Progress = UNWATCHED,
) -> Results:
    """Messages with every word come first. The rest go by some of the words, and by meaning."""
    if len(text) > LONGEST_QUERY:
        raise CtxchatError(f"a search can have {LONGEST_QUERY:,} characters; shorten it")
    if not (terms := search_terms(text) or keywords(text)):
        raise CtxchatError("there is nothing to search for; give a word or a number")
    log, chats = Log(db), Chats(db)
    exact = _by_words(db, terms, "AND", limit, chat)
    # One Chinese character of a longer word says too little.
    telling = [t for t in terms if len(t) > 1 or not any(t in o for o in terms if o != t)]
    partial = _by_words(db, telling, "OR", limit, chat) if len(terms) > 1 else []
    cosines: dict[int, float] = {}
    unembedded = 0
    if embeddings:
        missing = embeddings.missing(chat)
        embeddings.vectors([log.message(n)[1] for n in missing[:EMBED_AT_ONCE]], progress)
        unembedded = max(len(missing) - EMBED_AT_ONCE, 0)
        nearest = embeddings.nearest(embeddings.embed([text], progress)[0], limit, chat)
        cosines = {n: cosine for n, cosine in nearest.items() if cosine >= LEAST_COSINE}
    fused = dict.fromkeys([*exact, *partial, *cosines], 0.0)
    for ranking in (exact or partial, cosines):
        for rank, number in enumerate(ranking):
            fused[number] += 1 / (RANK_OFFSET + rank)
    found = []
    for number in sorted(fused, key=lambda n: (n not in exact, -fused[n]))[:limit]:
        owner, message = log.message(number)
        why = ["all words" if number in exact else "some words"] * (number in (*exact, *partial))
        why += [f"meaning {cosines[number]:.2f}"] if number in cosines else []
        found.append(
            Result(chats.get(owner), message, snippet(message.text, terms), ", ".join(why))
        )
    return Results(found, len(exact), unembedded)


def _by_words(
    db: Database, terms: Sequence[str], joint: str, limit: int, chat: str | None
) -> list[int]:
    """Message ids by BM25. Terms have only letters and digits, so quotes keep them text."""
    rows = db.rows(
        "SELECT rowid FROM keywords WHERE keywords MATCH ?1"
        " AND (?2 IS NULL OR +rowid IN (SELECT id FROM messages WHERE chat = ?2))"
        " ORDER BY rank LIMIT ?3",
        f" {joint} ".join(f'"{term}"' for term in terms),
        chat,
        limit,
    )
    return [number for (number,) in rows]
