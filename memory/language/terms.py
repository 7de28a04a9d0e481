"""The one way to turn a text into the terms by which it is indexed, searched and compared."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from functools import cache, lru_cache

from Stemmer import Stemmer

from ctxchat.memory.language.grammar import word_set
from ctxchat.memory.language.secrets.masking import MASK
from ctxchat.memory.language.text import CJK, STOP_WORDS

_UNSPACED = rf"{CJK}\u0e00-\u0e7f\uac00-\ud7af"  # Thai too, and Korean for its particles.
_WORD = re.compile(rf"([{_UNSPACED}]+)|\d+(?:,\d{{3}})+|[^\W_{_UNSPACED}]+")
_ACCENTS = re.compile(r"[\u0300-\u036f]")
_ONE_CHARACTER = re.compile(f"[{CJK}]")


def keywords(
    text: str, skip: frozenset[str] = frozenset(), *, with_pairs: bool = True
) -> list[str]:
    """Return English stems, numbers, and an unspaced script's characters alone and in pairs.

    Without the pairs, the keywords are in the order of the text.
    """
    unaccented = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    terms: list[str] = []
    for word in _WORD.finditer(unicodedata.normalize("NFC", unaccented).casefold()):
        if run := word[1]:
            terms += run
            if with_pairs:
                terms += (run[i : i + 2] for i in range(len(run) - 1))
        elif word[0] not in skip:
            terms.append(_stem(word[0]))
    return terms


@lru_cache(maxsize=8192)
def terms_of(text: str, *, with_characters: bool = False) -> tuple[str, ...]:
    """Return the keywords that say what the text is about, each once and in order.

    One Chinese character turns up in many unrelated words, so two texts are compared by pairs of
    characters alone. A search asks for single ones too, since a query can be that short.
    """
    distinct = dict.fromkeys(keywords(text.replace(MASK, " "), _skipped_words()))
    return tuple(term for term in distinct if with_characters or not _ONE_CHARACTER.fullmatch(term))


def search_terms(query: str) -> tuple[str, ...]:
    return terms_of(query, with_characters=True)


def matches(text: str, terms: Collection[str]) -> Iterator[tuple[int, int]]:
    """Yield the (start, end) of each place where the text has one of the terms.

    In an unspaced script, a single character matches only if it is the one term.
    """
    for word in _WORD.finditer(text):
        if not word[1]:
            if any(term in terms for term in keywords(word[0])):
                yield word.span()
            continue
        for start in range(*word.span()):
            pair = text[start : min(start + 2, word.end())]
            if pair in terms:
                yield start, start + len(pair)
            elif {text[start]} == set(terms):
                yield start, start + 1


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    # A stemmer cannot be shared between threads, and a new one without a cache costs nothing.
    return str(Stemmer("english", 0).stemWord(word.replace(",", "")))


@cache
def _skipped_words() -> frozenset[str]:
    return STOP_WORDS | word_set("prepositions")
