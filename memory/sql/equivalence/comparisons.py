"""How SQLite compares two values: it converts them by their affinities, and uses a collation."""

import operator
from collections.abc import Sequence

import z3

from ctxchat.memory.sql.equivalence.values import (
    BINARY,
    NUMBERS,
    Row,
    Term,
    Truth,
    Value,
    common_kind,
    formula,
    terms_of,
    uninterpreted,
)

CONVERTS = "converts to"
"""This prefix marks the affinity of a subquery's column whose values SQLite may convert."""
_NUMERIC = {"numeric", "real"}
_OPERATORS = {"=": operator.eq, "<": operator.lt, ">": operator.gt}


def comparison_holds(name: str, a: Value, b: Value) -> Truth:
    """Return the condition that `a name b` holds, given that neither is NULL."""
    return "null" not in (a.kind, b.kind) and _OPERATORS[name](*_sort_keys(a, b))


def may_round_for_in(a: Value, b: Value) -> bool:
    """Whether `a IN (SELECT b)` may round an expression to a real, as it does beside a REAL column.

    The operator `=` never does that.
    """
    affinities = {a.affinity, b.affinity}
    return "" in affinities and not affinities <= {"", "numeric", "text", "blob"}


def collated(value: Value) -> Value:
    """Return the value as DISTINCT, GROUP BY and ORDER BY see it: collated, but not converted."""
    if value.collation in ("", BINARY) or value.kind == "null":
        return value
    term = uninterpreted(f"sorted by {value.collation}", z3.RealSort(), value.as_kind("other").term)
    return value._replace(kind="other", term=term)


def compounded(rows: Sequence[Row]) -> list[Row]:
    """Give the rows of a UNION or the like one affinity and one collation in each column.

    Where the two sides differ in affinity or collation, SQLite leaves open which one applies.
    """
    columns = []
    for column in zip(*(row.values for row in rows), strict=True):
        affinities = list(dict.fromkeys(value.affinity for value in column))
        collations = list(dict.fromkeys(value.collation or BINARY for value in column))
        affinity = affinities[0] if len(affinities) == 1 else f"one of {affinities}"
        if not all(_is_stored_unchanged(value, other) for value in column for other in affinities):
            affinity = f"{CONVERTS} {affinity}"
        collation = collations[0] if len(collations) == 1 else f"one of {collations}"
        kind = common_kind(column)
        values = (value.as_kind(kind) if kind == "other" else value for value in column)
        columns.append([v._replace(affinity=affinity, collation=collation) for v in values])
    return [Row(row.present, tuple(values)) for row, *values in zip(rows, *columns, strict=True)]


def has_equal_forms(column: Sequence[Value]) -> bool:
    """Whether values that compare equal can look different, as 5 and 5.0, or 'a' and 'A', may."""
    if any(value.collation not in ("", BINARY) for value in column):
        return True
    is_mixed = common_kind(column) in ("number", "other")
    return is_mixed and not all(value.is_never_whole_real for value in column)


def _is_stored_unchanged(value: Value, affinity: str) -> bool:
    """Whether a column with this affinity stores the value as it is."""
    is_native = (value.kind, affinity) in (("integer", "numeric"), ("text", "text"))
    return is_native or value.kind == "null" or affinity in ("", "blob", value.affinity)


def _sort_keys(a: Value, b: Value) -> tuple[Term, Term]:
    """Return two terms that compare as the values do, after SQLite's conversion and collation."""
    if a.kind == b.kind == "text" or (a.kind in NUMBERS and b.kind in NUMBERS):
        return terms_of(a, b)
    affinities = sorted({a.affinity, b.affinity} - {""})
    collation = a.collation or b.collation or BINARY
    if collation == BINARY and _NUMERIC.issuperset(affinities) and (a.is_word or b.is_word):
        return a.as_kind("text").term, b.as_kind("text").term
    # A column of text turns 1 into '1' and 1.0 into '1.0', so the key depends on `is_real`.
    name = f"sorted as {affinities} by {collation}"
    x, y = (
        uninterpreted(name, z3.RealSort(), v.as_kind("other").term, formula(v.is_real))
        for v in (a, b)
    )
    return x, y
