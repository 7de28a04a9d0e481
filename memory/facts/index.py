"""Finds the few standing facts that a new statement may bear on, for the pair model to judge."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice

from ctxchat.memory.facts.fact import Fact, FactId

BY_VECTOR, BY_TERMS = 4, 2
MOST_SCANNED = 600
"""The vectors of so many of the latest facts are compared. Older ones are found by their terms."""
MOST_A_TERM = 24


@dataclass
class FactIndex:
    vectors: dict[FactId, bytes] = field(default_factory=dict)
    """By chain, the latest last. A fact that was typed by hand has none."""
    by_term: dict[str, tuple[FactId, ...]] = field(default_factory=dict)

    def copy(self) -> "FactIndex":
        return FactIndex(dict(self.vectors), dict(self.by_term))

    def add(self, fact: Fact) -> None:
        old = self.vectors.pop(fact.chain, b"")
        self.vectors[fact.chain] = fact.statement.vector or old
        for term in fact.terms:
            others = (chain for chain in self.by_term.get(term, ()) if chain != fact.chain)
            self.by_term[term] = (*others, fact.chain)[-MOST_A_TERM:]

    def remove(self, chain: FactId) -> None:
        self.vectors.pop(chain, None)

    def candidates(self, new: Fact, standing: Mapping[FactId, Fact]) -> dict[Fact, float]:
        """The nearest by vector, those that share the rarest terms, and the latest.

        Each comes with how far its cosine falls short of the nearest one's.
        """
        latest = list(islice(reversed(self.vectors), MOST_SCANNED))
        sharing = self._sharing_terms(new)
        cosines = self._cosines(new, [*latest, *sharing])
        nearest = sorted(cosines, key=lambda chain: -cosines[chain])[:BY_VECTOR]
        earlier = (chain for chain in latest if standing[chain].id[0] != new.id[0])
        by_hand = (chain for chain in latest if not self.vectors[chain])
        best = max(cosines.values(), default=0)
        return {
            standing[chain]: best - cosines.get(chain, best)
            for chain in (*nearest, *sharing, *islice(earlier, 1), *islice(by_hand, 2))
        }

    def _sharing_terms(self, new: Fact) -> list[FactId]:
        scores: dict[FactId, float] = defaultdict(float)
        for term in sorted(new.terms):
            chains = [chain for chain in self.by_term.get(term, ()) if chain in self.vectors]
            for chain in chains:
                scores[chain] += 1 / len(chains)
        return sorted(scores, key=lambda chain: (scores[chain], chain), reverse=True)[:BY_TERMS]

    def _cosines(self, new: Fact, chains: list[FactId]) -> dict[FactId, float]:
        chains = [chain for chain in chains if self.vectors[chain]]
        if not new.statement.vector or not chains:
            return {}
        import numpy as np  # It stays out of start-up.

        rows = np.frombuffer(b"".join(map(self.vectors.__getitem__, chains)), np.float32)
        cosines = rows.reshape(len(chains), -1) @ np.frombuffer(new.statement.vector, np.float32)
        return dict(zip(chains, cosines.tolist(), strict=True))
