"""Queries that are proved equivalent, and so need only one place in a prompt."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from ctxchat.memory.core.digest import digest
from ctxchat.memory.core.progress import Progress
from ctxchat.memory.sql.anchors import Anchor, node_id
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.derived import DerivedCache

PROVER_VERSION = 2
"""Raise it when a proof of the last version may be wrong."""
SECONDS = 1.0
NEWEST, MOST_TRIED = 200, 3
"""Of a chat's anchors, and of the earlier ones that are like one of them."""


class EquivalentQueries:
    def __init__(self, db: Database, anchors: Sequence[Anchor]) -> None:
        self._proofs = DerivedCache(db, "proof", PROVER_VERSION, bool)
        self._anchors = anchors[-NEWEST:]

    @cached_property
    def canonical(self) -> dict[str, str]:
        """For each anchor that is equivalent to earlier ones, by name, the first of them."""
        canonical: dict[str, str] = {}
        for earlier, later in self._pairs():
            if earlier.text == later.text or self._is_proved(earlier, later):
                canonical[later.name] = canonical.get(earlier.name, earlier.name)
        return canonical

    @property
    def canonical_nodes(self) -> dict[str, str]:
        """The same map, with the ids that the anchors have in the graph."""
        return {node_id(later): node_id(first) for later, first in self.canonical.items()}

    def prove(self, progress: Progress) -> None:
        """Put the pairs that are new to the solver."""
        waiting = [
            (a, b) for a, b in self._pairs() if a.text != b.text and self._is_proved(a, b) is None
        ]
        verdicts: dict[str, bool] = {}  # The same two texts can meet in several messages.
        for earlier, later in progress.each("Comparing queries", waiting):
            from ctxchat.memory.sql.equivalence.verdict import is_proved  # z3 is slow to import.

            if (key := digest(earlier.text, later.text)) not in verdicts:
                verdicts[key] = is_proved(earlier.text, later.text, SECONDS, progress)
            self._proofs.put(later.message.id, verdicts[key], key)

    def _is_proved(self, earlier: Anchor, later: Anchor) -> bool | None:
        """Return None if the solver has not seen the pair."""
        return self._proofs.get(later.message.id, digest(earlier.text, later.text))

    def _pairs(self) -> Iterator[tuple[Anchor, Anchor]]:
        """Those with the same tables, columns and values. Short names may be aliases."""
        alike: dict[object, list[Anchor]] = defaultdict(list)
        for anchor in self._anchors:
            key: object = anchor.text
            if anchor.is_sql and not anchor.code.is_damaged:
                key = frozenset(n for n in anchor.names if len(n.encode()) > 2 or n.isdigit())
            yield from ((earlier, anchor) for earlier in alike[key][-MOST_TRIED:])
            alike[key].append(anchor)
