"""A query with its names resolved: a few operators on bags of rows, and scalar expressions."""

from collections.abc import Callable, Iterator
from typing import Any, Literal

import msgspec
from msgspec.structs import astuple

Kind = Literal["null", "truth", "integer", "real", "number", "text", "other"]
"""A `number` is an integer or a real. For `other`, only equality and order are modelled."""


class UndecidedError(Exception):
    """The verdict is `unknown`, and the message says why."""


class Node(msgspec.Struct, frozen=True, cache_hash=True):
    pass


class Column(Node, frozen=True):
    level: int
    """The depth of the query whose row has the column: 0 for the outermost, 1 for its subquery."""
    index: int


class Constant(Node, frozen=True):
    kind: Kind
    value: int | float | str = 0


class Call(Node, frozen=True):
    """An operator or a function.

    Some names are not SQL's: `holds` reads a value as a condition, `listed` is an item of an IN
    list, `unconverted` drops a value's affinity, and `column` is a result of a subquery in FROM.
    `quoted` is a word in double quotes that may be a string or a column.
    """

    name: str
    arguments: tuple["Scalar", ...]


class AnyRow(Node, frozen=True):
    """The OR of `test` over the rows of a subquery. It stands for EXISTS, IN, ANY and ALL."""

    source: "Plan"
    test: "Scalar"


class ScalarSubquery(Node, frozen=True):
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
    """The side is LEFT, RIGHT or FULL for an outer join, and empty for an inner one."""
    widths: tuple[int, int]


class Group(Node, frozen=True):
    """A grouping, whose rows have the keys and then the aggregates. Without keys it has one row."""

    source: "Plan"
    keys: tuple["Scalar", ...]
    aggregates: tuple[Aggregate, ...] = ()
    clause: Literal["group", "distinct", "compound"] = "group"
    """The clause that the grouping comes from, which decides the order of its rows."""


class Combine(Node, frozen=True):
    """UNION, INTERSECT or EXCEPT. Each keeps duplicates, as with ALL."""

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


Scalar = Column | Constant | Call | AnyRow | ScalarSubquery | Aggregate
Plan = Scan | Values | Filter | Project | Join | Group | Combine | Top

NULL, TRUE, FALSE = Constant("null"), Constant("truth", 1), Constant("truth", 0)


def call(name: str, *arguments: Scalar) -> Call:
    return Call(name, arguments)


def columns(level: int, width: int) -> tuple[Column, ...]:
    return tuple(Column(level, index) for index in range(width))


def is_sorted(plan: Plan) -> bool:
    return isinstance(plan, Top) and bool(plan.keys)


def parts(node: object) -> tuple[Any, ...]:
    """Return the fields of a node or the items of a tuple. Anything else has no parts."""
    if isinstance(node, Node):
        return astuple(node)
    return node if isinstance(node, tuple) else ()


def walk(node: object) -> Iterator[Any]:
    yield node
    for part in parts(node):
        yield from walk(part)


def rebuilt(node: Any, change: Callable[[Any], Any]) -> Any:
    """Return the node with `change` applied to each of its parts."""
    changed = tuple(map(change, parts(node)))
    return type(node)(*changed) if isinstance(node, Node) else changed or node
