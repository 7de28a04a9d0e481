"""Models arithmetic in two ways: exactly, and with SQLite's rounding and overflow.

SQLite is exact only on integers that fit 64 bits. Of any other result we know only that equal
operands give equal results.
"""

import math
import operator
from collections.abc import Sequence
from fractions import Fraction

import z3

from ctxchat.memory.sql.equivalence.plan import Kind
from ctxchat.memory.sql.equivalence.values import (
    LARGEST_INTEGER,
    NULL_VALUE,
    NUMBERS,
    Term,
    Truth,
    Value,
    both,
    either,
    fits,
    negated,
    number,
    opaque,
    pick,
)

_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def calculated(name: str, a: Value, b: Value, *, is_exact: bool) -> Value:
    """Return the value of `a name b`, for +, -, * or /."""
    if "null" in (a.kind, b.kind):
        return NULL_VALUE
    a, b = (value.as_kind("integer") if value.kind == "truth" else value for value in (a, b))
    null = either(a.null, b.null)
    if constant := _constant_result(name, a, b):
        return constant._replace(null=null)
    if name == "/":
        return (is_exact and _exact_quotient(a, b)) or opaque(name, [a, b], null)
    return _exact(name, a, b) if is_exact else _rounded(name, a, b)


def is_integer(value: Value) -> Truth:
    """Return the condition that SQLite holds the value as an integer."""
    if value.kind not in NUMBERS or value.kind == "real":
        return False
    return value.kind == "truth" or both(negated(value.is_real), fits(value.term))


def rounded_total(
    name: str, order: int, members: Sequence[tuple[Truth, Value]], exact: Value
) -> Value:
    """Return a SUM or AVG that is `exact` over small integers, and else depends on row order.

    Each member is the condition that a row is in the group, and the row's value.
    """
    # Below this size, every partial sum is also exact as a real, which is how AVG adds.
    limit = 2**53 // len(members)
    are_small = (
        either(negated(is_in), both(is_integer(value), _is_within(value, limit)))
        for is_in, value in members
    )
    is_exact = both(*are_small)
    if name == "avg":
        exact = exact._replace(term=opaque("nearest real", [exact]).term)
    rounded = opaque(
        f"{name} in order {order}",
        [value._replace(null=negated(is_in)) for is_in, value in members],
    )
    return _exact_or_rounded(is_exact, exact, rounded, may_be_nan=True)


def _is_within(value: Value, limit: int) -> Truth:
    term = value.as_kind("number").term
    return both(term >= -limit, term <= limit)


def _constant_result(name: str, a: Value, b: Value) -> Value | None:
    """Return the result for two constants, which Python's floats round as SQLite does."""
    if not all(v.kind in ("integer", "real") and v.is_constant for v in (a, b)):
        return None
    x, y = (Fraction(value.term.as_string()) for value in (a, b))
    if name == "/" and not y:
        return None
    if a.kind == b.kind == "integer":
        result = _OPERATORS[name](x, y)
        # Dialects differ on a division that leaves a remainder.
        is_plain = result.denominator == 1 and abs(result) <= LARGEST_INTEGER
        return number(int(result)) if is_plain else None
    real = _OPERATORS[name](float(x), float(y))
    return number(real) if math.isfinite(real) else None


def _exact(name: str, a: Value, b: Value) -> Value:
    kinds = {a.kind, b.kind}
    kind: Kind = "real" if "real" in kinds else "number"
    if kinds == {"integer"}:
        kind = "integer"
    term = _OPERATORS[name](a.as_kind(kind).term, b.as_kind(kind).term)
    is_real = (v.is_real if v.kind != "text" else opaque("+", [v]).is_real for v in (a, b))
    return Value(kind, term, either(a.null, b.null), is_real=either(*is_real))


def _exact_quotient(a: Value, b: Value) -> Value | None:
    """Return the quotient by a constant, where all dialects agree on it."""
    if not (b.is_constant and {a.kind, b.kind} <= set(NUMBERS) and "real" in (a.kind, b.kind)):
        return None
    if z3.is_true(z3.simplify(b.term == 0)):
        return None
    return Value("real", a.term * z3.RealVal(1) / b.term, either(a.null, b.null), is_real=True)


def _rounded(name: str, a: Value, b: Value) -> Value:
    """Return `a name b` as SQLite computes it, with rounding and overflow."""
    exact = _exact(name, a, b)
    operation = opaque if name == "-" else _commutative
    if exact.kind == "integer" and a.is_real is False and b.is_real is False:
        # An integer that overflows becomes a whole real, which is huge and keeps its sign.
        overflowed = operation(f"overflow of {name}", [a, b])
        huge = LARGEST_INTEGER // 2 + z3.Abs(z3.ToInt(overflowed.term))
        is_exact = fits(exact.term)
        term = pick(is_exact, exact.term, pick(exact.term > 0, huge, -huge))
        return exact._replace(term=term, is_real=negated(is_exact))
    # The solver is slow on a product of two unknown reals, and seldom gains from it.
    is_linear = name != "*" or a.is_constant or b.is_constant
    is_exact = is_linear and both(is_integer(a), is_integer(b), fits(exact.term))
    # Infinity minus infinity, or times zero, is NULL. A non-zero constant rules both out.
    has_safe_side = any(v.is_constant and z3.is_true(z3.simplify(v.term != 0)) for v in (a, b))
    return _exact_or_rounded(is_exact, exact, operation(name, [a, b]), may_be_nan=not has_safe_side)


def _commutative(name: str, operands: Sequence[Value]) -> Value:
    """Return an unknown result that is the same for the operands in either order."""
    x, y = opaque(name, operands), opaque(name, operands[::-1])
    term: Term = (x.term + y.term) / 2
    return Value("other", term, either(x.null, y.null), is_real=either(x.is_real, y.is_real))


def _exact_or_rounded(is_exact: Truth, exact: Value, rounded: Value, *, may_be_nan: bool) -> Value:
    is_nan = may_be_nan and both(negated(is_exact), rounded.null)
    return exact._replace(
        kind="number",
        term=pick(is_exact, exact.term, rounded.term),
        null=either(exact.null, is_nan),
        is_real=pick(is_exact, exact.is_real, rounded.is_real),
    )
