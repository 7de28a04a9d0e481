"""Scores texts by the terms that they share with a query. A rare term counts for more."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TypeVar

Key = TypeVar("Key")


def idf(documents: int, having: int) -> float:
    """Return BM25's inverse document frequency, for a term that `having` of the documents have."""
    return math.log1p((max(documents - having, 0) + 0.5) / (having + 0.5))


def term_weights(query: Iterable[str], documents: Sequence[Collection[str]]) -> dict[str, float]:
    """Return the IDF of each query term. A term that no document has counts as if one had it."""
    having = {term: sum(term in document for document in documents) for term in query}
    return {term: idf(len(documents), max(count, 1)) for term, count in having.items()}


def shared_weight(weights: Mapping[str, float], document: Collection[str]) -> float:
    """Return the weight of the query's terms that the document has."""
    return math.fsum(weight for term, weight in weights.items() if term in document)


def index_scores(
    postings: Mapping[str, Sequence[Key]], documents: int, newest: int = 0
) -> dict[Key, float]:
    """Return each document's share of the query's weight, from an inverted index.

    `postings` has, for each term of the query, the documents with that term, the oldest first. With
    `newest`, only so many of them get a score for it. A query of only common terms scores low.
    """
    weights = {term: idf(documents, len(keys)) for term, keys in postings.items() if keys}
    whole = max(math.fsum(weights.values()), idf(documents, 1))
    scores: dict[Key, float] = defaultdict(float)
    for term, weight in weights.items():
        for key in set(postings[term][-newest:]):
            scores[key] += weight / whole
    return scores
