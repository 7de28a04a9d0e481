"""The bounded check: evaluates plans on a small symbolic database.

A result is a fixed list of rows, each with the condition under which it is present.
"""

import itertools
from collections.abc import Hashable, Iterator, Sequence
from functools import reduce

import z3

from ctxchat.memory.sql.equivalence.arithmetic import rounded_total
from ctxchat.memory.sql.equivalence.assumptions import Assumption
from ctxchat.memory.sql.equivalence.comparisons import collated, compounded, has_equal_forms
from ctxchat.memory.sql.equivalence.database import SymbolicDatabase
from ctxchat.memory.sql.equivalence.evaluator import Environment, Evaluator, Problem, any_of
from ctxchat.memory.sql.equivalence.plan import (
    Aggregate,
    AnyRow,
    Call,
    Column,
    Combine,
    Filter,
    Group,
    Join,
    Key,
    Plan,
    Project,
    ScalarSubquery,
    Scan,
    Top,
    UndecidedError,
    Values,
    walk,
)
from ctxchat.memory.sql.equivalence.reach import Reach
from ctxchat.memory.sql.equivalence.values import (
    COUNT,
    NULL_VALUE,
    TOTAL,
    Row,
    Term,
    Truth,
    Value,
    both,
    common_kind,
    either,
    first_of,
    how_many,
    if_then_else,
    negated,
    opaque,
    pick,
    same,
    terms_of,
    variable,
)

MAX_JOINED_ROWS = 2000
ZERO = Value("integer", z3.IntVal(0))


class BoundedEvaluator(Evaluator):
    def __init__(self, problem: Problem, database: SymbolicDatabase) -> None:
        super().__init__(problem)
        self._tables = database.tables
        self._cached_rows: dict[tuple[Plan, int], list[Row]] = {}
        self._orders: dict[Hashable, int] = {}
        self.reach = Reach()

    def differ(self, a: Plan, b: Plan) -> Truth:
        """Return the condition that some row occurs more often in one result than in the other."""
        differ = self._bags_differ(self._comparable_rows(a, b), self._comparable_rows(b, a))
        cuts = any(isinstance(plan, Top) and plan.cuts for plan in (a, b))
        if cuts and self.problem.row_order(a) != self.problem.row_order(b):
            # The plans read rows in different orders, so their LIMITs may break ties differently.
            return either(
                differ, self._bags_differ(*(self._rows(p, Environment()) for p in (a, b)))
            )
        return differ

    def _bags_differ(self, *results: Sequence[Row]) -> Truth:
        if Assumption.FORMS not in self.problem.assumed:
            results = tuple([row.with_forms() for row in result] for result in results)
        rows = [row for result in results for row in result]
        if len({len(row.values) for row in rows}) != 1:
            return either(*(row.present for row in rows))
        kinds = map(common_kind, zip(*(row.values for row in rows), strict=True))
        witness = [variable(f"witness {n} {kind}", kind) for n, kind in enumerate(kinds)]
        count_a, count_b = (
            how_many(both(row.present, same(row.values, witness)) for row in result)
            for result in results
        )
        return count_a != count_b

    def subquery(self, node: AnyRow | ScalarSubquery, env: Environment) -> Value:
        """Return a scalar subquery's first value, or whether any row passes an EXISTS or IN."""
        rows = self._rows(node.source, env)
        if isinstance(node, ScalarSubquery):
            value = first_of([(row.present, row.values[0]) for row in rows])
            return value._replace(affinity=rows[0].values[0].affinity)
        false = Value("truth", False)
        return any_of(
            [if_then_else(r.present, self.value(node.test, env.within(r)), false) for r in rows]
        )

    def on_counted_call(
        self, node: Call, arguments: Sequence[Value], result: Value, env: Environment
    ) -> None:
        if node.name in ("=", "in", "<", ">", "is", "holds"):
            a, b, *_ = (*arguments, ZERO)
            self.reach.require_comparison(id(node), a, b, env.is_reached)
        elif node.name == "and":
            self.reach.require_true(id(node), both(env.is_reached, result.is_true))

    def _comparable_rows(self, plan: Plan, other: Plan) -> list[Row]:
        """Return the plan's rows, in a form that can be compared with those of `other` as a bag.

        If either plan sorts or limits, each row gets two more columns: its rank, and the number of
        rows kept. Rows that tie share a rank, so equal bags mean that the same results are
        possible, however a database breaks its ties.
        """
        if not isinstance(plan, Top) and not isinstance(other, Top):
            rows = self._rows(plan, Environment())
            self.reach.require_a_row(id(plan), rows)
            return rows
        rows = self._rows(plan.source if isinstance(plan, Top) else plan, Environment())
        self.reach.require_a_row(id(plan), rows)
        top = plan if isinstance(plan, Top) else Top(plan, len(rows[0].values))
        if not isinstance(other, Top) or (top.offset, top.limit) != (other.offset, other.limit):
            self.reach.require_rows_past_limit(top, rows, True)
        kept = how_many(row.present for row in rows) - top.offset
        kept = kept if top.limit is None else pick(kept < top.limit, kept, z3.IntVal(top.limit))
        ranked = []
        for row in rows:
            self.problem.seconds_left()
            rank = how_many(both(r.present, _sorts_before(r, row, top.keys, False)) for r in rows)
            rank_and_count = (Value("integer", rank - top.offset), Value("integer", kept))
            is_within_limit = top.limit is None or rank < top.offset + top.limit
            ranked.append(
                Row(both(row.present, is_within_limit), row.values[: top.width] + rank_and_count)
            )
        return ranked

    def _rows(self, plan: Plan, env: Environment) -> list[Row]:
        level = len(env.rows)
        if any(isinstance(node, Column) and node.level < level for node in walk(plan)):
            return list(self._evaluated(plan, env))
        # A part that both queries share is evaluated once, and so breaks its ties alike.
        if (plan, level) not in self._cached_rows:
            self._cached_rows[plan, level] = list(
                self._evaluated(plan, env._replace(is_reached=True))
            )
        return self._cached_rows[plan, level]

    def _evaluated(self, plan: Plan, env: Environment) -> Iterator[Row]:
        match plan:
            case Scan():
                yield from self._tables[plan.table]
            case Values():
                yield from (self.values(row, Row(True, ()), env) for row in plan.rows)
            case Filter():
                inputs, comparisons_before = self._rows(plan.source, env), self.reach.comparisons
                rows = [self.filtered(row, plan.test, env) for row in inputs]
                yield from rows
                if self.reach.comparisons > comparisons_before:
                    self.reach.require_two_rows(id(plan), rows, env.is_reached)
            case Project():
                yield from (self.values(plan.columns, r, env) for r in self._rows(plan.source, env))
            case Join():
                yield from self._joined(plan, env)
            case Group():
                yield from self._grouped(plan, env)
            case Combine():
                yield from self._combined(plan, env)
            case Top():
                yield from self._limited(plan, env)

    def _joined(self, plan: Join, env: Environment) -> Iterator[Row]:
        left, right = self._rows(plan.left, env), self._rows(plan.right, env)
        if len(left) * len(right) > MAX_JOINED_ROWS:
            raise UndecidedError("a join has too many rows to check")

        def paired(a: Row, b: Row) -> Row:
            row = Row(both(a.present, b.present), a.values + b.values)
            return self.filtered(row, plan.test, env)

        pairs = [[paired(a, b) for b in right] for a in left]
        yield from itertools.chain(*pairs)
        if plan.side in ("LEFT", "FULL"):
            for a, pairs_of_a in zip(left, pairs, strict=True):
                is_unmatched = both(a.present, *(negated(pair.present) for pair in pairs_of_a))
                yield Row(is_unmatched, a.values + (NULL_VALUE,) * plan.widths[1])
        if plan.side in ("RIGHT", "FULL"):
            for index, b in enumerate(right):
                is_unmatched = both(b.present, *(negated(line[index].present) for line in pairs))
                yield Row(is_unmatched, (NULL_VALUE,) * plan.widths[0] + b.values)

    def _grouped(self, plan: Group, env: Environment) -> Iterator[Row]:
        """Yield a row for each input row, which is present only if it is the first of its group."""
        rows = self._rows(plan.source, env)
        keys = [self.values(plan.keys, row, env) for row in rows]
        equals_earlier = self._equals_earlier(keys)
        read_order = (
            self.problem.row_order(plan.source),
            plan.clause == "compound" and self.problem.row_order(plan),
        )
        order = self._orders.setdefault(read_order, len(self._orders))
        inputs = [
            self._aggregate_inputs(aggregate, rows, equals_earlier, env)
            for aggregate in plan.aggregates
        ]
        for first, key in enumerate(keys if plan.keys else [Row(True, ())]):
            self.problem.seconds_left()
            members = [True, *(row[first] for row in equals_earlier[first + 1 :])]
            results = []
            for aggregate, arguments in zip(plan.aggregates, inputs, strict=True):
                if plan.keys:
                    arguments = list(map(Row.only_if, arguments[first:], members))
                results.append(self._aggregated(aggregate, arguments, order))
            is_first = both(key.present, *map(negated, equals_earlier[first]))
            columns = (
                zip(key.values, *(row.values for row in keys), strict=True) if plan.keys else ()
            )
            kept = (self._representative(column[0], column, order) for column in columns)
            yield Row(is_first, (*kept, *results))

    def _representative(self, value: Value, column: Sequence[Value], order: int) -> Value:
        """Return the one that SQLite keeps of the column's values that are equal to `value`."""
        if Assumption.ORDER in self.problem.assumed or not has_equal_forms(column):
            return value
        kept = opaque(f"kept in order {order}", [value])
        return kept._replace(null=value.null, affinity=value.affinity, collation=value.collation)

    def _aggregated(self, node: Aggregate, rows: Sequence[Row], order: int) -> Value:
        """Return the aggregate. Groupings that read their rows alike have the same `order`."""
        members = [(row.present, row.values[0]) for row in rows]
        exact = _exactly_aggregated(node, members)
        if node.name in ("min", "max"):
            return self._representative(exact, [value for _, value in members], order)
        if node.name not in ("sum", "avg") or Assumption.EXACT in self.problem.assumed:
            return exact
        return rounded_total(node.name, order, members, exact)

    def _aggregate_inputs(
        self,
        node: Aggregate,
        rows: Sequence[Row],
        equals_earlier: list[list[Truth]],
        env: Environment,
    ) -> list[Row]:
        """Return the aggregate's argument in each row, present only where the aggregate uses it."""
        arguments = [self.values([node.argument], row, env) for row in rows]
        if node.name != "any":
            arguments = [row.only_if(negated(row.values[0].null)) for row in arguments]
        if not node.distinct:
            return arguments
        return [
            row.only_if(negated(either(*map(both, in_group, repeats))))
            for row, in_group, repeats in zip(
                arguments, equals_earlier, self._equals_earlier(arguments), strict=True
            )
        ]

    def _equals_earlier(self, rows: Sequence[Row]) -> list[list[Truth]]:
        """Return, for each row and each earlier one, the condition that it is present and equal."""
        conditions, rows = [], list(map(_collated, rows))
        for index, row in enumerate(rows):
            self.problem.seconds_left()
            conditions.append([both(r.present, same(r.values, row.values)) for r in rows[:index]])
        return conditions

    def _combined(self, plan: Combine, env: Environment) -> Iterator[Row]:
        left, right = self._rows(plan.left, env), self._rows(plan.right, env)
        rows = compounded([*left, *right])
        left, right = rows[: len(left)], rows[len(left) :]
        self.reach.require_set_comparisons(id(plan), left, right, env.is_reached)
        if plan.name == "union":
            yield from (*left, *right)
            return
        right = list(map(_collated, right))
        for row, earlier in zip(left, self._equals_earlier(left), strict=True):
            self.problem.seconds_left()
            values = _collated(row).values
            matches = how_many(both(r.present, same(r.values, values)) for r in right)
            is_matched = how_many(earlier) < matches
            yield row.only_if(is_matched if plan.name == "intersect" else negated(is_matched))

    def _limited(self, plan: Top, env: Environment) -> Iterator[Row]:
        rows = self._rows(plan.source, env)
        self.reach.require_rows_past_limit(plan, rows, env.is_reached)
        tie_breakers = [z3.FreshInt() for _ in rows]  # A database may break ties in any way.
        for index, row in enumerate(rows):
            self.problem.seconds_left()
            is_kept = True
            if plan.cuts:
                wins = (
                    breaker < tie_breakers[index] + int(n < index)
                    for n, breaker in enumerate(tie_breakers)
                )
                rank = how_many(
                    both(r.present, _sorts_before(r, row, plan.keys, tie))
                    for r, tie in zip(rows, wins, strict=True)
                )
                is_kept = both(
                    rank >= plan.offset, plan.limit is None or rank < plan.offset + plan.limit
                )
            yield Row(both(row.present, is_kept), row.values[: plan.width])


def _collated(row: Row) -> Row:
    return Row(row.present, tuple(map(collated, row.values)))


def _sorts_before(a: Row, b: Row, keys: Sequence[Key], on_tie: Truth) -> Truth:
    """Return the condition that row `a` sorts before row `b`, which is `on_tie` if they tie."""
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
        freely_chosen = [(both(is_in, z3.FreshBool()), value) for is_in, value in members]
        return first_of([*freely_chosen, *members])._replace(
            affinity=first.affinity, collation=first.collation
        )
    if node.name in ("min", "max"):

        def better(best: Value, member: tuple[Truth, Value]) -> Value:
            x, y = terms_of(collated(member[1]), collated(best._replace(collation=first.collation)))
            is_better = either(best.null, x < y if node.name == "min" else x > y)
            return if_then_else(both(member[0], is_better), member[1], best)

        return reduce(better, members, NULL_VALUE)
    count = how_many(is_in for is_in, _ in members)
    if node.name == "count":
        return Value("integer", count, False, COUNT)
    kind = common_kind(value for _, value in members)
    if kind == "truth":
        kind = "integer"
    elif kind not in ("integer", "real"):
        kind = "number"
    total: Term = z3.Sum(
        [pick(is_in, value.as_kind(kind).term, z3.IntVal(0)) for is_in, value in members]
    )
    if node.name == "avg":  # Dividing by a variable is not linear, so each count is a case.
        kind, whole = "real", total * z3.RealVal(1)
        for n in range(2, len(members) + 1):
            total = pick(count == n, whole / n, total)
    is_real = kind == "real" or either(*(both(is_in, value.is_real) for is_in, value in members))
    return Value(kind, total, negated(either(*(is_in for is_in, _ in members))), TOTAL, is_real)
