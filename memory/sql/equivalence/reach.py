"""Whether a bound on rows is large enough to mean something.

`COUNT(*) > 10` and `COUNT(*) > 20` agree on every small database. So a bounded check counts only
if databases of its size can reach each case that depends on a number of rows.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

from ctxchat.memory.sql.equivalence.plan import Combine, Scan, Top, parts
from ctxchat.memory.sql.equivalence.values import (
    COUNT,
    FORMULA,
    TOTAL,
    Row,
    Truth,
    Value,
    both,
    either,
    how_many,
    negated,
    terms_of,
)


class Reach:
    def __init__(self) -> None:
        self._ways: dict[tuple[str, Hashable], list[Truth]] = defaultdict(list)
        self.comparisons = 0

    @property
    def goals(self) -> list[tuple[str, Truth]]:
        """What each is, and that it is reached."""
        return [(what, either(*ways)) for (what, _), ways in self._ways.items()]

    def gave(self, key: Hashable, rows: Sequence[Row]) -> None:
        self._ways["give a query any result", key] += (row.present for row in rows)

    def compared(self, key: Hashable, a: Value, b: Value, is_reached: Truth) -> None:
        """A count must be able to pass what it meets, and a total to be under, at and over it."""
        counts = {a.counted, b.counted}
        if {"null", "truth"} & {a.kind, b.kind} or counts == {COUNT}:
            return
        self.comparisons += 1
        if FORMULA in counts:  # As in COUNT(b) > 0.9 * COUNT(*), where no goal would do.
            self._ways["settle a formula over counts", key].append(False)
        is_known, (x, y) = both(is_reached, negated(a.null), negated(b.null)), terms_of(a, b)
        ways = [x < y, x == y, x > y] if TOTAL in counts else [x > y if a.counted else x < y]
        for number, way in enumerate(ways):
            self._ways["pass a number that a count meets", (key, number)].append(
                both(is_known, way)
            )

    def met(self, key: Hashable, is_met: Truth) -> None:
        self._ways["meet the conditions on a count", key].append(is_met)

    def passed(self, key: Hashable, rows: Sequence[Row], is_reached: Truth) -> None:
        """Order and duplicates only show in two rows."""
        enough = how_many(row.present for row in rows) >= min(len(rows), 2)
        self._ways["meet the conditions on a count twice", key].append(both(is_reached, enough))

    def combined(
        self, key: Hashable, left: Sequence[Row], right: Sequence[Row], is_reached: Truth
    ) -> None:
        for x, y in itertools.product(left, right):
            for index, (a, b) in enumerate(zip(x.values, y.values, strict=True)):
                if bool(a.counted) != bool(b.counted):
                    self.compared((key, index), a, b, both(is_reached, x.present, y.present))

    def cut(self, top: Top, rows: Sequence[Row], is_reached: Truth) -> None:
        if (kept := top.offset + (top.limit or 0)) > 1 and len(rows) > 1:
            is_cut = both(is_reached, how_many(row.present for row in rows) > kept)
            self._ways["pass a LIMIT", top].append(is_cut)


def rows_at_once(node: object) -> Counter[str]:
    """For each table, how many of its rows one row of the result is made from, groups aside."""
    if isinstance(node, Scan):
        return Counter([node.table])
    if isinstance(node, Combine) and node.name == "union":
        return rows_at_once(node.left) | rows_at_once(node.right)
    return sum(map(rows_at_once, parts(node)), Counter())
