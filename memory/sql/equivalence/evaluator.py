"""Evaluates scalar expressions on symbolic rows, for both the proof and the bounded check."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import z3

from ctxchat.memory.sql.equivalence.arithmetic import calculated, is_integer
from ctxchat.memory.sql.equivalence.assumptions import Assumption
from ctxchat.memory.sql.equivalence.comparisons import CONVERTS, comparison_holds, may_round_for_in
from ctxchat.memory.sql.equivalence.plan import (
    AnyRow,
    Call,
    Column,
    Constant,
    Plan,
    Scalar,
    ScalarSubquery,
    UndecidedError,
)
from ctxchat.memory.sql.equivalence.row_order import row_order
from ctxchat.memory.sql.equivalence.schema import Schema
from ctxchat.memory.sql.equivalence.values import (
    BINARY,
    FORMULA,
    LARGEST_INTEGER,
    NULL_VALUE,
    Row,
    Truth,
    Value,
    both,
    either,
    first_of,
    fits,
    if_then_else,
    negated,
    number,
    opaque,
    pick,
    variable,
)

_PROPAGATES_NULL = ("as", "cast", "like", "mod")
_NUMERAL = re.compile(r"\s*[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?\s*", re.I)


class Problem:
    """The schema, the assumptions and the time limit for one comparison of two queries."""

    def __init__(
        self,
        schema: Schema,
        texts: Sequence[str],
        assumed: frozenset[Assumption],
        deadline: float,
        check: Callable[[], None],
    ) -> None:
        self.schema = schema
        self.assumed = assumed
        self.texts = texts
        """The known strings, sorted. The solver represents each by its index in this list."""
        self._deadline = deadline
        self._check = check

    def cell(self, name: str, table_name: str, column: str, may_be_null: bool) -> Value:
        """Return a variable for whatever a column of a table can hold."""
        table = self.schema[table_name]
        kind = table.columns[column]
        if table.is_guessed and Assumption.GUESSES not in self.assumed:
            placeholder = f"that of {table_name}.{column}"
            return variable(name, "other", may_be_null)._replace(
                affinity=placeholder, collation=placeholder
            )
        affinity = {"text": "text", "other": "blob"}.get(kind, "numeric")
        if not table.is_guessed and Assumption.TYPES not in self.assumed:
            kind, affinity = table.stored_kind(column), table.affinities[column]
            affinity = "numeric" if affinity == "integer" else affinity
        value = variable(name, kind, may_be_null)._replace(affinity=affinity, collation=BINARY)
        value = value._replace(is_stored=affinity == "numeric" and kind != "real")
        if kind == "number":
            return value._replace(is_real=negated(z3.IsInt(value.term)))
        if kind == "integer" and Assumption.EXACT not in self.assumed:
            return value._replace(term=pick(fits(value.term), value.term, z3.IntVal(0)))
        return value

    def row_order(self, plan: Plan) -> Hashable:
        return None if Assumption.ORDER in self.assumed else row_order(plan)

    def seconds_left(self) -> float:
        self._check()
        if (left := self._deadline - time.monotonic()) <= 0:
            raise UndecidedError("time ran out")
        return left

    def solve(self, *facts: Truth) -> z3.ModelRef | None:
        """Return a model that satisfies all the facts, or None if there is none."""
        if (formula := both(*facts)) is False:
            return None
        solver = z3.SimpleSolver()
        solver.set(timeout=int(self.seconds_left() * 1000) + 1, ctrl_c=False)
        solver.add(formula)
        if (answer := solver.check()) == z3.unknown:
            self.seconds_left()
            raise UndecidedError("the solver gave up")
        return solver.model() if answer == z3.sat else None


class Environment(NamedTuple):
    """The rows that an expression can read, and the condition under which it is evaluated."""

    rows: tuple[Sequence[Value], ...] = ()
    """The current row of each query around it, the outermost first."""
    is_reached: Truth = True

    def within(self, row: Row) -> "Environment":
        return Environment((*self.rows, row.values), both(self.is_reached, row.present))


class Evaluator(ABC):
    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @abstractmethod
    def subquery(self, node: AnyRow | ScalarSubquery, env: Environment) -> Value: ...

    def on_counted_call(  # noqa: B027
        self, node: Call, arguments: Sequence[Value], result: Value, env: Environment
    ) -> None:
        """This hook runs for each call with an argument that depends on a number of rows."""

    def value(self, node: Scalar, env: Environment) -> Value:
        match node:
            case Column():
                return env.rows[node.level][node.index]
            case Constant():
                return self._constant(node)
            case AnyRow() | ScalarSubquery():
                return self.subquery(node, env)
            case Call():
                self.problem.seconds_left()
                arguments = [self.value(argument, env) for argument in node.arguments]
                result = _call_result(node.name, arguments, self.problem.assumed)
                if any(value.counted for value in arguments):
                    is_choice = node.name in ("if", "coalesce") and result.kind != "truth"
                    if not is_choice and node.name not in ("column", "unconverted"):
                        result = result._replace(counted=FORMULA)
                    self.on_counted_call(node, arguments, result, env)
                return result
        raise UndecidedError("an aggregate stands where none may")

    def values(self, nodes: Sequence[Scalar], row: Row, env: Environment) -> Row:
        inside = env.within(row)
        return Row(row.present, tuple(self.value(node, inside) for node in nodes))

    def filtered(self, row: Row, test: Scalar, env: Environment) -> Row:
        return row.only_if(self.value(test, env.within(row)).is_true)

    def _constant(self, node: Constant) -> Value:
        if isinstance(node.value, str):
            position = z3.RealVal(self.problem.texts.index(node.value))
            return Value("text", position, is_word=not _NUMERAL.fullmatch(node.value))
        if node.kind == "truth":
            return Value("truth", bool(node.value))
        return NULL_VALUE if node.kind == "null" else number(node.value)


def any_of(values: Sequence[Value]) -> Value:
    """Return the OR of the values, in SQL's three-valued logic."""
    is_true, is_false = either(*(v.is_true for v in values)), both(*(v.is_false for v in values))
    is_certain = all(value.null is False for value in values)
    return Value("truth", is_true, not is_certain and negated(either(is_true, is_false)))


def _opposite(value: Value) -> Value:
    return Value("truth", value.is_false, value.null)


def _call_result(name: str, arguments: Sequence[Value], assumed: frozenset[Assumption]) -> Value:
    """Return the result of a `Call` with this name on these values."""
    null = either(*(value.null for value in arguments))
    match name, arguments:
        case "or", _:
            return any_of(arguments)
        case "and", _:
            return _opposite(any_of([_opposite(value) for value in arguments]))
        case "holds", [a] if a.kind in ("number", "real") and Assumption.TYPES not in assumed:
            # A term above every integer may be text, which is true only if it starts as a number.
            holds = pick(a.term > LARGEST_INTEGER, a.as_kind("other").is_true, a.term != 0)
            return Value("truth", holds, a.null)
        case "holds", [a]:
            return Value("truth", a.is_true, a.null)
        case "not", [a]:
            return _opposite(a)
        case "if", [test, a, b]:
            return if_then_else(test.is_true, a, b)
        case "coalesce", _:
            return first_of(
                [(negated(value.null), value) for value in arguments[:-1]], arguments[-1]
            )
        case "is", [a, b]:
            is_equal = both(negated(null), comparison_holds("=", a, b))
            return Value("truth", either(both(a.null, b.null), is_equal))
        case "in", [a, b]:
            if Assumption.EXACT not in assumed and may_round_for_in(a, b):
                test = opaque(f"in {a.affinity, a.collation, b.affinity, b.collation}", arguments)
                return Value("truth", test.term != 0, null)
            return Value("truth", comparison_holds("=", a, b), null)
        case "=" | "<" | ">", [a, b]:
            return Value("truth", comparison_holds(name, a, b), null)
        case "+" | "-" | "*" | "/", [a, b]:
            return calculated(name, a, b, is_exact=Assumption.EXACT in assumed)
        case "listed", [a]:
            return a._replace(affinity="", collation="")
        case "unconverted", [a]:
            return a._replace(affinity="")
        case "column", [a] if a.affinity.startswith(CONVERTS) and Assumption.FORMS not in assumed:
            stored = opaque(a.affinity, [a])
            return stored._replace(null=a.null, affinity=a.affinity, collation=a.collation)
        case "column", [a]:
            return a._replace(collation=a.collation or BINARY)
        case "quoted", _:
            placeholder = f"that of the quoted word {arguments[0].term}"
            return opaque(name, arguments)._replace(affinity=placeholder, collation=placeholder)
    result = opaque(name, arguments, null if name.split()[0] in _PROPAGATES_NULL else False)
    return (
        _cast(name, arguments[0], result, assumed) if name.split()[0] in ("as", "cast") else result
    )


def _cast(name: str, a: Value, converted: Value, assumed: frozenset[Assumption]) -> Value:
    """Return the value of a CAST, which changes nothing if the value has that type already."""
    affinity = {"as text": "text", "as integer": "numeric", "as real": "real"}.get(name, name)
    if name == f"as {a.kind}" and (a.is_constant or Assumption.TYPES in assumed):
        converted = a
    elif name == "as integer" and a.kind in ("integer", "number"):
        term = pick(is_integer(a), a.term, converted.as_kind("number").term)
        converted = Value(a.kind, term, a.null)
    elif a.kind == "null":
        converted = NULL_VALUE
    return converted._replace(affinity=affinity, collation=a.collation)
