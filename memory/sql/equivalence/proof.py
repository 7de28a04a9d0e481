"""Proves two plans equal on every database, by matching them row for row.

A plan is read as a sum of products. Each product takes one row from each of some tables, and under
a condition gives a row. Two products over the same tables are equal if their conditions and rows
are. An operator that needs many rows at once, such as a grouping, counts as one more table, and two
such tables are the same if their inputs are proved equal.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import z3

from ctxchat.memory.sql.equivalence.comparisons import compounded, has_equal_forms
from ctxchat.memory.sql.equivalence.evaluator import Environment, Evaluator, Problem
from ctxchat.memory.sql.equivalence.plan import (
    Aggregate,
    AnyRow,
    Combine,
    Filter,
    Group,
    Join,
    Kind,
    Plan,
    Project,
    Scalar,
    ScalarSubquery,
    Scan,
    Top,
    Values,
    columns,
    is_sorted,
)
from ctxchat.memory.sql.equivalence.values import (
    BINARY,
    NULL_VALUE,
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
MAX_ROWS = 2**48
"""No SQLite file has room for more rows than this, so it bounds every COUNT."""


class _Product(NamedTuple):
    tables: Tables
    row: Row


Bag = Sequence[_Product]


class Prover(Evaluator):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._derived: list[tuple[object, Sequence[Bag]]] = []

    def proves(self, a: Plan, b: Plan) -> bool:
        if is_sorted(a) != is_sorted(b):
            return False
        return self._are_equal(*(_with_forms(self._bag(plan, Environment())) for plan in (a, b)))

    def subquery(self, node: AnyRow | ScalarSubquery, env: Environment) -> Value:
        bag = self._bag(node.source, env)
        if isinstance(node, ScalarSubquery):
            return _some_value_of(self._derived_name("only", bag), _columns(bag)[0])._replace(
                collation=""
            )
        tested = [(p, self.value(node.test, env.within(p.row))) for p in bag]
        is_true = self._has_rows([_only_if(p, test.is_true) for p, test in tested])
        has_null = self._has_rows([_only_if(p, test.null) for p, test in tested])
        return Value("truth", is_true, both(has_null, negated(is_true)))

    def _bag(self, plan: Plan, env: Environment, before: Tables = ()) -> Bag:
        """Return the plan as a sum of products. `before` has the tables to its left in a join."""
        match plan:
            case Scan():
                table = self.problem.schema[plan.table]

                def cell(name: str, index: int) -> Value:
                    column = list(table.columns)[index]
                    return self.problem.cell(name, plan.table, column, column not in table.not_null)

                return _scan(f"table {plan.table}", len(table.columns), cell, env, before)
            case Values():
                return [_Product(before, self.values(r, Row(True, ()), env)) for r in plan.rows]
            case Filter():
                bag = self._bag(plan.source, env, before)
                return [_Product(p.tables, self.filtered(p.row, plan.test, env)) for p in bag]
            case Project():
                bag = self._bag(plan.source, env, before)
                return [_Product(p.tables, self.values(plan.columns, p.row, env)) for p in bag]
            case Join():
                return list(self._joined(plan, env, before))
            case Combine(name="union"):
                sides = (self._bag(side, env, before) for side in (plan.left, plan.right))
                return _compounded([product for side in sides for product in side])
        return self._derived_table(plan, env, before)

    def _derived_table(self, plan: Group | Top | Combine, env: Environment, before: Tables) -> Bag:
        """Return a scan of the table that stands for an operator on many rows at once."""
        aggregates: dict[int, Aggregate] = {}
        if isinstance(plan, Combine):
            bags = [self._bag(side, env) for side in (plan.left, plan.right)]
            input_columns = _columns(_compounded([*bags[0], *bags[1]]))
            operator: object = plan.name
            width, depends_on_order = len(input_columns), any(map(has_equal_forms, input_columns))
        elif isinstance(plan, Top):
            all_columns = columns(
                len(env.rows), max([plan.width, *(k.index + 1 for k in plan.keys)])
            )
            needed: tuple[Scalar, ...] = (
                *all_columns[: plan.width],
                *(all_columns[k.index] for k in plan.keys),
            )
            bags = [self._bag(Project(plan.source, needed), env)]
            input_columns, width = _columns(bags[0]), plan.width
            operator = ([(k.descending, k.nulls_first) for k in plan.keys], plan.offset, plan.limit)
            ties_show = plan.ties_show or any(map(has_equal_forms, input_columns))
            depends_on_order = plan.cuts and ties_show
        else:
            needed = (*plan.keys, *(aggregate.argument for aggregate in plan.aggregates))
            bags = [self._bag(Project(plan.source, needed), env)]
            input_columns, width = _columns(bags[0]), len(needed)
            aggregates = dict(enumerate(plan.aggregates, len(plan.keys)))
            operator = [(aggregate.name, aggregate.distinct) for aggregate in plan.aggregates]
            depends_on_order = any(
                _depends_on_order(aggregates.get(n), c) for n, c in enumerate(input_columns)
            )
        # A UNION keeps the last of equal rows, where DISTINCT and GROUP BY keep the first.
        is_compound = isinstance(plan, Group) and plan.clause == "compound"
        source = plan if isinstance(plan, Combine) or is_compound else plan.source
        order = self.problem.row_order(source) if depends_on_order else None
        collations = [
            {value.collation for value in column} - {"", BINARY} for column in input_columns
        ]
        table = self._derived_name((operator, order, collations), *bags)

        def cell(name: str, index: int) -> Value:
            return _aggregated(name, aggregates.get(index), input_columns[index])

        return _scan(table, width, cell, env, before)

    def _joined(self, plan: Join, env: Environment, before: Tables) -> Iterator[_Product]:
        def paired(product: _Product, other_side: Plan, is_left: bool) -> Bag:
            pairs = []
            for tables, other in self._bag(other_side, env, product.tables):
                first, second = (product.row, other) if is_left else (other, product.row)
                row = Row(both(product.row.present, other.present), first.values + second.values)
                pairs.append(_Product(tables, self.filtered(row, plan.test, env)))
            return pairs

        for left in self._bag(plan.left, env, before):
            pairs = paired(left, plan.right, is_left=True)
            yield from pairs
            if plan.side in ("LEFT", "FULL"):
                padded = Row(left.row.present, left.row.values + (NULL_VALUE,) * plan.widths[1])
                yield _Product(left.tables, padded.only_if(negated(self._has_rows(pairs, left))))
        if plan.side in ("RIGHT", "FULL"):
            for right in self._bag(plan.right, env, before):
                padded = Row(right.row.present, (NULL_VALUE,) * plan.widths[0] + right.row.values)
                is_matched = self._has_rows(paired(right, plan.left, is_left=False), right)
                yield _Product(right.tables, padded.only_if(negated(is_matched)))

    def _has_rows(self, bag: Bag, fixed: _Product | None = None) -> Truth:
        """Return the condition that the bag has a row, with the rows of `fixed` held constant."""
        without_values = [_Product(p.tables, Row(p.row.present, ())) for p in self._possible(bag)]
        fixed_tables = sorted(fixed.tables) if fixed else []
        return bool(without_values) and z3.Bool(
            self._derived_name(("exists", fixed_tables), without_values)
        )

    def _derived_name(self, operator: object, *bags: Bag) -> str:
        """Return a table name that is the same for the same operator on provably equal bags."""
        key = (operator, [list(map(_column_kind, _columns(bag))) for bag in bags])
        bags = tuple(map(_with_forms, bags))
        for number, (other, inputs) in enumerate(self._derived):
            if other == key and all(map(self._are_equal, bags, inputs)):
                return f"derived {number}"
        self._derived.append((key, bags))
        return f"derived {len(self._derived) - 1}"

    def _are_equal(self, a: Bag, b: Bag) -> bool:
        unmatched = self._possible(b)
        for product in self._possible(a):
            matches = (
                n for n, other in enumerate(unmatched) if self._products_match(product, other)
            )
            if (index := next(matches, None)) is None:
                return False
            del unmatched[index]
        return not unmatched

    def _products_match(self, a: _Product, b: _Product) -> bool:
        if sorted(a.tables) != sorted(b.tables) or len(a.row.values) != len(b.row.values):
            return False
        agree = both(a.row.present, b.row.present, same(a.row.values, b.row.values))
        return self.problem.solve(either(a.row.present, b.row.present), negated(agree)) is None

    def _possible(self, bag: Bag) -> list[_Product]:
        """Return the products whose condition can be true."""
        solve = self.problem.solve
        return [p for p in bag if p.row.present is True or solve(p.row.present) is not None]


def _scan(
    table: str, width: int, cell: Callable[[str, int], Value], env: Environment, before: Tables
) -> Bag:
    # The row is named by its table, depth and occurrence, so both plans get the same variables.
    table = f"{table} at {len(env.rows)}"
    row = f"{table}, row {before.count(table)}"
    values = tuple(cell(f"{row}, {index}", index) for index in range(width))
    return [_Product((*before, table), Row(True, values))]


def _some_value_of(name: str, column: Sequence[Value]) -> Value:
    """Return a variable for one of the values in a column."""
    first = next((value for value in column if value is not NULL_VALUE), NULL_VALUE)
    return variable(name, _column_kind(column))._replace(
        affinity=first.affinity,
        collation=first.collation,
        is_stored=all(value.is_never_whole_real for value in column),
    )


def _aggregated(name: str, aggregate: Aggregate | None, column: Sequence[Value]) -> Value:
    """Return a variable for an aggregate over the column or, without one, for a group's key."""
    if not aggregate or aggregate.name == "any":
        return _some_value_of(name, column)
    if aggregate.name == "count":
        count = variable(name, "integer", may_be_null=False)
        is_possible = both(count.term >= 0, count.term <= MAX_ROWS)
        return count._replace(term=pick(is_possible, count.term, z3.IntVal(0)))
    if aggregate.name in ("min", "max"):
        return _some_value_of(name, column)._replace(affinity="", collation="")
    kind: Kind = "integer" if _column_kind(column) in ("integer", "truth") else "number"
    return variable(name, "real" if aggregate.name == "avg" else kind)


def _depends_on_order(aggregate: Aggregate | None, column: Sequence[Value]) -> bool:
    """Whether this aggregate, or else this key of a group, can change with the order of rows."""
    if not aggregate or aggregate.name in ("min", "max"):
        return has_equal_forms(column)
    if aggregate.name == "sum":
        return _column_kind(column) not in ("integer", "truth")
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


def _column_kind(column: Sequence[Value]) -> Kind:
    kind = common_kind(column)
    # SQLite turns an integer that overflows into a real. `is_real` can be a formula of the solver.
    may_overflow = kind == "integer" and any(value.is_real is not False for value in column)
    return "number" if may_overflow else kind
