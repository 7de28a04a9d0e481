"""Checks that a bound on rows is large enough to mean something.

`COUNT(*) > 10` and `COUNT(*) > 20` agree on every small database. So a bounded check counts only if
databases of its size can reach each case that depends on a number of rows.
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
    """Collects the goals that a database must be able to reach, while plans are evaluated."""

    def __init__(self) -> None:
        self._conditions: dict[tuple[str, Hashable], list[Truth]] = defaultdict(list)
        self.comparisons = 0

    @property
    def goals(self) -> list[tuple[str, Truth]]:
        """Return each goal's description, and the condition that a database reaches it."""
        return [(description, either(*ways)) for (description, _), ways in self._conditions.items()]

    def require_a_row(self, key: Hashable, rows: Sequence[Row]) -> None:
        self._conditions["give a query any result", key] += (row.present for row in rows)

    def require_comparison(self, key: Hashable, a: Value, b: Value, is_reached: Truth) -> None:
        """A count must be able to exceed the other side, and a total to be under, at and over it.

        Each of these cases is a goal of its own.
        """
        counts = {a.counted, b.counted}
        if {"null", "truth"} & {a.kind, b.kind} or counts == {COUNT}:
            return
        self.comparisons += 1
        if FORMULA in counts:  # As in COUNT(b) > 0.9 * COUNT(*), where no goal would do.
            self._conditions["settle a formula over counts", key].append(False)
        is_known, (x, y) = both(is_reached, negated(a.null), negated(b.null)), terms_of(a, b)
        ways = [x < y, x == y, x > y] if TOTAL in counts else [x > y if a.counted else x < y]
        for number, way in enumerate(ways):
            self._conditions["pass a number that a count meets", (key, number)].append(
                both(is_known, way)
            )

    def require_true(self, key: Hashable, is_met: Truth) -> None:
        """Add the goal that some database within the bound meets this condition on a count."""
        self._conditions["meet the conditions on a count", key].append(is_met)

    def require_two_rows(self, key: Hashable, rows: Sequence[Row], is_reached: Truth) -> None:
        """Two rows must be able to pass the filter, as order and duplicates only show in two."""
        enough = how_many(row.present for row in rows) >= min(len(rows), 2)
        self._conditions["meet the conditions on a count twice", key].append(
            both(is_reached, enough)
        )

    def require_set_comparisons(
        self, key: Hashable, left: Sequence[Row], right: Sequence[Row], is_reached: Truth
    ) -> None:
        """A set operation compares its sides' columns, so a count in one of them sets a goal."""
        for x, y in itertools.product(left, right):
            for index, (a, b) in enumerate(zip(x.values, y.values, strict=True)):
                if bool(a.counted) != bool(b.counted):
                    self.require_comparison(
                        (key, index), a, b, both(is_reached, x.present, y.present)
                    )

    def require_rows_past_limit(self, top: Top, rows: Sequence[Row], is_reached: Truth) -> None:
        if (kept := top.offset + (top.limit or 0)) > 1 and len(rows) > 1:
            is_cut = both(is_reached, how_many(row.present for row in rows) > kept)
            self._conditions["pass a LIMIT", top].append(is_cut)


def rows_at_once(node: object) -> Counter[str]:
    """Count the rows of each table that go into one row of the result, ignoring groups."""
    if isinstance(node, Scan):
        return Counter([node.table])
    if isinstance(node, Combine) and node.name == "union":
        return rows_at_once(node.left) | rows_at_once(node.right)
    return sum(map(rows_at_once, parts(node)), Counter())
