"""Queries that are proved equivalent, and so need only one place in a prompt."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from ctxchat.memory.core.hashing import stable_hash
from ctxchat.memory.core.progress import Progress
from ctxchat.memory.sql.anchors import Anchor, node_id
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.derived import DerivedCache

PROVER_VERSION = 2
"""Raise this version when a stored proof may be wrong, so that all are made again."""
SECONDS = 1.0
MAX_ANCHORS = 200
"""Only this many of a chat's newest anchors are compared."""
MAX_TRIED = 3
"""Each anchor is compared with at most this many earlier ones."""


class EquivalentQueries:
    def __init__(self, db: Database, anchors: Sequence[Anchor]) -> None:
        self._proofs = DerivedCache(db, "proof", PROVER_VERSION, bool)
        self._anchors = anchors[-MAX_ANCHORS:]

    @cached_property
    def canonical(self) -> dict[str, str]:
        """Map the name of each anchor that repeats earlier ones to the name of the first."""
        canonical: dict[str, str] = {}
        for earlier, later in self._candidate_pairs():
            if earlier.text == later.text or self._is_proved(earlier, later):
                canonical[later.name] = canonical.get(earlier.name, earlier.name)
        return canonical

    @property
    def canonical_nodes(self) -> dict[str, str]:
        """Return `canonical` with the graph's node ids in place of names."""
        return {node_id(later): node_id(first) for later, first in self.canonical.items()}

    def prove(self, progress: Progress) -> None:
        """Run the solver on each pair that it has not seen, and store its verdicts."""
        waiting = [
            (earlier, later)
            for earlier, later in self._candidate_pairs()
            if earlier.text != later.text and self._is_proved(earlier, later) is None
        ]
        verdicts: dict[str, bool] = {}  # The same two texts can meet in several messages.
        for earlier, later in progress.each("Comparing queries", waiting):
            from ctxchat.memory.sql.equivalence.verdict import is_proved  # z3 is slow to import.

            if (key := stable_hash(earlier.text, later.text)) not in verdicts:
                verdicts[key] = is_proved(earlier.text, later.text, SECONDS, progress)
            self._proofs.put(later.message.id, verdicts[key], key)

    def _is_proved(self, earlier: Anchor, later: Anchor) -> bool | None:
        """Return None if the solver has not seen the pair."""
        return self._proofs.get(later.message.id, stable_hash(earlier.text, later.text))

    def _candidate_pairs(self) -> Iterator[tuple[Anchor, Anchor]]:
        """Yield each (earlier, later) pair with the same tables, columns and values.

        Names of one or two letters are ignored, because they may be aliases.
        """
        alike: dict[object, list[Anchor]] = defaultdict(list)
        for anchor in self._anchors:
            key: object = anchor.text
            if anchor.is_sql and not anchor.code.is_damaged:
                key = frozenset(n for n in anchor.names if len(n.encode()) > 2 or n.isdigit())
            yield from ((earlier, anchor) for earlier in alike[key][-MAX_TRIED:])
            alike[key].append(anchor)
