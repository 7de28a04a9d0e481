"""The keyword index: one FTS5 table over the messages of every chat.

Text is cut into terms here and not by FTS5, whose tokenizers miss Chinese words of two
characters, and which cannot be asked what it made of a query.
"""

import re
import unicodedata
from collections.abc import Collection, Iterator
from functools import lru_cache

from Stemmer import Stemmer

from ctxchat.memory.messages import Message
from ctxchat.memory.store.database import Database
from ctxchat.memory.text import CJK, STOP_WORDS

_UNSPACED = rf"{CJK}\u0e00-\u0e7f\uac00-\ud7af"  # Thai too, and Korean for its particles.
_WORD = re.compile(rf"([{_UNSPACED}]+)|\d+(?:,\d{{3}})+|[^\W_{_UNSPACED}]+")
_ACCENTS = re.compile(r"[\u0300-\u036f]")


def keywords(text: str, skip: frozenset[str] = frozenset()) -> list[str]:
    """English stems, numbers, and an unspaced script's characters alone and in pairs."""
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    found: list[str] = []
    for word in _WORD.finditer(unicodedata.normalize("NFC", bare).casefold()):
        if run := word[1]:
            found += (*run, *(run[i : i + 2] for i in range(len(run) - 1)))
        elif word[0] not in skip:
            found.append(_stem(word[0]))
    return found


def query_terms(text: str) -> list[str]:
    """The keywords that say what a text is about, each once."""
    return list(dict.fromkeys(keywords(text, STOP_WORDS)))


def matches(text: str, terms: Collection[str]) -> Iterator[tuple[int, int]]:
    """Where the text has one of the terms, as (start, end)."""
    for word in _WORD.finditer(text):
        if not word[1]:
            if any(term in terms for term in keywords(word[0])):
                yield word.span()
            continue
        for at in range(*word.span()):
            if (pair := text[at : min(at + 2, word.end())]) in terms or {text[at]} == set(terms):
                yield at, at + (len(pair) if pair in terms else 1)


def index(db: Database, message: Message) -> None:
    with db.write() as tables:
        sql = "INSERT OR REPLACE INTO keywords (rowid, terms) VALUES (?, ?)"
        tables.execute(sql, (message.id, " ".join(keywords(message.text))))


def occurrences(db: Database, term: str) -> list[int]:
    """The id of each message that has the term, once for every time it has it."""
    return [row[0] for row in db.rows("SELECT doc FROM keyword_places WHERE term = ?", term)]


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    # A stemmer cannot be shared between threads, and a new one without a cache costs nothing.
    return str(Stemmer("english", 0).stemWord(word.replace(",", "")))
