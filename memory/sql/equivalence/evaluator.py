"""The value of a scalar expression on symbolic rows. The proof and the bounded check share it."""

import operator
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import z3

from ctxchat.memory.sql.equivalence.plan import (
    Call,
    Column,
    Constant,
    Kind,
    Only,
    Scalar,
    Some,
    UndecidedError,
)
from ctxchat.memory.sql.equivalence.schema import Schema
from ctxchat.memory.sql.equivalence.values import (
    FORMULA,
    NOTHING,
    NUMBERS,
    Row,
    Truth,
    Value,
    both,
    chosen,
    either,
    first_of,
    formula,
    negated,
    pick,
    terms_of,
    unknown,
)

_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_NULL_FOR_NULL = ("/", "as", "cast", "like", "mod")


class Problem:
    """What holds for one comparison of two queries."""

    def __init__(
        self, schema: Schema, texts: Sequence[str], deadline: float, check: Callable[[], None]
    ) -> None:
        self.schema = schema
        self.texts = texts
        """In order. Each stands on the line of text at its index."""
        self._deadline = deadline
        self._check = check

    def seconds_left(self) -> float:
        self._check()
        if (left := self._deadline - time.monotonic()) <= 0:
            raise UndecidedError("time ran out")
        return left

    def example(self, *facts: Truth) -> z3.ModelRef | None:
        """A model of the facts, if they have one."""
        if (formula := both(*facts)) is False:
            return None
        solver = z3.SimpleSolver()
        solver.set(timeout=int(self.seconds_left() * 1000) + 1, ctrl_c=False)
        solver.add(formula)
        if (answer := solver.check()) == z3.unknown:
            self.seconds_left()
            raise UndecidedError("the solver gave up")
        return solver.model() if answer == z3.sat else None


class Place(NamedTuple):
    """Where an expression is evaluated."""

    rows: tuple[Sequence[Value], ...] = ()
    """The current row of each query around it, the outermost first."""
    is_reached: Truth = True

    def within(self, row: Row) -> "Place":
        return Place((*self.rows, row.values), both(self.is_reached, row.present))


class Evaluator(ABC):
    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @abstractmethod
    def subquery(self, node: Some | Only, place: Place) -> Value: ...

    def called(self, node: Call, given: Sequence[Value], result: Value, place: Place) -> None:  # noqa: B027
        """Told of each call whose result depends on a number of rows."""

    def value(self, node: Scalar, place: Place) -> Value:
        match node:
            case Column():
                return place.rows[node.level][node.index]
            case Constant():
                return self._constant(node)
            case Some() | Only():
                return self.subquery(node, place)
            case Call():
                self.problem.seconds_left()
                given = [self.value(argument, place) for argument in node.arguments]
                result = _result(node.name, given)
                if any(value.counted for value in given):
                    is_choice = node.name in ("if", "coalesce") and result.kind != "truth"
                    result = result if is_choice else result._replace(counted=FORMULA)
                    self.called(node, given, result, place)
                return result
        raise UndecidedError("an aggregate stands where none may")

    def values(self, nodes: Sequence[Scalar], row: Row, place: Place) -> Row:
        inside = place.within(row)
        return Row(row.present, tuple(self.value(node, inside) for node in nodes))

    def filtered(self, row: Row, test: Scalar, place: Place) -> Row:
        return row.only_if(self.value(test, place.within(row)).is_true)

    def _constant(self, node: Constant) -> Value:
        if node.kind == "text":
            return Value("text", z3.RealVal(self.problem.texts.index(str(node.value))))
        make = {"truth": bool, "integer": z3.IntVal, "real": z3.RealVal}.get(node.kind)
        return Value(node.kind, make(node.value), is_real=node.kind == "real") if make else NOTHING


def any_of(values: Sequence[Value]) -> Value:
    is_true, is_false = either(*(v.is_true for v in values)), both(*(v.is_false for v in values))
    is_certain = all(value.null is False for value in values)
    return Value("truth", is_true, not is_certain and negated(either(is_true, is_false)))


def _opposite(value: Value) -> Value:
    return Value("truth", value.is_false, value.null)


def _result(name: str, given: Sequence[Value]) -> Value:
    null = either(*(value.null for value in given))
    match name, given:
        case "or", _:
            return any_of(given)
        case "and", _:
            return _opposite(any_of([_opposite(value) for value in given]))
        case "holds", [a]:
            return Value("truth", a.is_true, a.null)
        case "not", [a]:
            return _opposite(a)
        case "if", [test, a, b]:
            return chosen(test.is_true, a, b)
        case "coalesce", _:
            return first_of([(negated(value.null), value) for value in given[:-1]], given[-1])
        case "is", [a, b]:
            is_equal = both(negated(null), _compared("=", a, b))
            return Value("truth", either(both(a.null, b.null), is_equal))
        case "=" | "<", [a, b]:
            return Value("truth", _compared(name, a, b), null)
        case "+" | "-" | "*", [a, b]:
            kinds = {a.kind, b.kind}
            is_whole = kinds <= {"integer", "truth"}
            kind: Kind = "integer" if is_whole else "real" if "real" in kinds else "number"
            term = _ARITHMETIC[name](a.as_kind(kind).term, b.as_kind(kind).term)
            term = z3.simplify(term) if a.is_constant and b.is_constant else term
            is_real = (v.is_real if v.kind != "text" else _opaque("+", [v]).is_real for v in given)
            return Value(kind, term, null, is_real=either(*is_real))
        case "/", [a, b] if b.is_constant and b.kind in NUMBERS and a.kind in NUMBERS:
            if quotient := _divided(a, b):
                return quotient._replace(null=null)
        case _, [a] if name in ("listed", f"as {a.kind}"):
            return a._replace(is_column=name != "listed")
    return _opaque(name, given, null if name.split()[0] in _NULL_FOR_NULL else False)


def _compared(name: str, a: Value, b: Value) -> Truth:
    if "null" in (a.kind, b.kind):
        return False
    if a.kind == b.kind == "text" or (a.kind in NUMBERS and b.kind in NUMBERS):
        x, y = terms_of(a, b)
        return x == y if name == "=" else x < y
    # What SQLite converts depends on the kinds, and on which side is a column.
    sides = sorted((a, b), key=lambda value: value.kind) if name == "=" else (a, b)
    about = [(value.kind, value.is_column) for value in sides]
    return unknown(f"{name} {about}", z3.BoolSort(), *(v.as_kind("other").term for v in sides))


def _divided(a: Value, b: Value) -> Value | None:
    """By a constant, where all dialects agree on it."""
    if z3.is_true(z3.simplify(b.term == 0)):
        return None
    if "real" in (a.kind, b.kind):
        return Value("real", a.as_kind("real").term * z3.RealVal(1) / b.term, is_real=True)
    if a.is_constant and a.kind == b.kind == "integer" and not a.term.as_long() % b.term.as_long():
        return Value("integer", z3.simplify(a.term / b.term))
    return None


def _opaque(name: str, given: Sequence[Value], null: Truth = False) -> Value:
    name = f"{name} {[value.kind for value in given]}"
    terms = [pick(v.null, z3.RealVal(0), v.as_kind("other").term) for v in given]
    terms += (formula(test) for v in given for test in (v.null, both(v.is_real, negated(v.null))))
    is_null, is_real = (unknown(f"{name} is {x}", z3.BoolSort(), *terms) for x in ("null", "real"))
    return Value("other", unknown(name, z3.RealSort(), *terms), either(null, is_null), 0, is_real)
