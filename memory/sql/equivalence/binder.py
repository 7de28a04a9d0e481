"""From sqlglot's tree of a query to a plan."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sqlglot import exp

from ctxchat.memory.sql.equivalence.plan import (
    TRUE,
    Aggregate,
    Column,
    Combine,
    Filter,
    Group,
    Join,
    Key,
    Plan,
    Project,
    Scalar,
    Scan,
    Top,
    UndecidedError,
    Values,
    call,
    columns,
    rebuilt,
    walk,
)
from ctxchat.memory.sql.equivalence.scalars import Bound, Scalars, only_has, unsupported
from ctxchat.memory.sql.equivalence.schema import Schema
from ctxchat.memory.sql.equivalence.scope import (
    AmbiguousError,
    Field,
    NoColumnError,
    Scope,
    index_of,
    owners_in,
    under,
)

REST = "other_columns"
"""The column of a guessed table that stands for all those which no query names."""
MOST_QUERIES = 200
_ENDING = ("with_", "order", "limit", "offset")


class Binder:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._queries = 0

    def query(self, node: exp.Expr, outer: Scope) -> Bound:
        self._queries += 1
        if self._queries > MOST_QUERIES:
            raise UndecidedError(f"it has over {MOST_QUERIES} subqueries, once WITH is written out")
        if views := node.args.get("with_"):
            only_has(views, "expressions")
            names = [view.alias.lower() for view in views.expressions]
            for number, view in enumerate(views.expressions):
                if any(table.name.lower() in names[number:] for table in view.find_all(exp.Table)):
                    raise UndecidedError(
                        f"{view.alias} refers to itself or to a later part of WITH"
                    )
                outer = replace(outer, views={**outer.views, view.alias.lower(): (view, outer)})
        if isinstance(node, exp.Select):
            return self._select(node, outer)
        plan, fields = self._whole(node, outer)
        results: list[Scalar] = list(columns(len(outer.levels), len(fields)))
        keys = self._keys(node, results, fields, outer.within(fields))
        if len(results) > len(fields):
            plan = Project(plan, tuple(results))
        return Bound(_ended(node, plan, len(fields), keys), fields)

    def _whole(self, node: exp.Expr, outer: Scope) -> Bound:
        """A query that is not a SELECT, short of its ORDER BY and LIMIT."""
        if isinstance(node, exp.Subquery):
            only_has(node, "this", "alias", *_ENDING)
            return self.query(node.this, outer)
        if isinstance(node, exp.Values):
            of = Scalars(outer.within([]), self.query).of
            rows = tuple(tuple(map(of, row.expressions or [row])) for row in node.expressions)
            if len(set(map(len, rows))) != 1:
                raise unsupported(node)
            return Bound(Values(rows), [Field("", f"column{n + 1}") for n in range(len(rows[0]))])
        if not isinstance(node, exp.SetOperation):
            raise unsupported(node)
        only_has(node, "this", "expression", "distinct", *_ENDING)
        (left, fields), (right, others) = (self.query(n, outer) for n in (node.left, node.right))
        if len(fields) != len(others):
            raise UndecidedError(f"the sides of {node.key.upper()} differ in their columns")
        every = columns(len(outer.levels), len(fields))
        if not node.args.get("distinct"):
            return Bound(Combine(node.key, left, right), fields)
        if node.key == "union":
            return Bound(Group(Combine(node.key, left, right), every, clause="compound"), fields)
        return Bound(Combine(node.key, Group(left, every, clause="compound"), right), fields)

    def _select(self, node: exp.Select, outer: Scope) -> Bound:
        clauses = ("expressions", "from_", "joins", "where", "group", "having", "distinct")
        only_has(node, *clauses, *_ENDING)
        source = Bound(Values(((),)), [])
        if from_ := node.args.get("from_"):
            source = self._joined(self._source(from_.this, outer), node, outer)
        plan, scope = source.plan, outer.within(source.fields)
        results, fields = self._results(node, scope)
        aliases = {e.alias.lower(): e.this for e in node.expressions if isinstance(e, exp.Alias)}
        # A column goes before an alias, and a guessed table may have one of any name.
        for table in (table for table in self._schema.values() if table.is_guessed):
            aliases = {name: value for name, value in aliases.items() if name in table.lacks}
        scope = replace(scope, aliases=aliases)
        scalars, width = Scalars(scope, self.query), len(results)
        if where := node.args.get("where"):
            plan = Filter(plan, scalars.test(where.this))
        keys = self._keys(node, results, fields, scope)
        by: list[Scalar] = []
        if group := node.args.get("group"):
            only_has(group, "expressions")
            given = map(_unwrapped, group.expressions)
            by = [results[_place(e, width)] if e.is_int else scalars.of(e) for e in given]
        having = scalars.test(node.args["having"].this) if node.args.get("having") else TRUE
        plan = _projected(plan, by, having, results, scope.level)
        if distinct := node.args.get("distinct"):
            only_has(distinct)
            every = columns(scope.level, len(results))
            sorted_by = tuple(Aggregate("any", column, scope.level) for column in every[width:])
            plan = Group(plan, every[:width], sorted_by, "distinct")
        return Bound(_ended(node, plan, width, keys), fields)

    def _results(self, node: exp.Select, scope: Scope) -> tuple[list[Scalar], list[Field]]:
        results: list[Scalar] = []
        fields, given = [], scope.levels[-1]
        for result in node.expressions:
            if not (result.is_star and isinstance(result, exp.Star | exp.Column)):
                results.append(Scalars(scope, self.query).of(result))
                is_named = isinstance(result, exp.Alias | exp.Column)
                fields.append(Field("", result.alias_or_name.lower() if is_named else ""))
                continue
            only_has(result.find(exp.Star) or result)
            if not (indexes := under(given, result.text("table").lower())):
                raise unsupported(result)
            results += (Column(scope.level, index) for index in indexes)
            fields += (given[index]._replace(table="", is_merged=False) for index in indexes)
        return results, fields

    def _keys(
        self, node: exp.Expr, results: list[Scalar], fields: Sequence[Field], scope: Scope
    ) -> tuple[Key, ...]:
        """Those of ORDER BY. One that is not among the results is added to them."""
        keys, names = [], [field.name for field in fields]
        for ordered in node.args["order"].expressions if node.args.get("order") else ():
            only_has(ordered, "this", "desc", "nulls_first")
            by = _unwrapped(ordered.this)
            if by.is_int:
                index = _place(by, len(fields))
            elif isinstance(by, exp.Column) and not by.table and by.name.lower() in names:
                index = names.index(by.name.lower())
                if names.count(by.name.lower()) > 1:
                    raise AmbiguousError(f"ORDER BY {by.name} is ambiguous")
            else:
                value = Scalars(scope, self.query).of(by)
                results += [value] * (value not in results)
                index = results.index(value)
            keys.append(Key(index, *(bool(ordered.args.get(f)) for f in ("desc", "nulls_first"))))
        return tuple(keys)

    def _source(self, node: exp.Expr, outer: Scope) -> Bound:
        if isinstance(node, exp.Subquery) and isinstance(node.this, exp.Table) and not node.alias:
            return self._source(node.this, outer)  # Joins in parentheses.
        if not isinstance(node, exp.Table):
            return _named(self._as_table(node, outer), node, node.alias)
        only_has(node, "this", "alias", "joins", "db")
        name = ".".join(part.name for part in node.parts).lower()
        if name in outer.views:
            view, scope = outer.views[name]
            unseen = ((),) * (len(outer.levels) - len(scope.levels))
            found = self._as_table(view.this, replace(scope, levels=(*scope.levels, *unseen)))
            found = _named(found, view, name)
        elif table := self._schema.get(name):
            if table.is_collated:
                raise UndecidedError(f"{name} has a column with a collation")
            rest = {REST: name} if table.is_guessed else {}
            fields = [Field("", column, rest_of=rest.get(column, "")) for column in table.columns]
            found = Bound(Scan(name), fields)
        else:
            raise UndecidedError(f"the schema has no table {name}")
        return self._joined(_named(found, node, node.alias_or_name), node, outer)

    def _as_table(self, node: exp.Expr, outer: Scope) -> Bound:
        """Bind a subquery in FROM, whose results SQLite compares as it does columns."""
        plan, fields = self.query(node, outer)
        results = (call("column", column) for column in columns(len(outer.levels), len(fields)))
        return Bound(Project(plan, tuple(results)), fields)

    def _joined(self, left: Bound, node: exp.Expr, outer: Scope) -> Bound:
        for join in node.args.get("joins") or ():
            only_has(join, "this", "on", "using", "side", "kind", "method")
            right, level = self._source(join.this, outer), len(outer.levels)
            fields, widths = [*left.fields, *right.fields], (len(left.fields), len(right.fields))
            test = Scalars(outer.within(fields), self.query).test
            tests = [test(join.args["on"])] if join.args.get("on") else []
            for name in _shared_names(join, left.fields, right.fields):
                a, b = _index(left.fields, name), widths[0] + _index(right.fields, name)
                fields[b] = fields[b]._replace(is_merged=True)
                tests.append(call("=", Column(level, a), Column(level, b)))
            left = Bound(
                Join(left.plan, right.plan, call("and", *tests), join.side, widths), fields
            )
        return left


def _projected(
    plan: Plan, by: Sequence[Scalar], having: Scalar, results: Sequence[Scalar], level: int
) -> Plan:
    """The results, over groups if there are any."""
    aggregates: list[Aggregate] = []

    def is_own(node: object) -> bool:
        return isinstance(node, Aggregate) and node.level == level

    def lifted(node: Any) -> Any:
        if node in by:
            return Column(level, by.index(node))
        if isinstance(node, Column) and node.level == level:
            node = Aggregate("any", node, level)
        if not is_own(node):
            return rebuilt(node, lifted)
        aggregates.extend([node] * (node not in aggregates))
        return Column(level, len(by) + aggregates.index(node))

    after = (having, tuple(results))
    if by or any(map(is_own, walk(after))):
        after = lifted(after)
        plan = Group(plan, tuple(by), tuple(aggregates))
    return Project(Filter(plan, after[0]), after[1])


def _ended(node: exp.Expr, plan: Plan, width: int, keys: tuple[Key, ...]) -> Plan:
    limit, offset = (_count(node.args.get(name)) for name in ("limit", "offset"))
    if not keys and limit is None and not offset:
        return plan
    # The standard leaves open which rows those are, but people count on the inner order.
    if not keys and any(isinstance(part, Top) and part.keys for part in walk(plan)):
        raise UndecidedError("a LIMIT relies on the order of a subquery")
    return Top(plan, width, keys, offset or 0, limit)


def _unwrapped(node: exp.Expr) -> exp.Expr:
    return node.unnest() if isinstance(node, exp.Paren) else node


def _count(node: exp.Expr | None) -> int | None:
    if not node:
        return None
    count, options = node.args.get("count") or node.expression, node.args.get("limit_options")
    if options:
        only_has(options, "rows")
    if not (isinstance(count, exp.Literal) and count.is_int):
        raise unsupported(node)
    return int(count.this)


def _place(number: exp.Expr, width: int) -> int:
    if not 1 <= number.to_py() <= width:
        raise UndecidedError(f"there is no column {number}")
    return int(number.to_py()) - 1


def _named(source: Bound, node: exp.Expr, table: str) -> Bound:
    names = [name.lower() for name in node.alias_column_names]
    names += [field.name for field in source.fields[len(names) :]]
    pairs = zip(source.fields, names, strict=False)
    return source._replace(fields=[f._replace(table=table.lower(), name=n) for f, n in pairs])


def _shared_names(join: exp.Join, left: Sequence[Field], right: Sequence[Field]) -> list[str]:
    names = [name.name.lower() for name in join.args.get("using") or ()]
    if join.method == "NATURAL":
        if owners_in([*left, *right]):
            raise UndecidedError("a NATURAL JOIN needs the schema")
        names = sorted({f.name for f in left} & {f.name for f in right} - {""})
    is_plain = join.kind in ("", "INNER", "OUTER", "CROSS") and join.method in ("", "NATURAL")
    if not is_plain or (names and join.side in ("RIGHT", "FULL")):
        raise unsupported(join)
    return names


def _index(fields: Sequence[Field], name: str) -> int:
    if (index := index_of(fields, "", name)) is None:
        raise NoColumnError(name, owners_in(fields))
    return index
