"""What a plan gives on a symbolic database, as rows that each may be there or not."""

import itertools
from collections.abc import Hashable, Iterator, Sequence
from functools import reduce

import z3

from ctxchat.memory.sql.equivalence.arithmetic import rounded_total
from ctxchat.memory.sql.equivalence.assumptions import Assumption
from ctxchat.memory.sql.equivalence.comparisons import collated, compounded, has_equal_forms
from ctxchat.memory.sql.equivalence.database import SymbolicDatabase
from ctxchat.memory.sql.equivalence.evaluator import Evaluator, Place, Problem, any_of
from ctxchat.memory.sql.equivalence.plan import (
    Aggregate,
    Call,
    Column,
    Combine,
    Filter,
    Group,
    Join,
    Key,
    Only,
    Plan,
    Project,
    Scan,
    Some,
    Top,
    UndecidedError,
    Values,
    walk,
)
from ctxchat.memory.sql.equivalence.reach import Reach
from ctxchat.memory.sql.equivalence.values import (
    COUNT,
    NOTHING,
    TOTAL,
    Row,
    Term,
    Truth,
    Value,
    both,
    chosen,
    common_kind,
    either,
    first_of,
    how_many,
    negated,
    opaque,
    pick,
    same,
    terms_of,
    variable,
)

MOST_ROWS = 2000
ZERO = Value("integer", z3.IntVal(0))


class Bounded(Evaluator):
    def __init__(self, problem: Problem, database: SymbolicDatabase) -> None:
        super().__init__(problem)
        self._tables = database.tables
        self._made: dict[tuple[Plan, int], list[Row]] = {}
        self._orders: dict[Hashable, int] = {}
        self.reach = Reach()

    def differ(self, a: Plan, b: Plan) -> Truth:
        """That some row is more often in one result than in the other."""
        differ = self._bags_differ(self._result(a, b), self._result(b, a))
        cuts = any(isinstance(plan, Top) and plan.cuts for plan in (a, b))
        if cuts and self.problem.row_order(a) != self.problem.row_order(b):
            # Each may then break its ties in a way of its own.
            return either(differ, self._bags_differ(*(self._rows(p, Place()) for p in (a, b))))
        return differ

    def _bags_differ(self, *results: Sequence[Row]) -> Truth:
        if Assumption.FORMS not in self.problem.assumed:
            results = tuple([row.with_forms() for row in result] for result in results)
        rows = [row for result in results for row in result]
        if len({len(row.values) for row in rows}) != 1:
            return either(*(row.present for row in rows))
        kinds = map(common_kind, zip(*(row.values for row in rows), strict=True))
        witness = [variable(f"witness {n} {kind}", kind) for n, kind in enumerate(kinds)]
        x, y = (how_many(both(r.present, same(r.values, witness)) for r in s) for s in results)
        return x != y

    def subquery(self, node: Some | Only, place: Place) -> Value:
        rows = self._rows(node.source, place)
        if isinstance(node, Only):
            value = first_of([(row.present, row.values[0]) for row in rows])
            return value._replace(affinity=rows[0].values[0].affinity)
        no = Value("truth", False)
        return any_of([chosen(r.present, self.value(node.test, place.within(r)), no) for r in rows])

    def called(self, node: Call, given: Sequence[Value], result: Value, place: Place) -> None:
        if node.name in ("=", "in", "<", ">", "is", "holds"):
            a, b, *_ = (*given, ZERO)
            self.reach.compared(id(node), a, b, place.is_reached)
        elif node.name == "and":
            self.reach.met(id(node), both(place.is_reached, result.is_true))

    def _result(self, plan: Plan, other: Plan) -> list[Row]:
        """Where order matters, each row also has how many sort before it, and how many are kept.

        Rows that tie share a rank. So equal bags mean the same choice of results, however a
        database breaks its ties.
        """
        if not isinstance(plan, Top) and not isinstance(other, Top):
            rows = self._rows(plan, Place())
            self.reach.gave(id(plan), rows)
            return rows
        rows = self._rows(plan.source if isinstance(plan, Top) else plan, Place())
        self.reach.gave(id(plan), rows)
        top = plan if isinstance(plan, Top) else Top(plan, len(rows[0].values))
        if not isinstance(other, Top) or (top.offset, top.limit) != (other.offset, other.limit):
            self.reach.cut(top, rows, True)
        kept = how_many(row.present for row in rows) - top.offset
        kept = kept if top.limit is None else pick(kept < top.limit, kept, z3.IntVal(top.limit))
        found = []
        for row in rows:
            self.problem.seconds_left()
            rank = how_many(both(r.present, _before(r, row, top.keys, False)) for r in rows)
            more = (Value("integer", rank - top.offset), Value("integer", kept))
            is_in_reach = top.limit is None or rank < top.offset + top.limit
            found.append(Row(both(row.present, is_in_reach), row.values[: top.width] + more))
        return found

    def _rows(self, plan: Plan, place: Place) -> list[Row]:
        level = len(place.rows)
        if any(isinstance(node, Column) and node.level < level for node in walk(plan)):
            return list(self._evaluated(plan, place))
        # A part that both queries share is evaluated once, and so breaks its ties alike.
        if (plan, level) not in self._made:
            self._made[plan, level] = list(self._evaluated(plan, place._replace(is_reached=True)))
        return self._made[plan, level]

    def _evaluated(self, plan: Plan, place: Place) -> Iterator[Row]:
        match plan:
            case Scan():
                yield from self._tables[plan.table]
            case Values():
                yield from (self.values(row, Row(True, ()), place) for row in plan.rows)
            case Filter():
                given, goals = self._rows(plan.source, place), self.reach.comparisons
                yield from (rows := [self.filtered(row, plan.test, place) for row in given])
                if self.reach.comparisons > goals:
                    self.reach.passed(id(plan), rows, place.is_reached)
            case Project():
                yield from (
                    self.values(plan.columns, r, place) for r in self._rows(plan.source, place)
                )
            case Join():
                yield from self._joined(plan, place)
            case Group():
                yield from self._grouped(plan, place)
            case Combine():
                yield from self._combined(plan, place)
            case Top():
                yield from self._limited(plan, place)

    def _joined(self, plan: Join, place: Place) -> Iterator[Row]:
        left, right = self._rows(plan.left, place), self._rows(plan.right, place)
        if len(left) * len(right) > MOST_ROWS:
            raise UndecidedError("a join has too many rows to check")

        def paired(a: Row, b: Row) -> Row:
            row = Row(both(a.present, b.present), a.values + b.values)
            return self.filtered(row, plan.test, place)

        pairs = [[paired(a, b) for b in right] for a in left]
        yield from itertools.chain(*pairs)
        for a, own in zip(left, pairs, strict=True) if plan.side in ("LEFT", "FULL") else ():
            is_alone = both(a.present, *(negated(pair.present) for pair in own))
            yield Row(is_alone, a.values + (NOTHING,) * plan.widths[1])
        for index, b in enumerate(right) if plan.side in ("RIGHT", "FULL") else ():
            is_alone = both(b.present, *(negated(own[index].present) for own in pairs))
            yield Row(is_alone, (NOTHING,) * plan.widths[0] + b.values)

    def _grouped(self, plan: Group, place: Place) -> Iterator[Row]:
        """The first row of each group stands for it."""
        rows = self._rows(plan.source, place)
        keys = [self.values(plan.keys, row, place) for row in rows]
        follows = self._follows(keys)
        read = (
            self.problem.row_order(plan.source),
            plan.clause == "compound" and self.problem.row_order(plan),
        )
        order = self._orders.setdefault(read, len(self._orders))
        inputs = [self._inputs(aggregate, rows, follows, place) for aggregate in plan.aggregates]
        for first, key in enumerate(keys if plan.keys else [Row(True, ())]):
            self.problem.seconds_left()
            members = [True, *(row[first] for row in follows[first + 1 :])]
            results = [
                self._aggregated(aggregate, list(map(Row.only_if, own[first:], members)), order)
                if plan.keys
                else self._aggregated(aggregate, own, order)
                for aggregate, own in zip(plan.aggregates, inputs, strict=True)
            ]
            is_first = both(key.present, *map(negated, follows[first]))
            columns = (
                zip(key.values, *(row.values for row in keys), strict=True) if plan.keys else ()
            )
            kept = (self._kept(column[0], column, order) for column in columns)
            yield Row(is_first, (*kept, *results))

    def _kept(self, value: Value, column: Sequence[Value], order: int) -> Value:
        """Return the one that stands for all values of the column that compare equal to it."""
        if Assumption.ORDER in self.problem.assumed or not has_equal_forms(column):
            return value
        kept = opaque(f"kept in order {order}", [value])
        return kept._replace(null=value.null, affinity=value.affinity, collation=value.collation)

    def _aggregated(self, node: Aggregate, rows: Sequence[Row], order: int) -> Value:
        """`order` is equal for groupings that read their rows in the same order."""
        members = [(row.present, row.values[0]) for row in rows]
        exact = _exactly_aggregated(node, members)
        if node.name in ("min", "max"):
            return self._kept(exact, [value for _, value in members], order)
        if node.name not in ("sum", "avg") or Assumption.EXACT in self.problem.assumed:
            return exact
        return rounded_total(node.name, order, members, exact)

    def _inputs(
        self, node: Aggregate, rows: Sequence[Row], follows: list[list[Truth]], place: Place
    ) -> list[Row]:
        """The aggregate's argument in each row, which is there only if it counts."""
        found = [self.values([node.argument], row, place) for row in rows]
        if node.name != "any":
            found = [row.only_if(negated(row.values[0].null)) for row in found]
        if not node.distinct:
            return found
        return [
            row.only_if(negated(either(*map(both, in_group, repeats))))
            for row, in_group, repeats in zip(found, follows, self._follows(found), strict=True)
        ]

    def _follows(self, rows: Sequence[Row]) -> list[list[Truth]]:
        """For each row and each one before it, that the earlier is there and equal."""
        found, rows = [], list(map(_collated, rows))
        for index, row in enumerate(rows):
            self.problem.seconds_left()
            found.append([both(r.present, same(r.values, row.values)) for r in rows[:index]])
        return found

    def _combined(self, plan: Combine, place: Place) -> Iterator[Row]:
        left, right = self._rows(plan.left, place), self._rows(plan.right, place)
        rows = compounded([*left, *right])
        left, right = rows[: len(left)], rows[len(left) :]
        self.reach.combined(id(plan), left, right, place.is_reached)
        if plan.name == "union":
            yield from (*left, *right)
            return
        right = list(map(_collated, right))
        for row, earlier in zip(left, self._follows(left), strict=True):
            self.problem.seconds_left()
            own = _collated(row).values
            others = how_many(both(r.present, same(r.values, own)) for r in right)
            is_matched = how_many(earlier) < others
            yield row.only_if(is_matched if plan.name == "intersect" else negated(is_matched))

    def _limited(self, plan: Top, place: Place) -> Iterator[Row]:
        rows = self._rows(plan.source, place)
        self.reach.cut(plan, rows, place.is_reached)
        luck = [z3.FreshInt() for _ in rows]  # A database may break ties in any way.
        for index, row in enumerate(rows):
            self.problem.seconds_left()
            is_kept = True
            if plan.cuts:
                wins = (x < luck[index] + int(n < index) for n, x in enumerate(luck))
                rank = how_many(
                    both(r.present, _before(r, row, plan.keys, tie))
                    for r, tie in zip(rows, wins, strict=True)
                )
                is_kept = both(
                    rank >= plan.offset, plan.limit is None or rank < plan.offset + plan.limit
                )
            yield Row(both(row.present, is_kept), row.values[: plan.width])


def _collated(row: Row) -> Row:
    return Row(row.present, tuple(map(collated, row.values)))


def _before(a: Row, b: Row, keys: Sequence[Key], on_tie: Truth) -> Truth:
    result = on_tie
    for key in reversed(keys):
        first, second = collated(a.values[key.index]), collated(b.values[key.index])
        x, y = terms_of(first, second)
        by_value = both(
            negated(first.null), negated(second.null), x > y if key.descending else x < y
        )
        null, other = (first, second) if key.nulls_first else (second, first)
        by_null = both(null.null, negated(other.null))
        result = either(by_value, by_null, both(same([first], [second]), result))
    return result


def _exactly_aggregated(node: Aggregate, members: Sequence[tuple[Truth, Value]]) -> Value:
    first = members[0][1]
    if node.name == "any":
        lucky = [(both(is_in, z3.FreshBool()), value) for is_in, value in members]
        return first_of([*lucky, *members])._replace(
            affinity=first.affinity, collation=first.collation
        )
    if node.name in ("min", "max"):

        def better(best: Value, member: tuple[Truth, Value]) -> Value:
            x, y = terms_of(collated(member[1]), collated(best._replace(collation=first.collation)))
            is_better = either(best.null, x < y if node.name == "min" else x > y)
            return chosen(both(member[0], is_better), member[1], best)

        return reduce(better, members, NOTHING)
    count = how_many(is_in for is_in, _ in members)
    if node.name == "count":
        return Value("integer", count, False, COUNT)
    kind = common_kind(value for _, value in members)
    kind = "integer" if kind == "truth" else kind if kind in ("integer", "real") else "number"
    total: Term = z3.Sum([pick(i, value.as_kind(kind).term, z3.IntVal(0)) for i, value in members])
    if node.name == "avg":  # Case by case, as dividing by a variable would not be linear.
        kind, whole = "real", total * z3.RealVal(1)
        for n in range(2, len(members) + 1):
            total = pick(count == n, whole / n, total)
    is_real = kind == "real" or either(*(both(is_in, value.is_real) for is_in, value in members))
    return Value(kind, total, negated(either(*(is_in for is_in, _ in members))), TOTAL, is_real)
