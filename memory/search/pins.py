"""Finds the pins that are relevant to a message."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from ctxchat.memory.core.pin import Pin
from ctxchat.memory.core.progress import Progress
from ctxchat.memory.core.protocols import Vectors
from ctxchat.memory.facts.pins.dictionary import Dictionary
from ctxchat.memory.language.scoring import shared_weight, term_weights
from ctxchat.memory.language.terms import search_terms, terms_of
from ctxchat.memory.language.text import shorten
from ctxchat.memory.search.query import Query

if TYPE_CHECKING:  # NumPy stays out of start-up.
    from ctxchat.memory.search.embeddings import Embeddings

MAX_RELEVANT = 3
MAX_EMBEDDED = 200
"""Only this many pins are embedded, by priority. The others are matched by their words alone."""
MIN_SCORE, MIN_RULE_SCORE, CERTAIN_SCORE = 0.45, 0.3, 0.75
NEAR_BEST = 0.2


class Match(NamedTuple):
    pin: Pin
    score: float
    """The pin's cosine with the query, plus half the share of the query's terms that it has.

    For a pin that is not embedded, it is the square root of that share.
    """

    @property
    def is_rule(self) -> bool:
        """A rule needs a lower score: to overlook an allergy costs more than to repeat it."""
        return self.pin.locked or self.pin.kind in ("prohibition", "limit")

    @property
    def is_certain(self) -> bool:
        return self.is_rule or self.score >= CERTAIN_SCORE


def pin_vectors(dictionary: Dictionary, embeddings: "Embeddings", progress: Progress) -> Vectors:
    """Return a row for each pin that is embedded, in order of priority."""
    pins = dictionary.by_priority[:MAX_EMBEDDED]
    texts = [shorten(pin.entry, 300) for pin in pins]
    # A locked pin can outlive its message, so there may be nothing to store its vector with.
    sources = [None if pin.locked or not pin.message else pin.message_id for pin in pins]
    return embeddings.embed_once(texts, sources, progress)


def relevant_pins(
    dictionary: Dictionary, query: Query, embeddings: "Embeddings | None", progress: Progress
) -> list[Match]:
    """Return the few pins that match the query best, the best first."""
    if not dictionary.pins or query.is_small_talk:
        return []
    cosines: dict[int, float] = {}
    if embeddings:
        vector = embeddings.embed([query.text], progress)[0]
        cosines = dict(enumerate((pin_vectors(dictionary, embeddings, progress) @ vector).tolist()))
    scored = []
    for index, pin in enumerate(dictionary.by_priority):
        shared = len(set(search_terms(pin.entry)).intersection(query.terms)) / len(query.terms)
        score = cosines[index] + shared / 2 if index in cosines else shared**0.5
        match = Match(pin, score)
        if match.score >= (MIN_RULE_SCORE if match.is_rule else MIN_SCORE):
            scored.append(match)
    scored.sort(key=lambda match: -match.score)
    return [match for match in scored[:MAX_RELEVANT] if match.score >= scored[0].score - NEAR_BEST]


def pins_mentioned(message: str, pins: Sequence[Pin]) -> list[Pin]:
    """Return the few pins that share most with the message's terms. Of equals, the later wins."""
    terms = [terms_of(pin.entry) for pin in pins]
    weights = term_weights(set(terms_of(message)) & set().union(*terms), terms)
    scores = [shared_weight(weights, pin_terms) for pin_terms in terms]
    best = sorted(range(len(pins)), key=lambda index: (scores[index], index), reverse=True)
    return [pins[index] for index in best[:MAX_RELEVANT] if scores[index]]
