"""Proves two plans equal on every database, by matching them row for row.

A plan is read as a sum of products. Each product takes one row from each of some tables, and under
a condition gives a row. Two products over the same tables are equal if their conditions and rows
are. What needs many rows at once, such as a grouping, counts as one more table: the same one
wherever its input is proved the same.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import z3

from ctxchat.memory.sql.equivalence.comparisons import compounded, has_equal_forms
from ctxchat.memory.sql.equivalence.evaluator import Evaluator, Place, Problem
from ctxchat.memory.sql.equivalence.plan import (
    Aggregate,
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
    BINARY,
    NOTHING,
    Row,
    Truth,
    Value,
    both,
    common_kind,
    either,
    negated,
    pick,
    same,
    variable,
)

Tables = tuple[str, ...]
MOST_ROWS = 2**48
"""No SQLite file has room for more."""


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
        return self._are_equal(*(_with_forms(self._bag(plan, Place())) for plan in (a, b)))

    def subquery(self, node: Some | Only, place: Place) -> Value:
        bag = self._bag(node.source, place)
        if isinstance(node, Only):
            return _any_of(self._name("only", bag), _columns(bag)[0])._replace(collation="")
        tested = [(p, self.value(node.test, place.within(p.row))) for p in bag]
        is_true = self._has_rows([_only_if(p, test.is_true) for p, test in tested])
        is_open = self._has_rows([_only_if(p, test.null) for p, test in tested])
        return Value("truth", is_true, both(is_open, negated(is_true)))

    def _bag(self, plan: Plan, place: Place, before: Tables = ()) -> Bag:
        """`before` are the tables to its left in a join."""
        match plan:
            case Scan():
                table = self.problem.schema[plan.table]

                def cell(name: str, index: int) -> Value:
                    column = list(table.columns)[index]
                    return self.problem.cell(name, plan.table, column, column not in table.not_null)

                return _scan(f"table {plan.table}", len(table.columns), cell, place, before)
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
                sides = (self._bag(side, place, before) for side in (plan.left, plan.right))
                return _compounded([product for side in sides for product in side])
        return self._derived_table(plan, place, before)

    def _derived_table(self, plan: Group | Top | Combine, place: Place, before: Tables) -> Bag:
        aggregates: dict[int, Aggregate] = {}
        if isinstance(plan, Combine):
            bags = [self._bag(side, place) for side in (plan.left, plan.right)]
            given = _columns(_compounded([*bags[0], *bags[1]]))
            how: object = plan.name
            width, picks_rows = len(given), any(map(has_equal_forms, given))
        elif isinstance(plan, Top):
            every = columns(len(place.rows), max([plan.width, *(k.index + 1 for k in plan.keys)]))
            read: tuple[Scalar, ...] = (*every[: plan.width], *(every[k.index] for k in plan.keys))
            bags = [self._bag(Project(plan.source, read), place)]
            given, width = _columns(bags[0]), plan.width
            how = ([(k.descending, k.nulls_first) for k in plan.keys], plan.offset, plan.limit)
            ties_show = plan.ties_show or any(map(has_equal_forms, given))
            picks_rows = plan.cuts and ties_show
        else:
            read = (*plan.keys, *(aggregate.argument for aggregate in plan.aggregates))
            bags = [self._bag(Project(plan.source, read), place)]
            given, width = _columns(bags[0]), len(read)
            aggregates = dict(enumerate(plan.aggregates, len(plan.keys)))
            how = [(aggregate.name, aggregate.distinct) for aggregate in plan.aggregates]
            picks_rows = any(_depends_on_order(aggregates.get(n), c) for n, c in enumerate(given))
        # A UNION keeps the last of equal rows, where DISTINCT and GROUP BY keep the first.
        is_compound = isinstance(plan, Group) and plan.clause == "compound"
        source = plan if isinstance(plan, Combine) or is_compound else plan.source
        order = self.problem.row_order(source) if picks_rows else None
        collations = [{value.collation for value in column} - {"", BINARY} for column in given]
        table = self._name((how, order, collations), *bags)

        def cell(name: str, index: int) -> Value:
            return _aggregated(name, aggregates.get(index), given[index])

        return _scan(table, width, cell, place, before)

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
        key = (operator, [list(map(_kind, _columns(bag))) for bag in bags])
        bags = tuple(map(_with_forms, bags))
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


def _scan(
    table: str, width: int, cell: Callable[[str, int], Value], place: Place, before: Tables
) -> Bag:
    # Named by where it stands, the row is the same variable in both plans.
    table = f"{table} at {len(place.rows)}"
    row = f"{table}, row {before.count(table)}"
    values = tuple(cell(f"{row}, {index}", index) for index in range(width))
    return [_Product((*before, table), Row(True, values))]


def _any_of(name: str, column: Sequence[Value]) -> Value:
    """Return a variable for one of the values in a column."""
    first = next((value for value in column if value is not NOTHING), NOTHING)
    return variable(name, _kind(column))._replace(
        affinity=first.affinity,
        collation=first.collation,
        is_stored=all(value.is_never_whole_real for value in column),
    )


def _aggregated(name: str, aggregate: Aggregate | None, column: Sequence[Value]) -> Value:
    if not aggregate or aggregate.name == "any":
        return _any_of(name, column)
    if aggregate.name == "count":
        count = variable(name, "integer", may_be_null=False)
        is_possible = both(count.term >= 0, count.term <= MOST_ROWS)
        return count._replace(term=pick(is_possible, count.term, z3.IntVal(0)))
    if aggregate.name in ("min", "max"):
        return _any_of(name, column)._replace(affinity="", collation="")
    kind: Kind = "integer" if _kind(column) in ("integer", "truth") else "number"
    return variable(name, "real" if aggregate.name == "avg" else kind)


def _depends_on_order(aggregate: Aggregate | None, column: Sequence[Value]) -> bool:
    """Whether this aggregate, or else this key of a group, can change with the order of rows."""
    if not aggregate or aggregate.name in ("min", "max"):
        return has_equal_forms(column)
    if aggregate.name == "sum":
        return _kind(column) not in ("integer", "truth")
    return aggregate.name != "count"


def _compounded(bag: Bag) -> Bag:
    rows = compounded([product.row for product in bag])
    return [_Product(product.tables, row) for product, row in zip(bag, rows, strict=True)]


def _with_forms(bag: Bag) -> Bag:
    return [_Product(product.tables, product.row.with_forms()) for product in bag]


def _only_if(product: _Product, test: Truth) -> _Product:
    return product._replace(row=product.row.only_if(test))


def _columns(bag: Bag) -> list[Sequence[Value]]:
    return list(zip(*(product.row.values for product in bag), strict=True))


def _kind(column: Sequence[Value]) -> Kind:
    kind = common_kind(column)
    may_overflow = kind == "integer" and any(value.is_real is not False for value in column)
    return "number" if may_overflow else kind
