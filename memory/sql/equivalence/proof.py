"""Proves two plans equal on every database, by matching them row for row.

A plan is read as a sum of products. Each product takes one row from each of some tables, and under
a condition gives a row. Two products over the same tables are equal if their conditions and rows
are. What needs many rows at once, such as a grouping, counts as one more table: the same one
wherever its input is proved the same.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import z3

from ctxchat.memory.sql.equivalence.evaluator import Evaluator, Place, Problem
from ctxchat.memory.sql.equivalence.plan import (
    Combine,
    Filter,
    Group,
    Join,
    Kind,
    Only,
    Plan,
    Project,
    Scalar,
    Scan,
    Some,
    Top,
    Values,
    columns,
)
from ctxchat.memory.sql.equivalence.values import (
    NOTHING,
    Row,
    Truth,
    Value,
    both,
    common_kind,
    either,
    negated,
    same,
    variable,
)

Tables = tuple[str, ...]
_AGGREGATE_KINDS: dict[str, Kind] = {"count": "integer", "avg": "real"}


class _Product(NamedTuple):
    tables: Tables
    row: Row


Bag = Sequence[_Product]


class Prover(Evaluator):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._derived: list[tuple[object, Sequence[Bag]]] = []

    def proves(self, a: Plan, b: Plan) -> bool:
        if len({isinstance(plan, Top) and bool(plan.keys) for plan in (a, b)}) > 1:
            return False
        return self._are_equal(*(self._bag(plan, Place()) for plan in (a, b)))

    def subquery(self, node: Some | Only, place: Place) -> Value:
        bag = self._bag(node.source, place)
        if isinstance(node, Only):
            return variable(self._name("only", bag), _kinds(bag)[0])
        tested = [(p, self.value(node.test, place.within(p.row))) for p in bag]
        is_true = self._has_rows([_only_if(p, test.is_true) for p, test in tested])
        is_open = self._has_rows([_only_if(p, test.null) for p, test in tested])
        return Value("truth", is_true, both(is_open, negated(is_true)))

    def _bag(self, plan: Plan, place: Place, before: Tables = ()) -> Bag:
        """`before` are the tables to its left in a join."""
        match plan:
            case Scan():
                table = self.problem.schema[plan.table]
                own = [(kind, table.allows_null(name)) for name, kind in table.columns.items()]
                return _scan(f"table {plan.table}", own, place, before)
            case Values():
                return [_Product(before, self.values(r, Row(True, ()), place)) for r in plan.rows]
            case Filter():
                bag = self._bag(plan.source, place, before)
                return [_Product(p.tables, self.filtered(p.row, plan.test, place)) for p in bag]
            case Project():
                bag = self._bag(plan.source, place, before)
                return [_Product(p.tables, self.values(plan.columns, p.row, place)) for p in bag]
            case Join():
                return list(self._joined(plan, place, before))
            case Combine(name="union"):
                return [
                    p for side in (plan.left, plan.right) for p in self._bag(side, place, before)
                ]
        name, kinds = self._derived_table(plan, place)
        return _scan(name, [(kind, True) for kind in kinds], place, before)

    def _derived_table(self, plan: Group | Top | Combine, place: Place) -> tuple[str, list[Kind]]:
        if isinstance(plan, Combine):
            bags = [self._bag(side, place) for side in (plan.left, plan.right)]
            return self._name(plan.name, *bags), _kinds(bags[0])
        if isinstance(plan, Top):
            every = columns(len(place.rows), max([plan.width, *(k.index + 1 for k in plan.keys)]))
            read: tuple[Scalar, ...] = (
                *every[: plan.width],
                *(every[key.index] for key in plan.keys),
            )
            bag = self._bag(Project(plan.source, read), place)
            how = (
                [(key.descending, key.nulls_first) for key in plan.keys],
                plan.offset,
                plan.limit,
            )
            return self._name(how, bag), _kinds(bag)[: plan.width]
        read = (*plan.keys, *(aggregate.argument for aggregate in plan.aggregates))
        bag = self._bag(Project(plan.source, read), place)
        kinds = _kinds(bag)
        for index, aggregate in enumerate(plan.aggregates, len(plan.keys)):
            if aggregate.name == "sum" and kinds[index] not in ("integer", "real"):
                kinds[index] = "number"
            kinds[index] = _AGGREGATE_KINDS.get(aggregate.name, kinds[index])
        return self._name([(a.name, a.distinct) for a in plan.aggregates], bag), kinds

    def _joined(self, plan: Join, place: Place, before: Tables) -> Iterator[_Product]:
        def paired(own: _Product, with_: Plan, is_left: bool) -> Bag:
            found = []
            for tables, other in self._bag(with_, place, own.tables):
                values = own.row.values + other.values if is_left else other.values + own.row.values
                row = Row(both(own.row.present, other.present), values)
                found.append(_Product(tables, self.filtered(row, plan.test, place)))
            return found

        for left in self._bag(plan.left, place, before):
            yield from (pairs := paired(left, plan.right, True))
            if plan.side in ("LEFT", "FULL"):
                padded = Row(left.row.present, left.row.values + (NOTHING,) * plan.widths[1])
                yield _Product(left.tables, padded.only_if(negated(self._has_rows(pairs, left))))
        for right in self._bag(plan.right, place, before) if plan.side in ("RIGHT", "FULL") else ():
            padded = Row(right.row.present, (NOTHING,) * plan.widths[0] + right.row.values)
            is_matched = self._has_rows(paired(right, plan.left, False), right)
            yield _Product(right.tables, padded.only_if(negated(is_matched)))

    def _has_rows(self, bag: Bag, beside: _Product | None = None) -> Truth:
        """`beside` has the tables whose rows are given, and not looked for."""
        bare = [_Product(p.tables, Row(p.row.present, ())) for p in self._possible(bag)]
        given = sorted(beside.tables) if beside else []
        return bool(bare) and z3.Bool(self._name(("exists", given), bare))

    def _name(self, operator: object, *bags: Bag) -> str:
        """Equal for the same operator on equal bags."""
        key, bags = (operator, [_kinds(bag) for bag in bags]), tuple(map(_with_forms, bags))
        for number, (other, inputs) in enumerate(self._derived):
            if other == key and all(map(self._are_equal, bags, inputs)):
                return f"derived {number}"
        self._derived.append((key, bags))
        return f"derived {len(self._derived) - 1}"

    def _are_equal(self, a: Bag, b: Bag) -> bool:
        unmatched = self._possible(b)
        for product in self._possible(a):
            matches = (n for n, other in enumerate(unmatched) if self._match(product, other))
            if (index := next(matches, None)) is None:
                return False
            del unmatched[index]
        return not unmatched

    def _match(self, a: _Product, b: _Product) -> bool:
        if sorted(a.tables) != sorted(b.tables) or len(a.row.values) != len(b.row.values):
            return False
        agree = both(a.row.present, b.row.present, same(a.row.values, b.row.values))
        return self.problem.example(either(a.row.present, b.row.present), negated(agree)) is None

    def _possible(self, bag: Bag) -> list[_Product]:
        example = self.problem.example
        return [p for p in bag if p.row.present is True or example(p.row.present) is not None]


def _scan(table: str, own: Sequence[tuple[Kind, bool]], place: Place, before: Tables) -> Bag:
    # Named by where it stands, the row is the same variable in both plans.
    table = f"{table} at {len(place.rows)}"
    row = f"{table}, row {before.count(table)}"
    values = tuple(variable(f"{row}, {n}", *column) for n, column in enumerate(own))
    return [_Product((*before, table), Row(True, values))]


def _with_forms(bag: Bag) -> Bag:
    """What an operator makes of 5 and of 5.0 is equal, but may not stay so."""

    def row(own: Row) -> Row:
        forms = (Value("truth", value.is_real, value.null) for value in own.values)
        return Row(own.present, (*own.values, *forms))

    return [_Product(product.tables, row(product.row)) for product in bag]


def _only_if(product: _Product, test: Truth) -> _Product:
    return product._replace(row=product.row.only_if(test))


def _kinds(bag: Bag) -> list[Kind]:
    return [common_kind(column) for column in zip(*(p.row.values for p in bag), strict=True)]
