"""A query with its names resolved: a few operators on bags of rows, and scalar expressions."""

from collections.abc import Callable, Iterator
from typing import Any, Literal

import msgspec
from msgspec.structs import astuple

Kind = Literal["null", "truth", "integer", "real", "number", "text", "other"]
"""A `number` may be an integer or a real. Of `other` values only equality and order are known."""


class UndecidedError(Exception):
    """The verdict is `unknown`, for this reason."""


class Node(msgspec.Struct, frozen=True, cache_hash=True):
    pass


class Column(Node, frozen=True):
    level: int
    """Whose row it is in: 0 for the outermost query, 1 for a subquery of that, and so on."""
    index: int


class Constant(Node, frozen=True):
    kind: Kind
    value: int | float | str = 0


class Call(Node, frozen=True):
    name: str
    arguments: tuple["Scalar", ...]


class Some(Node, frozen=True):
    """`test` for each row of a subquery, joined by OR. It stands for EXISTS, IN, ANY and ALL."""

    source: "Plan"
    test: "Scalar"


class Only(Node, frozen=True):
    """The value of a subquery that has one row at most."""

    source: "Plan"


class Aggregate(Node, frozen=True):
    name: Literal["count", "sum", "avg", "min", "max", "any"]
    """`any` is a column that is neither grouped nor aggregated."""
    argument: "Scalar"
    level: int
    distinct: bool = False


class Scan(Node, frozen=True):
    table: str


class Values(Node, frozen=True):
    rows: tuple[tuple["Scalar", ...], ...]


class Filter(Node, frozen=True):
    source: "Plan"
    test: "Scalar"


class Project(Node, frozen=True):
    source: "Plan"
    columns: tuple["Scalar", ...]


class Join(Node, frozen=True):
    left: "Plan"
    right: "Plan"
    test: "Scalar"
    side: str
    """LEFT, RIGHT or FULL for an outer join."""
    widths: tuple[int, int]


class Group(Node, frozen=True):
    """Gives the keys, and then the aggregates. Without keys it gives exactly one row."""

    source: "Plan"
    keys: tuple["Scalar", ...]
    aggregates: tuple[Aggregate, ...] = ()
    clause: Literal["group", "distinct", "compound"] = "group"
    """The clause that asks for it, which decides the order of its rows."""


class Combine(Node, frozen=True):
    """Each keeps duplicates, as with ALL."""

    name: str
    left: "Plan"
    right: "Plan"


class Key(Node, frozen=True):
    index: int
    descending: bool
    nulls_first: bool


class Top(Node, frozen=True):
    """ORDER BY and LIMIT. Columns past `width` are there to be sorted by, and are dropped."""

    source: "Plan"
    width: int
    keys: tuple[Key, ...] = ()
    offset: int = 0
    limit: int | None = None

    @property
    def cuts(self) -> bool:
        return self.limit is not None or self.offset > 0

    @property
    def ties_show(self) -> bool:
        """Whether rows that tie can differ in a column of the result."""
        return not set(range(self.width)) <= {key.index for key in self.keys}


Scalar = Column | Constant | Call | Some | Only | Aggregate
Plan = Scan | Values | Filter | Project | Join | Group | Combine | Top

NULL, TRUE, FALSE = Constant("null"), Constant("truth", 1), Constant("truth", 0)


def call(name: str, *arguments: Scalar) -> Call:
    return Call(name, arguments)


def columns(level: int, width: int) -> tuple[Column, ...]:
    return tuple(Column(level, index) for index in range(width))


def parts(node: object) -> tuple[Any, ...]:
    return astuple(node) if isinstance(node, Node) else node if isinstance(node, tuple) else ()


def walk(node: object) -> Iterator[Any]:
    yield node
    for part in parts(node):
        yield from walk(part)


def rebuilt(node: Any, change: Callable[[Any], Any]) -> Any:
    """The node, with `change` applied to each of its parts."""
    changed = tuple(map(change, parts(node)))
    return type(node)(*changed) if isinstance(node, Node) else changed or node
