"""The assumptions that textbooks make about SQL, and that SQLite does not guarantee.

A search for a counterexample makes these assumptions, because they give the solver small and
readable databases, and SQLite checks what it finds. A verdict of `equivalent` makes none of them.
"""

from enum import Enum


class Assumption(Enum):
    """Each value says why a verdict that rests on the assumption is `unknown`."""

    QUOTES = "a word in double quotes is a column if a table has one of that name; give the schema"
    FORMS = "one may give an integer where the other gives a real, such as 5 and 5.0"
    EXACT = "they agree only if arithmetic is exact, but SQLite rounds reals and integers overflow"
    GUESSES = "it depends on the columns' types and collations; give the schema"
    TYPES = (
        "they agree only if each column holds its declared type, but outside a STRICT table "
        "an INTEGER column can hold 1.5 or '', and a DATE column a number"
    )
    ORDER = (
        "they may read rows in different orders, which decides how a SUM or AVG is rounded, "
        "and which row a LIMIT, a subquery or a group keeps"
    )


ALL_ASSUMPTIONS = frozenset(Assumption)
NO_ASSUMPTIONS = frozenset[Assumption]()
