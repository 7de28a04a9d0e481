"""Queries that are proved equivalent, and so need only one place in a prompt."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from ctxchat.memory.digest import digest
from ctxchat.memory.progress import Progress
from ctxchat.memory.sql.anchors import Anchor, node_id
from ctxchat.memory.store.database import Database

PROVER_VERSION = 2
"""Part of each stored verdict's key. Raise it when a proof of the last version may be wrong."""
SECONDS = 1.0
NEWEST, MOST_TRIED = 200, 3
"""Of a chat's anchors, and of the earlier ones that are like one of them."""


def _key(earlier: str, later: str) -> str:
    return digest(PROVER_VERSION, earlier, later)


class Twins:
    def __init__(self, db: Database, chat: str, anchors: Sequence[Anchor]) -> None:
        self._db = db
        self._chat = chat
        self._anchors = anchors[-NEWEST:]

    @cached_property
    def firsts(self) -> dict[str, str]:
        """By name, for each anchor that repeats or is equivalent to an earlier one, the first."""
        known, firsts = self._known(), dict[str, str]()
        for earlier, later in self._pairs():
            if earlier.text == later.text or known.get(_key(earlier.text, later.text)):
                firsts[later.name] = firsts.get(earlier.name, earlier.name)
        return firsts

    @property
    def by_id(self) -> dict[str, str]:
        """The same, as nodes of the graph."""
        return {node_id(later): node_id(first) for later, first in self.firsts.items()}

    def prove(self, progress: Progress) -> None:
        """Put the pairs that are new to the solver."""
        known = self._known()
        texts = dict.fromkeys((a.text, b.text) for a, b in self._pairs() if a.text != b.text)
        waiting = [pair for pair in texts if _key(*pair) not in known]
        for done, pair in enumerate(waiting):
            from ctxchat.memory.sql.equivalence.verdict import is_proved

            progress.report("Comparing queries", done, len(waiting))
            row = (self._chat, _key(*pair), is_proved(*pair, SECONDS, progress))
            with self._db.write(derived=True) as db:
                db.execute("INSERT OR IGNORE INTO proofs VALUES (?, ?, ?)", row)

    def _known(self) -> dict[str, bool]:
        sql = "SELECT pair, is_proved FROM proofs WHERE chat = ?"
        return dict(self._db.rows(sql, self._chat)) if self._anchors else {}

    def _pairs(self) -> Iterator[tuple[Anchor, Anchor]]:
        """Those with the same tables, columns and values. Short names may be aliases."""
        alike: dict[object, list[Anchor]] = defaultdict(list)
        for anchor in self._anchors:
            key: object = anchor.text
            if anchor.is_sql and not anchor.code.is_damaged:
                key = frozenset(n for n in anchor.names if len(n.encode()) > 2 or n.isdigit())
            yield from ((earlier, anchor) for earlier in alike[key][-MOST_TRIED:])
            alike[key].append(anchor)
