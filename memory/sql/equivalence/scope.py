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
    """USING merged the column into one on its left, so only its qualified name reaches it."""
    rest_of: str = ""
    """If the field stands for the unnamed columns of a guessed table, this is that table."""


class NoColumnError(UndecidedError):
    def __init__(self, name: str, owners: Sequence[str] = ()) -> None:
        super().__init__(f"there is no column {name}")
        self.name = name
        self.owners = owners
        """The guessed tables that could have the column."""


class AmbiguousError(UndecidedError):
    pass


@dataclass(frozen=True)
class Scope:
    levels: tuple[Sequence[Field], ...] = ()
    """The columns of each query around this place, the outermost first."""
    ctes: Mapping[str, tuple[exp.CTE, "Scope"]] = field(default_factory=dict)
    aliases: Mapping[str, exp.Expr] = field(default_factory=dict)
    """The aliases in the select list of the innermost query."""
    quotes_may_be_columns: bool = False
    """Whether "UAL" in `code = "UAL"` may be a column of a guessed table, and not a string."""

    @property
    def level(self) -> int:
        return len(self.levels) - 1

    def within(self, fields: Sequence[Field]) -> "Scope":
        return replace(self, levels=(*self.levels, fields), aliases={})

    def unnamed_columns(self) -> list[Column]:
        """Return the columns that stand for the rest of each guessed table, by the table's name."""
        entries = (
            (field.rest_of, level, index)
            for level, fields in enumerate(self.levels)
            for index, field in enumerate(fields)
            if field.rest_of
        )
        return [Column(level, index) for _, level, index in sorted(entries)]

    def find(self, table: str, name: str) -> Column | exp.Expr:
        """Return the column with this name or, failing that, the expression with this alias."""
        for level, fields in reversed(list(enumerate(self.levels))):
            if (index := index_of(fields, table, name)) is not None:
                return Column(level, index)
            if not table and name in self.aliases:
                return self.aliases[name]
            if owners := guessed_tables_in(fields, table):
                raise NoColumnError(name, owners)
        raise NoColumnError(f"{table}.{name}" if table else name)


def index_of(fields: Sequence[Field], table: str, name: str) -> int | None:
    indexes = [index for index in star_indexes(fields, table) if fields[index].name == name]
    if len(indexes) > 1:
        raise AmbiguousError(f"the column {name} is ambiguous")
    return indexes[0] if indexes else None


def star_indexes(fields: Sequence[Field], table: str) -> list[int]:
    """Return the indexes of the fields that `table.*` selects, or `*` if `table` is empty."""
    return [i for i, f in enumerate(fields) if (f.table == table if table else not f.is_merged)]


def guessed_tables_in(fields: Sequence[Field], table: str = "") -> list[str]:
    """Return the guessed tables among the fields, any of which could have a missing column."""
    return sorted({fields[index].rest_of for index in star_indexes(fields, table)} - {""})
