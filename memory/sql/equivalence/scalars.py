"""Turns sqlglot's expressions into a plan's scalars. A function that is not modelled is opaque."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from sqlglot import exp

from ctxchat.memory.language.text import shorten
from ctxchat.memory.sql.equivalence.plan import (
    FALSE,
    NULL,
    TRUE,
    Aggregate,
    AnyRow,
    Column,
    Constant,
    Plan,
    Scalar,
    ScalarSubquery,
    Top,
    UndecidedError,
    call,
    columns,
    walk,
)
from ctxchat.memory.sql.equivalence.schema import kind_of
from ctxchat.memory.sql.equivalence.scope import Field, NoColumnError, Scope
from ctxchat.memory.sql.equivalence.values import LARGEST_INTEGER

_COMPARISONS: dict[type, Callable[[Scalar, Scalar], Scalar]] = {
    exp.EQ: lambda a, b: call("=", a, b),
    exp.NEQ: lambda a, b: call("not", call("=", a, b)),
    exp.LT: lambda a, b: call("<", a, b),
    exp.GT: lambda a, b: call(">", a, b),
    exp.LTE: lambda a, b: call("not", call(">", a, b)),
    exp.GTE: lambda a, b: call("not", call("<", a, b)),
    exp.NullSafeEQ: lambda a, b: call("is", a, b),
    exp.NullSafeNEQ: lambda a, b: call("not", call("is", a, b)),
}
_OPERATORS = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.Is: "is"}
_TESTS = (exp.Not, exp.In, exp.Between, exp.Is, exp.Like, exp.Glob, *_COMPARISONS)
_AGGREGATES = (exp.Count, exp.Sum, exp.Avg, exp.Min, exp.Max)
SPELLING = "typed"
"""The key in a node's `meta` for its spelling in the query, which sqlglot would lose."""
_OPAQUE = (exp.Func, exp.Like, exp.ILike, exp.Glob, exp.Escape, exp.DPipe, exp.Mod, exp.Interval)
# These are no functions of one row: they aggregate, make rows, are random, or change `=`.
_NOT_PURE = (exp.AggFunc, exp.UDTF, exp.Explode, exp.Rand, exp.Uuid, exp.Collate)
_PURE_NAMES = {"datetime", "julianday", "printf", "row", "time", "unixepoch"}


class Bound(NamedTuple):
    plan: Plan
    fields: list[Field]


def unsupported(node: exp.Expr) -> UndecidedError:
    return UndecidedError(f"this is not supported: {shorten(node.sql(), 60)}")


def refuse_other_args(node: exp.Expr, *known: str) -> None:
    """Refuse a node with any argument but the `known` ones, as the queries may differ there."""
    for name, value in node.args.items():
        if value and name not in known:
            first = value[0] if isinstance(value, list) else value
            raise unsupported(first if isinstance(first, exp.Expr) else node)


def is_double_quoted_string(node: exp.Column) -> bool:
    """Whether a word in double quotes is likely a string, as in `code = "UAL"`.

    SQLite and MySQL read such a word as a string, unless a column has that name.
    """
    is_operand = node.arg_key in ("expression", "expressions", "low", "high")
    if not is_operand or node.table or not isinstance(node.parent, exp.Predicate):
        return False
    aliases = {alias.alias.lower() for alias in node.root().find_all(exp.Alias)}
    if node.name.lower() in {"rowid", "oid", "_rowid_", *aliases}:
        return False
    # In `"b" > "a"` the left side shows that the author puts names in double quotes.
    is_quoted, *are_quoted_on_left = (
        name.meta.get(SPELLING, "").startswith('"')
        for name in (node.this, *node.parent.this.find_all(exp.Identifier))
    )
    return bool(is_quoted) and not any(are_quoted_on_left)


class ScalarBinder:
    def __init__(self, scope: Scope, query: Callable[[exp.Expr, Scope], Bound]) -> None:
        self._scope = scope
        self._query = query

    def bind(self, node: exp.Expr | None) -> Scalar:
        if node and node.args.get("negate"):
            return call("not", self._without_negation(node))
        return self._without_negation(node) if node else NULL

    def bind_condition(self, node: exp.Expr) -> Scalar:
        return call("holds", self.bind(node))

    def _without_negation(self, node: exp.Expr) -> Scalar:
        bind, condition = self.bind, self.bind_condition
        operands = node.iter_expressions() if isinstance(node, exp.Predicate) else ()
        if any(isinstance(operand, _TESTS) for operand in operands):
            raise unsupported(node)  # Dialects differ on what `a = b IN (c)` means.
        match node:
            case exp.Paren() | exp.Alias():
                return bind(node.this)
            case exp.Column():
                return self._column(node)
            case exp.Null():
                return NULL
            case exp.Boolean():
                return TRUE if node.this else FALSE
            case exp.Literal():
                return _constant(node)
            case exp.Not():
                return call("not", condition(node.this))
            case exp.And() | exp.Or():
                return call(node.key, *map(condition, node.flatten(unnest=False)))
            case exp.Neg():
                return call("-", Constant("integer", 0), bind(node.this))
            case exp.Is() | exp.NullSafeEQ() | exp.NullSafeNEQ() if isinstance(
                wanted := node.expression.unnest(), exp.Boolean
            ):
                holds = condition(node.this)
                has_that_truth = call(
                    "if", holds if wanted.this else call("not", holds), TRUE, FALSE
                )
                return (
                    call("not", has_that_truth)
                    if isinstance(node, exp.NullSafeNEQ)
                    else has_that_truth
                )
            case exp.Binary() if type(node) in _OPERATORS:
                return call(_OPERATORS[type(node)], bind(node.this), bind(node.expression))
            case exp.Binary(expression=exp.Any() | exp.All() as rows) if type(node) in _COMPARISONS:
                return self._some(node.this, type(node), rows.this, isinstance(rows, exp.All))
            case exp.Binary() if type(node) in _COMPARISONS:
                return _COMPARISONS[type(node)](bind(node.this), bind(node.expression))
            case exp.Between():
                refuse_other_args(node, "this", "low", "high")
                value, low, high = (bind(node.args[name]) for name in ("this", "low", "high"))
                return call(
                    "and", _COMPARISONS[exp.GTE](value, low), _COMPARISONS[exp.LTE](value, high)
                )
            case exp.In() if node.args.get("query"):
                return self._some(node.this, exp.EQ, node.args["query"])
            case exp.In():
                refuse_other_args(node, "this", "expressions")
                if [type(item) for item in node.expressions] == [exp.Subquery]:
                    raise unsupported(node)
                listed = (call("listed", bind(item)) for item in node.expressions)
                return call("or", *(call("=", bind(node.this), item) for item in listed))
            case exp.Exists():
                return AnyRow(self._query(node.this, self._scope).plan, TRUE)
            case exp.Query():
                return self._only(node)
            case exp.If():
                return call(
                    "if",
                    condition(node.this),
                    bind(node.args["true"]),
                    bind(node.args.get("false")),
                )
            case exp.Case():
                result = bind(node.args.get("default"))
                for when in reversed(node.args["ifs"]):
                    matches = (
                        call("=", bind(node.this), bind(when.this))
                        if node.this
                        else condition(when.this)
                    )
                    result = call("if", matches, bind(when.args["true"]), result)
                return result
            case exp.Coalesce():
                return call("coalesce", *map(bind, [node.this, *node.expressions]))
            case exp.Nullif():
                a, b = (call("unconverted", bind(side)) for side in (node.this, node.expression))
                return call("if", call("=", a, b), NULL, a)
            case exp.Cast() if node.to.is_type("int", "bigint", "text", "float", "double"):
                return call(f"as {kind_of(node.to)}", bind(node.this))
            case exp.Filter():
                return self._aggregate(node.this, condition(node.expression.this))
            case exp.AggFunc():
                return self._aggregate(node, TRUE)
        return self._opaque(node)

    def _column(self, node: exp.Column) -> Scalar:
        try:
            target = self._scope.find(node.table.lower(), node.name.lower())
        except NoColumnError:
            if not is_double_quoted_string(node):
                raise
            unnamed = self._scope.unnamed_columns() if self._scope.quotes_may_be_columns else []
            text = Constant("text", node.name)
            return call("quoted", text, *unnamed) if unnamed else text
        if isinstance(target, Column):
            return target
        return ScalarBinder(replace(self._scope, aliases={}), self._query).bind(target)

    def _some(
        self, left: exp.Expr, comparison: type, query: exp.Expr, every: bool = False
    ) -> Scalar:
        """Bind `left` compared with ANY row of a subquery, or with ALL rows if `every` is set."""
        plan, fields = self._query(query, self._scope)
        values = (
            left.expressions if isinstance(left, exp.Tuple) and comparison is exp.EQ else [left]
        )
        if len(values) != len(fields):
            raise UndecidedError(f"a subquery has {len(fields)} columns, for {len(values)}")
        subquery_columns = columns(self._scope.level + 1, len(fields))
        bound = [self.bind(value) for value in values]
        # A subquery on the left would use the same level as the rows of the one on the right.
        if any(isinstance(part, AnyRow | ScalarSubquery) for part in walk(tuple(bound))):
            raise unsupported(left)
        compare = partial(call, "in") if comparison is exp.EQ else _COMPARISONS[comparison]
        test = call("and", *map(compare, bound, subquery_columns))
        return call("not", AnyRow(plan, call("not", test))) if every else AnyRow(plan, test)

    def _only(self, node: exp.Expr) -> Scalar:
        """Bind a scalar subquery, of which SQLite takes the first row."""
        plan, fields = self._query(node, self._scope)
        if len(fields) != 1:
            raise UndecidedError(f"a subquery has {len(fields)} columns, for 1")
        top = plan if isinstance(plan, Top) else Top(plan, 1)
        return ScalarSubquery(Top(top.source, 1, top.keys, top.offset, 0 if top.limit == 0 else 1))

    def _aggregate(self, node: exp.Expr, test: Scalar) -> Scalar:
        distinct = isinstance(node.this, exp.Distinct)
        arguments: Sequence[exp.Expr] = node.this.expressions if distinct else [node.this]
        if not isinstance(node, _AGGREGATES) or node.expressions or len(arguments) != 1:
            raise unsupported(node)
        value = (
            TRUE
            if not arguments[0] or isinstance(arguments[0], exp.Star)
            else self.bind(arguments[0])
        )
        levels = {part.level for part in walk(value) if isinstance(part, Column)}
        if levels and self._scope.level not in levels:  # It belongs to an outer query.
            raise unsupported(node)
        value = value if test == TRUE else call("if", test, value, NULL)
        return Aggregate(node.key, value, self._scope.level, distinct)  # type: ignore[arg-type]

    def _opaque(self, node: exp.Expr) -> Scalar:
        """Bind a pure function as a call whose name holds its spelling and all its options."""
        is_unknown = isinstance(node, exp.Anonymous) and node.name.lower() not in _PURE_NAMES
        if is_unknown or not isinstance(node, _OPAQUE) or isinstance(node, _NOT_PURE):
            raise unsupported(node)
        name, arguments = [node.key, node.meta.get(SPELLING, "")], []
        for role, argument in sorted(node.args.items()):
            for part in argument if isinstance(argument, list) else [argument]:
                if isinstance(part, exp.Expr) and not isinstance(part, exp.DataType | exp.Var):
                    name.append(role)
                    arguments.append(self.bind(part))
                elif part and role != "negate":
                    name.append(f"{role}={part}".lower())
        return call(" ".join(name), *arguments)


def _constant(node: exp.Literal) -> Constant:
    if node.is_string:
        return Constant("text", node.this)
    if not re.fullmatch(r"\d{0,30}\.?\d{0,30}(?:e[+-]?\d\d?)?", node.this, re.I):
        raise unsupported(node)
    if node.this.isdigit() and int(node.this) <= LARGEST_INTEGER:
        return Constant("integer", int(node.this))
    return Constant("real", float(node.this))
