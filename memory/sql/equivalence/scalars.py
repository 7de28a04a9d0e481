"""From sqlglot's expressions to a handful of calls. A function that is not known stays opaque."""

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
    Column,
    Constant,
    Only,
    Plan,
    Scalar,
    Some,
    Top,
    UndecidedError,
    call,
    columns,
    walk,
)
from ctxchat.memory.sql.equivalence.schema import kind_of
from ctxchat.memory.sql.equivalence.scope import Field, NoColumnError, Scope
from ctxchat.memory.sql.equivalence.values import LARGEST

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
TYPED = "typed"
"""The key under which a name or a function keeps its spelling, which sqlglot would lose."""
_OPAQUE = (exp.Func, exp.Like, exp.ILike, exp.Glob, exp.Escape, exp.DPipe, exp.Mod, exp.Interval)
# Not a function of one row: it aggregates, makes rows, is random, or changes what `=` means.
_NOT_PURE = (exp.AggFunc, exp.UDTF, exp.Explode, exp.Rand, exp.Uuid, exp.Collate)
_PURE_NAMES = {"datetime", "julianday", "printf", "row", "time", "unixepoch"}


class Bound(NamedTuple):
    plan: Plan
    fields: list[Field]


def unsupported(node: exp.Expr) -> UndecidedError:
    return UndecidedError(f"this is not supported: {shorten(node.sql(), 60)}")


def only_has(node: exp.Expr, *known: str) -> None:
    """A clause that went unread could be the very thing that differs."""
    for name, value in node.args.items():
        if value and name not in known:
            first = value[0] if isinstance(value, list) else value
            raise unsupported(first if isinstance(first, exp.Expr) else node)


def is_string_in_disguise(node: exp.Column) -> bool:
    """SQLite and MySQL read "UAL" in `code = "UAL"` as a string, unless a column has that name."""
    is_operand = node.arg_key in ("expression", "expressions", "low", "high")
    if not is_operand or node.table or not isinstance(node.parent, exp.Predicate):
        return False
    aliases = {alias.alias.lower() for alias in node.root().find_all(exp.Alias)}
    if node.name.lower() in {"rowid", "oid", "_rowid_", *aliases}:
        return False
    # One who writes "b" > "a" is quoting names.
    own, *left = (
        name.meta.get(TYPED, "").startswith('"')
        for name in (node.this, *node.parent.this.find_all(exp.Identifier))
    )
    return bool(own) and not any(left)


class Scalars:
    def __init__(self, scope: Scope, query: Callable[[exp.Expr, Scope], Bound]) -> None:
        self._scope = scope
        self._query = query

    def of(self, node: exp.Expr | None) -> Scalar:
        if node and node.args.get("negate"):
            return call("not", self._plain(node))
        return self._plain(node) if node else NULL

    def test(self, node: exp.Expr) -> Scalar:
        """A value, as a condition."""
        return call("holds", self.of(node))

    def _plain(self, node: exp.Expr) -> Scalar:
        of, test = self.of, self.test
        operands = node.iter_expressions() if isinstance(node, exp.Predicate) else ()
        if any(isinstance(operand, _TESTS) for operand in operands):
            raise unsupported(node)  # Dialects differ on what `a = b IN (c)` means.
        match node:
            case exp.Paren() | exp.Alias():
                return of(node.this)
            case exp.Column():
                return self._column(node)
            case exp.Null():
                return NULL
            case exp.Boolean():
                return TRUE if node.this else FALSE
            case exp.Literal():
                return _constant(node)
            case exp.Not():
                return call("not", test(node.this))
            case exp.And() | exp.Or():
                return call(node.key, *map(test, node.flatten(unnest=False)))
            case exp.Neg():
                return call("-", Constant("integer", 0), of(node.this))
            case exp.Is() | exp.NullSafeEQ() | exp.NullSafeNEQ() if isinstance(
                wanted := node.expression.unnest(), exp.Boolean
            ):
                holds = test(node.this)
                is_so = call("if", holds if wanted.this else call("not", holds), TRUE, FALSE)
                return call("not", is_so) if isinstance(node, exp.NullSafeNEQ) else is_so
            case exp.Binary() if type(node) in _OPERATORS:
                return call(_OPERATORS[type(node)], of(node.this), of(node.expression))
            case exp.Binary(expression=exp.Any() | exp.All() as rows) if type(node) in _COMPARISONS:
                return self._some(node.this, type(node), rows.this, isinstance(rows, exp.All))
            case exp.Binary() if type(node) in _COMPARISONS:
                return _COMPARISONS[type(node)](of(node.this), of(node.expression))
            case exp.Between():
                only_has(node, "this", "low", "high")
                value, low, high = (of(node.args[name]) for name in ("this", "low", "high"))
                return call(
                    "and", _COMPARISONS[exp.GTE](value, low), _COMPARISONS[exp.LTE](value, high)
                )
            case exp.In() if node.args.get("query"):
                return self._some(node.this, exp.EQ, node.args["query"])
            case exp.In():
                only_has(node, "this", "expressions")
                if [type(one) for one in node.expressions] == [exp.Subquery]:
                    raise unsupported(node)
                listed = (call("listed", of(one)) for one in node.expressions)
                return call("or", *(call("=", of(node.this), one) for one in listed))
            case exp.Exists():
                return Some(self._query(node.this, self._scope).plan, TRUE)
            case exp.Query():
                return self._only(node)
            case exp.If():
                return call(
                    "if", test(node.this), of(node.args["true"]), of(node.args.get("false"))
                )
            case exp.Case():
                result = of(node.args.get("default"))
                for when in reversed(node.args["ifs"]):
                    is_it = (
                        call("=", of(node.this), of(when.this)) if node.this else test(when.this)
                    )
                    result = call("if", is_it, of(when.args["true"]), result)
                return result
            case exp.Coalesce():
                return call("coalesce", *map(of, [node.this, *node.expressions]))
            case exp.Nullif():
                a, b = (call("unconverted", of(side)) for side in (node.this, node.expression))
                return call("if", call("=", a, b), NULL, a)
            case exp.Cast() if node.to.is_type("int", "bigint", "text", "float", "double"):
                return call(f"as {kind_of(node.to)}", of(node.this))
            case exp.Filter():
                return self._aggregate(node.this, test(node.expression.this))
            case exp.AggFunc():
                return self._aggregate(node, TRUE)
        return self._opaque(node)

    def _column(self, node: exp.Column) -> Scalar:
        try:
            found = self._scope.find(node.table.lower(), node.name.lower())
        except NoColumnError:
            if not is_string_in_disguise(node):
                raise
            others = self._scope.unnamed_columns() if self._scope.doubts_quotes else []
            text = Constant("text", node.name)
            return call("quoted", text, *others) if others else text
        if isinstance(found, Column):
            return found
        return Scalars(replace(self._scope, aliases={}), self._query).of(found)

    def _some(self, left: exp.Expr, by: type, query: exp.Expr, every: bool = False) -> Scalar:
        plan, fields = self._query(query, self._scope)
        values = left.expressions if isinstance(left, exp.Tuple) and by is exp.EQ else [left]
        if len(values) != len(fields):
            raise UndecidedError(f"a subquery has {len(fields)} columns, for {len(values)}")
        own = columns(self._scope.level + 1, len(fields))
        bound = [self.of(value) for value in values]
        # Their levels would be those of the subquery's rows.
        if any(isinstance(part, Some | Only) for part in walk(tuple(bound))):
            raise unsupported(left)
        compare = partial(call, "in") if by is exp.EQ else _COMPARISONS[by]
        test = call("and", *map(compare, bound, own))
        return call("not", Some(plan, call("not", test))) if every else Some(plan, test)

    def _only(self, node: exp.Expr) -> Scalar:
        plan, fields = self._query(node, self._scope)
        if len(fields) != 1:
            raise UndecidedError(f"a subquery has {len(fields)} columns, for 1")
        top = plan if isinstance(plan, Top) else Top(plan, 1)
        return Only(Top(top.source, 1, top.keys, top.offset, 0 if top.limit == 0 else 1))

    def _aggregate(self, node: exp.Expr, test: Scalar) -> Scalar:
        distinct = isinstance(node.this, exp.Distinct)
        given: Sequence[exp.Expr] = node.this.expressions if distinct else [node.this]
        if not isinstance(node, _AGGREGATES) or node.expressions or len(given) != 1:
            raise unsupported(node)
        value = TRUE if not given[0] or isinstance(given[0], exp.Star) else self.of(given[0])
        levels = {part.level for part in walk(value) if isinstance(part, Column)}
        if levels and self._scope.level not in levels:  # It belongs to an outer query.
            raise unsupported(node)
        value = value if test == TRUE else call("if", test, value, NULL)
        return Aggregate(node.key, value, self._scope.level, distinct)  # type: ignore[arg-type]

    def _opaque(self, node: exp.Expr) -> Scalar:
        is_unknown = isinstance(node, exp.Anonymous) and node.name.lower() not in _PURE_NAMES
        if is_unknown or not isinstance(node, _OPAQUE) or isinstance(node, _NOT_PURE):
            raise unsupported(node)
        name, arguments = [node.key, node.meta.get(TYPED, "")], []
        for role, given in sorted(node.args.items()):
            for part in given if isinstance(given, list) else [given]:
                if isinstance(part, exp.Expr) and not isinstance(part, exp.DataType | exp.Var):
                    name.append(role)
                    arguments.append(self.of(part))
                elif part and role != "negate":
                    name.append(f"{role}={part}".lower())
        return call(" ".join(name), *arguments)


def _constant(node: exp.Literal) -> Constant:
    if node.is_string:
        return Constant("text", node.this)
    if not re.fullmatch(r"\d{0,30}\.?\d{0,30}(?:e[+-]?\d\d?)?", node.this, re.I):
        raise unsupported(node)
    if node.this.isdigit() and int(node.this) <= LARGEST:
        return Constant("integer", int(node.this))
    return Constant("real", float(node.this))
