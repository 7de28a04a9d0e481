"""SQL's values and its three-valued logic, as z3 terms.

A string is represented by a real number, so only its order among strings is known. Text in a column
of numbers is a number above all others, as it sorts in SQLite. What is not modelled becomes an
uninterpreted function, which can hide an equivalence but never feign one.
"""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import z3

from ctxchat.memory.sql.equivalence.plan import Kind

Term = Any
Truth = Any
"""A z3 formula, or a plain bool. z3's Python layer is slow, so constants are folded here."""

NUMBERS = ("truth", "integer", "real", "number")
LARGEST_INTEGER = 2**63 - 1
BINARY = "binary"
COUNT, TOTAL, FORMULA = 1, 2, 3
"""How a value depends on a number of rows: as a COUNT, a SUM or AVG, or a formula of those."""


class Value(NamedTuple):
    kind: Kind
    term: Term
    null: Truth = False
    counted: int = 0
    """COUNT, TOTAL or FORMULA if the value depends on a number of rows, and otherwise 0."""
    is_real: Truth = False
    """Whether the value is stored as a real. 5 equals 5.0, but `5 / 2` differs from `5.0 / 2`."""
    affinity: str = ""
    """Columns and CASTs have an affinity, by which SQLite converts what is compared with them."""
    collation: str = ""
    """Only a column has a collation. An unknown affinity or collation gets a placeholder name."""
    is_word: bool = False
    """Whether the value is a string constant that no affinity would turn into a number."""
    is_stored: bool = False
    """Whether the value is from a column of numeric affinity, which stores 5.0 as 5."""

    @property
    def is_never_whole_real(self) -> bool:
        return self.is_stored or (self.is_real is False and self.kind != "other")

    @property
    def is_true(self) -> Truth:
        return both(negated(self.null), self._holds)

    @property
    def is_false(self) -> Truth:
        return both(negated(self.null), negated(self._holds))

    @property
    def is_constant(self) -> bool:
        return bool(z3.is_int_value(self.term) or z3.is_rational_value(self.term))

    @property
    def _holds(self) -> Truth:
        return self.term if self.kind == "truth" else self.as_kind("number").term != 0

    def as_kind(self, kind: Kind) -> "Value":
        term = self.term
        if self.kind == "null":
            term = False if kind == "truth" else z3.IntVal(0)
        elif self.kind == "truth" and kind != "truth":
            return self._replace(kind="integer", term=one_if(term)).as_kind(kind)
        elif self.kind != kind and not (self.kind in NUMBERS and kind in NUMBERS):
            from_kind = "number" if self.kind in NUMBERS else self.kind
            term = uninterpreted(
                f"{from_kind} as {'number' if kind in NUMBERS else kind}", z3.RealSort(), term
            )
        return self._replace(kind=kind, term=term)


NULL_VALUE = Value("null", None, True)


class Row(NamedTuple):
    """A symbolic row, and the condition under which it exists."""

    present: Truth
    values: tuple[Value, ...]

    def only_if(self, test: Truth) -> "Row":
        return self._replace(present=both(self.present, test))

    def with_forms(self) -> "Row":
        """Add whether each value is a real, so that `same` tells 5 from 5.0."""
        forms = (Value("truth", value.is_real, value.null) for value in self.values)
        return Row(self.present, (*self.values, *forms))


def both(*tests: Truth) -> Truth:
    return _connective(z3.Z3_mk_and, tests, False)


def either(*tests: Truth) -> Truth:
    return _connective(z3.Z3_mk_or, tests, True)


def negated(test: Truth) -> Truth:
    return not test if isinstance(test, bool) else ~test


def pick(test: Truth, then: Term, otherwise: Term) -> Term:
    """Return z3's if-then-else, or just one branch if the test is a constant."""
    if isinstance(test, bool) or then is otherwise:
        return otherwise if test is False else then
    return z3.If(test, then, otherwise)


def formula(test: Truth) -> Term:
    return z3.BoolVal(test) if isinstance(test, bool) else test


def one_if(test: Truth) -> Term:
    return pick(test, z3.IntVal(1), z3.IntVal(0))


def how_many(tests: Iterable[Truth]) -> Term:
    return z3.Sum([z3.IntVal(0), *(one_if(test) for test in tests if test is not False)])


def fits(term: Term) -> Truth:
    """Return the condition that the number is in the range of SQLite's integers."""
    return both(term >= -LARGEST_INTEGER - 1, term <= LARGEST_INTEGER)


def number(value: int | float) -> Value:
    if isinstance(value, int):
        return Value("integer", z3.IntVal(value))
    # The shortest decimal keeps the order of the reals, and reads better than their binary value.
    exact = Fraction(repr(value)) if abs(value) < 2**53 else Fraction(value)
    return Value("real", z3.RealVal(exact), is_real=True)


def variable(name: str, kind: Kind, may_be_null: bool = True) -> Value:
    make = {"integer": z3.Int, "truth": z3.Bool}.get(kind, z3.Real)
    is_real = z3.Bool(f"{name} is real") if kind in ("number", "other") else kind == "real"
    return Value(kind, make(name), may_be_null and z3.Bool(f"{name} is null"), 0, is_real)


def opaque(name: str, arguments: Sequence[Value], null: Truth = False) -> Value:
    """Return the result of a function known only to give equal results for equal arguments."""
    terms = [pick(v.null, z3.RealVal(0), v.as_kind("other").term) for v in arguments]
    terms += (
        formula(test) for v in arguments for test in (v.null, both(v.is_real, negated(v.null)))
    )
    name = f"{name} of {len(arguments)}"
    is_null, is_real = (
        uninterpreted(f"{name} is {x}", z3.BoolSort(), *terms) for x in ("null", "real")
    )
    return Value(
        "other", uninterpreted(name, z3.RealSort(), *terms), either(null, is_null), 0, is_real
    )


def uninterpreted(name: str, sort: Any, *terms: Term) -> Term:
    """Apply the uninterpreted function with this name to the terms."""
    reals = [z3.ToReal(term) if z3.is_int(term) else term for term in terms]
    return z3.Function(name, *(term.sort() for term in reals), sort)(*reals)


def common_kind(values: Iterable[Value]) -> Kind:
    kinds = {value.kind for value in values} - {"null"}
    kinds = kinds if kinds == {"truth"} else {"integer" if k == "truth" else k for k in kinds}
    if len(kinds) > 1:
        return "number" if kinds <= set(NUMBERS) else "other"
    return kinds.pop() if kinds else "null"


def terms_of(a: Value, b: Value) -> tuple[Term, Term]:
    """Return the terms of both values converted to one kind, so that they can be compared."""
    kind = common_kind((a, b))
    kind = "integer" if kind in ("truth", "null") else kind
    return a.as_kind(kind).term, b.as_kind(kind).term


def if_then_else(test: Truth, then: Value, otherwise: Value) -> Value:
    """Return the value that is `then` where the test holds, and `otherwise` elsewhere."""
    if (kind := common_kind((then, otherwise))) == "null":
        return NULL_VALUE
    a, b = then.as_kind(kind), otherwise.as_kind(kind)
    counted, is_real = max(a.counted, b.counted), pick(test, a.is_real, b.is_real)
    value = Value(kind, pick(test, a.term, b.term), pick(test, a.null, b.null), counted, is_real)
    return value._replace(is_stored=then.is_never_whole_real and otherwise.is_never_whole_real)


def first_of(choices: Sequence[tuple[Truth, Value]], otherwise: Value = NULL_VALUE) -> Value:
    for test, value in reversed(choices):
        otherwise = if_then_else(test, value, otherwise)
    return otherwise


def same(left: Iterable[Value], right: Iterable[Value]) -> Truth:
    """Return the condition that two rows are equal as for DISTINCT, where NULL equals NULL."""
    tests = []
    for a, b in zip(left, right, strict=True):
        if a is not b:
            x, y = terms_of(a, b)
            is_equal = both(negated(a.null), negated(b.null), x == y)
            tests.append(either(both(a.null, b.null), is_equal))
    return both(*tests)


def _connective(make: Any, tests: Sequence[Truth], decisive: bool) -> Truth:
    """Join the tests with z3's AND or OR. A constant equal to `decisive` settles the result."""
    if any(test is decisive for test in tests):
        return decisive
    symbolic = [test for test in tests if not isinstance(test, bool)]
    if len(symbolic) < 2:
        return symbolic[0] if symbolic else not decisive
    array = (z3.Ast * len(symbolic))(*(test.ast for test in symbolic))
    return z3.BoolRef(make(symbolic[0].ctx_ref(), len(symbolic), array))
