"""What the names in a query stand for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sqlglot import exp

from ctxchat.memory.sql.equivalence.plan import Column, UndecidedError


class Field(NamedTuple):
    table: str
    name: str
    is_merged: bool = False
    """By USING, into a column on its left. Only its full name still reaches it."""
    rest_of: str = ""
    """A guessed table, if this stands for those of its columns that no query names."""


class NoColumnError(UndecidedError):
    def __init__(self, name: str, owners: Sequence[str] = ()) -> None:
        super().__init__(f"there is no column {name}")
        self.name = name
        self.owners = owners
        """The guessed tables that could have it."""


class AmbiguousError(UndecidedError):
    pass


@dataclass(frozen=True)
class Scope:
    levels: tuple[Sequence[Field], ...] = ()
    """The columns of each query around this place, the outermost first."""
    views: Mapping[str, tuple[exp.CTE, "Scope"]] = field(default_factory=dict)
    aliases: Mapping[str, exp.Expr] = field(default_factory=dict)
    """Of the innermost query's results."""
    doubts_quotes: bool = False
    """Whether "UAL" in `code = "UAL"` may be a column of a guessed table, and not a string."""

    @property
    def level(self) -> int:
        return len(self.levels) - 1

    def within(self, fields: Sequence[Field]) -> "Scope":
        return replace(self, levels=(*self.levels, fields), aliases={})

    def unnamed_columns(self) -> list[Column]:
        """Return the columns that stand for the rest of each guessed table, by the table's name."""
        found = (
            (field.rest_of, level, index)
            for level, fields in enumerate(self.levels)
            for index, field in enumerate(fields)
            if field.rest_of
        )
        return [Column(level, index) for _, level, index in sorted(found)]

    def find(self, table: str, name: str) -> Column | exp.Expr:
        """A column or, failing that, what an alias stands for."""
        for level, fields in reversed(list(enumerate(self.levels))):
            if (index := index_of(fields, table, name)) is not None:
                return Column(level, index)
            if not table and name in self.aliases:
                return self.aliases[name]
            if owners := owners_in(fields, table):
                raise NoColumnError(name, owners)
        raise NoColumnError(f"{table}.{name}" if table else name)


def index_of(fields: Sequence[Field], table: str, name: str) -> int | None:
    found = [index for index in under(fields, table) if fields[index].name == name]
    if len(found) > 1:
        raise AmbiguousError(f"the column {name} is ambiguous")
    return found[0] if found else None


def under(fields: Sequence[Field], table: str) -> list[int]:
    """The columns of `table.*`, or of `*`."""
    return [i for i, f in enumerate(fields) if (f.table == table if table else not f.is_merged)]


def owners_in(fields: Sequence[Field], table: str = "") -> list[str]:
    return sorted({fields[index].rest_of for index in under(fields, table)} - {""})
