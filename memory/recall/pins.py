"""Which pins bear on a message."""

from functools import lru_cache
from typing import NamedTuple

from ctxchat.memory.pins.dictionary import Dictionary
from ctxchat.memory.pins.pin import Pin
from ctxchat.memory.progress import Progress
from ctxchat.memory.recall.embeddings import Embeddings
from ctxchat.memory.recall.query import Query
from ctxchat.memory.store.keywords import query_terms
from ctxchat.memory.text import shorten

MOST_RELEVANT = 3
MOST_EMBEDDED = 200
"""Pins further down in priority are matched by their words alone."""
LEAST_SCORE, LEAST_FOR_A_RULE, CERTAIN_SCORE = 0.45, 0.3, 0.75
NEAR_BEST = 0.2


class Match(NamedTuple):
    pin: Pin
    score: float
    """The cosine, plus half the share of the query's terms that the pin has."""

    @property
    def is_rule(self) -> bool:
        """To overlook an allergy costs more than to repeat it for nothing."""
        return self.pin.locked or self.pin.kind in ("prohibition", "limit")

    @property
    def is_certain(self) -> bool:
        return self.is_rule or self.score >= CERTAIN_SCORE


def pin_texts(dictionary: Dictionary) -> list[str]:
    """What is embedded of each pin, in order of priority."""
    return [shorten(pin.entry, 300) for pin in dictionary.by_priority[:MOST_EMBEDDED]]


def relevant_pins(
    dictionary: Dictionary, query: Query, embeddings: Embeddings | None, progress: Progress
) -> list[Match]:
    """The best first."""
    if not dictionary.pins or query.is_small_talk:
        return []
    cosines: dict[int, float] = {}
    if embeddings:
        vectors = embeddings.embed([query.text, *pin_texts(dictionary)], progress)
        cosines = dict(enumerate((vectors[1:] @ vectors[0]).tolist()))
    scored = []
    for index, pin in enumerate(dictionary.by_priority):
        shared = len(_terms(pin.entry).intersection(query.terms)) / len(query.terms)
        match = Match(pin, cosines[index] + shared / 2 if index in cosines else shared**0.5)
        if match.score >= (LEAST_FOR_A_RULE if match.is_rule else LEAST_SCORE):
            scored.append(match)
    scored.sort(key=lambda match: -match.score)
    return [match for match in scored[:MOST_RELEVANT] if match.score >= scored[0].score - NEAR_BEST]


@lru_cache(maxsize=4096)
def _terms(text: str) -> frozenset[str]:
    return frozenset(query_terms(text))
