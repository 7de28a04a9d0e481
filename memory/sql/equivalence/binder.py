"""Resolves the names in sqlglot's tree of a query, and turns the tree into a plan."""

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
from ctxchat.memory.sql.equivalence.scalars import (
    Bound,
    ScalarBinder,
    refuse_other_args,
    unsupported,
)
from ctxchat.memory.sql.equivalence.schema import Schema
from ctxchat.memory.sql.equivalence.scope import (
    AmbiguousError,
    Field,
    NoColumnError,
    Scope,
    guessed_tables_in,
    index_of,
    star_indexes,
)

REST = "other_columns"
"""This column of a guessed table stands for all of its columns that no query names."""
MAX_QUERIES = 200
_OUTER_CLAUSES = ("with_", "order", "limit", "offset")


class Binder:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._queries = 0

    def query(self, node: exp.Expr, outer: Scope) -> Bound:
        """Return the plan of a query and its result columns. `outer` has the names around it."""
        self._queries += 1
        if self._queries > MAX_QUERIES:
            raise UndecidedError(f"it has over {MAX_QUERIES} subqueries, once WITH is written out")
        if with_clause := node.args.get("with_"):
            refuse_other_args(with_clause, "expressions")
            names = [cte.alias.lower() for cte in with_clause.expressions]
            for number, cte in enumerate(with_clause.expressions):
                if any(table.name.lower() in names[number:] for table in cte.find_all(exp.Table)):
                    raise UndecidedError(f"{cte.alias} refers to itself or to a later part of WITH")
                outer = replace(outer, ctes={**outer.ctes, cte.alias.lower(): (cte, outer)})
        if isinstance(node, exp.Select):
            return self._select(node, outer)
        plan, fields = self._non_select(node, outer)
        results: list[Scalar] = list(columns(len(outer.levels), len(fields)))
        keys = self._order_keys(node, results, fields, outer.within(fields))
        if len(results) > len(fields):
            plan = Project(plan, tuple(results))
        return Bound(_with_order_and_limit(node, plan, len(fields), keys), fields)

    def _non_select(self, node: exp.Expr, outer: Scope) -> Bound:
        """Bind VALUES, a set operation or a query in parentheses, without ORDER BY and LIMIT."""
        if isinstance(node, exp.Subquery):
            refuse_other_args(node, "this", "alias", *_OUTER_CLAUSES)
            return self.query(node.this, outer)
        if isinstance(node, exp.Values):
            bind = ScalarBinder(outer.within([]), self.query).bind
            rows = tuple(tuple(map(bind, row.expressions or [row])) for row in node.expressions)
            if len(set(map(len, rows))) != 1:
                raise unsupported(node)
            return Bound(Values(rows), [Field("", f"column{n + 1}") for n in range(len(rows[0]))])
        if not isinstance(node, exp.SetOperation):
            raise unsupported(node)
        refuse_other_args(node, "this", "expression", "distinct", *_OUTER_CLAUSES)
        left, fields = self.query(node.left, outer)
        right, right_fields = self.query(node.right, outer)
        if len(fields) != len(right_fields):
            raise UndecidedError(f"the sides of {node.key.upper()} differ in their columns")
        all_columns = columns(len(outer.levels), len(fields))
        if not node.args.get("distinct"):
            return Bound(Combine(node.key, left, right), fields)
        if node.key == "union":
            return Bound(
                Group(Combine(node.key, left, right), all_columns, clause="compound"), fields
            )
        return Bound(Combine(node.key, Group(left, all_columns, clause="compound"), right), fields)

    def _select(self, node: exp.Select, outer: Scope) -> Bound:
        clauses = ("expressions", "from_", "joins", "where", "group", "having", "distinct")
        refuse_other_args(node, *clauses, *_OUTER_CLAUSES)
        source = Bound(Values(((),)), [])
        if from_ := node.args.get("from_"):
            source = self._joined(self._source(from_.this, outer), node, outer)
        plan, scope = source.plan, outer.within(source.fields)
        results, fields = self._select_list(node, scope)
        aliases = {e.alias.lower(): e.this for e in node.expressions if isinstance(e, exp.Alias)}
        # A column hides an alias of the same name, and a guessed table may have any column.
        for table in (table for table in self._schema.values() if table.is_guessed):
            aliases = {name: value for name, value in aliases.items() if name in table.lacks}
        scope = replace(scope, aliases=aliases)
        scalars, width = ScalarBinder(scope, self.query), len(results)
        if where := node.args.get("where"):
            plan = Filter(plan, scalars.bind_condition(where.this))
        keys = self._order_keys(node, results, fields, scope)
        group_keys: list[Scalar] = []
        if group := node.args.get("group"):
            refuse_other_args(group, "expressions")
            terms = map(_without_parentheses, group.expressions)
            group_keys = [
                results[_result_index(e, width)] if e.is_int else scalars.bind(e) for e in terms
            ]
        clause = node.args.get("having")
        having = scalars.bind_condition(clause.this) if clause else TRUE
        plan = _projected(plan, group_keys, having, results, scope.level)
        if distinct := node.args.get("distinct"):
            refuse_other_args(distinct)
            all_columns = columns(scope.level, len(results))
            sorted_by = tuple(
                Aggregate("any", column, scope.level) for column in all_columns[width:]
            )
            plan = Group(plan, all_columns[:width], sorted_by, "distinct")
        return Bound(_with_order_and_limit(node, plan, width, keys), fields)

    def _select_list(self, node: exp.Select, scope: Scope) -> tuple[list[Scalar], list[Field]]:
        """Bind the select list, with each `*` expanded."""
        results: list[Scalar] = []
        fields, inputs = [], scope.levels[-1]
        for result in node.expressions:
            if not (result.is_star and isinstance(result, exp.Star | exp.Column)):
                results.append(ScalarBinder(scope, self.query).bind(result))
                is_named = isinstance(result, exp.Alias | exp.Column)
                fields.append(Field("", result.alias_or_name.lower() if is_named else ""))
                continue
            refuse_other_args(result.find(exp.Star) or result)
            if not (indexes := star_indexes(inputs, result.text("table").lower())):
                raise unsupported(result)
            results += (Column(scope.level, index) for index in indexes)
            fields += (inputs[index]._replace(table="", is_merged=False) for index in indexes)
        return results, fields

    def _order_keys(
        self, node: exp.Expr, results: list[Scalar], fields: Sequence[Field], scope: Scope
    ) -> tuple[Key, ...]:
        """Return the keys of ORDER BY. A key that is not among `results` is appended to it."""
        keys, names = [], [field.name for field in fields]
        for ordered in node.args["order"].expressions if node.args.get("order") else ():
            refuse_other_args(ordered, "this", "desc", "nulls_first")
            term = _without_parentheses(ordered.this)
            if term.is_int:
                index = _result_index(term, len(fields))
            elif isinstance(term, exp.Column) and not term.table and term.name.lower() in names:
                index = names.index(term.name.lower())
                if names.count(term.name.lower()) > 1:
                    raise AmbiguousError(f"ORDER BY {term.name} is ambiguous")
            else:
                value = ScalarBinder(scope, self.query).bind(term)
                if value not in results:
                    results.append(value)
                index = results.index(value)
            keys.append(Key(index, *(bool(ordered.args.get(f)) for f in ("desc", "nulls_first"))))
        return tuple(keys)

    def _source(self, node: exp.Expr, outer: Scope) -> Bound:
        """Bind one item of FROM: a table, a WITH query or a subquery, with any joins on it."""
        if isinstance(node, exp.Subquery) and isinstance(node.this, exp.Table) and not node.alias:
            return self._source(node.this, outer)  # The node is a join in parentheses.
        if not isinstance(node, exp.Table):
            return _aliased(self._as_table(node, outer), node, node.alias)
        refuse_other_args(node, "this", "alias", "joins", "db")
        name = ".".join(part.name for part in node.parts).lower()
        if name in outer.ctes:
            cte, scope = outer.ctes[name]
            hidden_levels = ((),) * (len(outer.levels) - len(scope.levels))
            source = self._as_table(
                cte.this, replace(scope, levels=(*scope.levels, *hidden_levels))
            )
            source = _aliased(source, cte, name)
        elif table := self._schema.get(name):
            if table.is_collated:
                raise UndecidedError(f"{name} has a column with a collation")
            rest = {REST: name} if table.is_guessed else {}
            fields = [Field("", column, rest_of=rest.get(column, "")) for column in table.columns]
            source = Bound(Scan(name), fields)
        else:
            raise UndecidedError(f"the schema has no table {name}")
        return self._joined(_aliased(source, node, node.alias_or_name), node, outer)

    def _as_table(self, node: exp.Expr, outer: Scope) -> Bound:
        """Bind a subquery in FROM, whose results SQLite compares as it does columns."""
        plan, fields = self.query(node, outer)
        results = (call("column", column) for column in columns(len(outer.levels), len(fields)))
        return Bound(Project(plan, tuple(results)), fields)

    def _joined(self, left: Bound, node: exp.Expr, outer: Scope) -> Bound:
        for join in node.args.get("joins") or ():
            refuse_other_args(join, "this", "on", "using", "side", "kind", "method")
            right, level = self._source(join.this, outer), len(outer.levels)
            fields, widths = [*left.fields, *right.fields], (len(left.fields), len(right.fields))
            bind_condition = ScalarBinder(outer.within(fields), self.query).bind_condition
            tests = [bind_condition(join.args["on"])] if join.args.get("on") else []
            for name in _shared_names(join, left.fields, right.fields):
                a = _required_index(left.fields, name)
                b = widths[0] + _required_index(right.fields, name)
                fields[b] = fields[b]._replace(is_merged=True)
                tests.append(call("=", Column(level, a), Column(level, b)))
            left = Bound(
                Join(left.plan, right.plan, call("and", *tests), join.side, widths), fields
            )
        return left


def _projected(
    plan: Plan, group_keys: Sequence[Scalar], having: Scalar, results: Sequence[Scalar], level: int
) -> Plan:
    """Return the plan that gives the results, grouped first if there are keys or aggregates."""
    aggregates: list[Aggregate] = []

    def is_aggregate_of_level(node: object) -> bool:
        return isinstance(node, Aggregate) and node.level == level

    def over_groups(node: Any) -> Any:
        """Rewrite an expression to read the Group's columns, and collect its aggregates."""
        if node in group_keys:
            return Column(level, group_keys.index(node))
        if isinstance(node, Column) and node.level == level:
            node = Aggregate("any", node, level)
        if not is_aggregate_of_level(node):
            return rebuilt(node, over_groups)
        if node not in aggregates:
            aggregates.append(node)
        return Column(level, len(group_keys) + aggregates.index(node))

    outputs = tuple(results)
    if group_keys or any(map(is_aggregate_of_level, walk((having, outputs)))):
        having, outputs = over_groups((having, outputs))
        plan = Group(plan, tuple(group_keys), tuple(aggregates))
    return Project(Filter(plan, having), outputs)


def _with_order_and_limit(node: exp.Expr, plan: Plan, width: int, keys: tuple[Key, ...]) -> Plan:
    limit, offset = (_row_count(node.args.get(name)) for name in ("limit", "offset"))
    if not keys and limit is None and not offset:
        return plan
    # The standard leaves open which rows such a LIMIT keeps, but people count on the inner order.
    if not keys and any(isinstance(part, Top) and part.keys for part in walk(plan)):
        raise UndecidedError("a LIMIT relies on the order of a subquery")
    return Top(plan, width, keys, offset or 0, limit)


def _without_parentheses(node: exp.Expr) -> exp.Expr:
    return node.unnest() if isinstance(node, exp.Paren) else node


def _row_count(node: exp.Expr | None) -> int | None:
    """Return the number in a LIMIT, FETCH or OFFSET clause."""
    if not node:
        return None
    count, options = node.args.get("count") or node.expression, node.args.get("limit_options")
    if options:
        refuse_other_args(options, "rows")
    if not (isinstance(count, exp.Literal) and count.is_int):
        raise unsupported(node)
    return int(count.this)


def _result_index(number: exp.Expr, width: int) -> int:
    """Return the index of the result that a number in ORDER BY or GROUP BY refers to."""
    if not 1 <= number.to_py() <= width:
        raise UndecidedError(f"there is no column {number}")
    return int(number.to_py()) - 1


def _aliased(source: Bound, node: exp.Expr, table: str) -> Bound:
    """Put the source's columns under a table name, and apply any column aliases of the node."""
    names = [name.lower() for name in node.alias_column_names]
    names += [field.name for field in source.fields[len(names) :]]
    pairs = zip(source.fields, names, strict=False)
    return source._replace(fields=[f._replace(table=table.lower(), name=n) for f, n in pairs])


def _shared_names(join: exp.Join, left: Sequence[Field], right: Sequence[Field]) -> list[str]:
    """Return the columns that USING or NATURAL joins on."""
    names = [name.name.lower() for name in join.args.get("using") or ()]
    if join.method == "NATURAL":
        if guessed_tables_in([*left, *right]):
            raise UndecidedError("a NATURAL JOIN needs the schema")
        names = sorted({f.name for f in left} & {f.name for f in right} - {""})
    is_plain = join.kind in ("", "INNER", "OUTER", "CROSS") and join.method in ("", "NATURAL")
    if not is_plain or (names and join.side in ("RIGHT", "FULL")):
        raise unsupported(join)
    return names


def _required_index(fields: Sequence[Field], name: str) -> int:
    if (index := index_of(fields, "", name)) is None:
        raise NoColumnError(name, guessed_tables_in(fields))
    return index
