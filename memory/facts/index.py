"""Finds the few current facts that a new statement may affect, for the pair model to judge."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from heapq import nlargest
from itertools import islice

from ctxchat.memory.facts.fact import Fact, FactId
from ctxchat.memory.facts.reader.labels import DISTANCES, EVEN_COSINE, LINK_SCALE
from ctxchat.memory.language.scoring import index_scores

BY_VECTOR, BY_TERMS = 4, 2
"""How many candidates are chosen by their vectors, and how many by shared terms."""
LATEST = 2
"""Where vectors cannot decide, this many of the latest facts are candidates too."""
MIN_LOG_ODDS = -6
"""A fact with lower log-odds of a link is skipped, so most statements need no comparison."""
TERMS_WEIGHT = 2
"""What a shared term adds to the log-odds, and what the lack of one takes from a distant fact.

Training dialogues are short. Among the many facts of a long chat, some vector is close by chance.
"""
MAX_SCANNED = 600
"""The vectors of this many of the latest facts are compared. Older facts are found by terms."""
MAX_PER_TERM = 24


@dataclass
class FactIndex:
    vectors: dict[FactId, bytes] = field(default_factory=dict)
    """Each chain's vector, the latest last. A typed fact keeps its predecessor's, or has none."""
    by_term: dict[str, tuple[FactId, ...]] = field(default_factory=dict)

    def copy(self) -> "FactIndex":
        return FactIndex(dict(self.vectors), dict(self.by_term))

    def add(self, fact: Fact) -> None:
        old = self.vectors.pop(fact.chain, b"")
        self.vectors[fact.chain] = fact.statement.vector or old
        for term in fact.terms:
            others = (chain for chain in self.by_term.get(term, ()) if chain != fact.chain)
            self.by_term[term] = (*others, fact.chain)[-MAX_PER_TERM:]

    def remove(self, chain: FactId) -> None:
        self.vectors.pop(chain, None)

    def candidates(self, new: Fact, current: Mapping[FactId, Fact]) -> dict[Fact, float | None]:
        """Return the facts to compare with the new one, each with the reader's log-odds of a link.

        The log-odds are None unless the reader scored both facts. It does not score a typed one.
        """
        latest = list(islice(reversed(self.vectors), MAX_SCANNED))
        sharing = self._sharing_terms(new)
        cosines = self._cosines(new, [*latest, *sharing])
        # "Forget that" says nothing of its subject, so the latest facts are always candidates.
        if not new.statement.reach or new.statement.kind == "forget":
            nearest = nlargest(BY_VECTOR, cosines, cosines.__getitem__)
            earlier = [chain for chain in latest if current[chain].id[0] != new.id[0]][:LATEST]
            return dict.fromkeys(current[chain] for chain in (*nearest, *sharing, *earlier))
        log_odds = {
            chain: _log_odds(new, current[chain], cosine) for chain, cosine in cosines.items()
        }
        typed = [chain for chain in latest if not current[chain].statement.vector][:LATEST]
        candidates: dict[Fact, float | None] = {}
        for chain in (*nlargest(BY_VECTOR, log_odds, log_odds.__getitem__), *sharing, *typed):
            if not (old := current[chain]).statement.vector:
                candidates[old] = None
            elif log_odds[chain] >= MIN_LOG_ODDS or new.sets_same_name(old):
                candidates[old] = log_odds[chain]
        return candidates

    def _sharing_terms(self, new: Fact) -> list[FactId]:
        postings = {
            term: [chain for chain in self.by_term.get(term, ()) if chain in self.vectors]
            for term in sorted(new.terms)
        }
        scores = index_scores(postings, len(self.vectors))
        return sorted(scores, key=lambda chain: (scores[chain], chain), reverse=True)[:BY_TERMS]

    def _cosines(self, new: Fact, chains: list[FactId]) -> dict[FactId, float]:
        chains = [chain for chain in chains if self.vectors[chain]]
        if not new.statement.vector or not chains:
            return {}
        import numpy as np  # NumPy is slow to import, so start-up must not load it.

        rows = np.frombuffer(b"".join(map(self.vectors.__getitem__, chains)), np.float32)
        cosines = rows.reshape(len(chains), -1) @ np.frombuffer(new.statement.vector, np.float32)
        return dict(zip(chains, cosines.tolist(), strict=True))


def _log_odds(new: Fact, old: Fact, cosine: float) -> float:
    distance = new.distance_to(old)
    by_reader = LINK_SCALE * (cosine - EVEN_COSINE) + new.statement.reach[distance]
    if not new.terms.isdisjoint(old.terms):
        return by_reader + TERMS_WEIGHT
    return by_reader - TERMS_WEIGHT if distance == DISTANCES - 1 else by_reader
