"""The tables that two queries are compared over, with their keys."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.sql.equivalence.plan import Kind
from ctxchat.memory.sql.parser import NotSqlError, parse
from ctxchat.memory.sql.tokens import COMMENT, STRING

Names = tuple[str, ...]

_UNDOES = re.compile(r"\b(?:DROP|RENAME|MODIFY|CHANGE)\b")
_AFFINITIES = {
    "integer": "int",
    "text": "char|clob|text",
    "blob": "blob|^$",
    "real": "real|floa|doub",
}
_TYPE_NAME = re.compile(r"(?:\s|--[^\n]*|/\*.*?\*/)*+[\"`\[]?(\w*)", re.S)
_ANY_TYPE = re.compile(r"(?<=\s)ANY(?=[\s,)])(?!\s*\()", re.I)
# A type ends where a constraint starts. The other words show that this is no column's definition.
_TYPE_WORD = (
    r"(?!(?:constraint|primary|foreign|key|not|null|unique|check|default|collate|references"
    r"|generated|as|auto_?increment|select|from|and|or|is|in|like|between|case|asc|desc)\b)"
    r"[a-z_]\w{0,40}+"
)
_SPACE = rf"(?:\s|{COMMENT}){{1,200}}+"
_LONG_TYPE = re.compile(
    rf"(?P<column>(?:[(,](?:{_SPACE})?|\bADD\s(?:COLUMN\s)?+)"
    rf"(?:{_TYPE_WORD}|{STRING}|\[[^\]]{{1,80}}\]){_SPACE})"
    rf"(?P<type>{_TYPE_WORD}(?:\s{{1,40}}{_TYPE_WORD}){{1,5}})|{STRING}|{COMMENT}",
    re.I,
)
_KINDS: dict[Kind, set[exp.DType]] = {
    "integer": {*exp.DataType.INTEGER_TYPES, exp.DType.BOOLEAN, exp.DType.SERIAL},
    "real": {*exp.DataType.FLOAT_TYPES},
    "number": {*exp.DataType.REAL_TYPES},
    "text": {*exp.DataType.TEXT_TYPES, *exp.DataType.TEMPORAL_TYPES},
}


class Reference(NamedTuple):
    columns: Names
    table: str
    targets: Names
    """The columns that are referred to. They are empty if the primary key is meant."""


@dataclass
class Table:
    columns: dict[str, Kind]
    affinities: dict[str, str] = field(default_factory=dict)
    """SQLite's affinity for each declared column, with `integer` apart from `numeric`."""
    enforced: set[str] = field(default_factory=set)
    """The columns that SQLite keeps to their type: the rowid, and those of a STRICT table."""
    primary: Names = ()
    unique: list[Names] = field(default_factory=list)
    not_null: set[str] = field(default_factory=set)
    references: list[Reference] = field(default_factory=list)
    is_collated: bool = False
    is_guessed: bool = False
    lacks: frozenset[str] = frozenset()
    """For a guessed table, the names of the queries' aliases that it is assumed not to have."""

    def stored_kind(self, column: str) -> Kind:
        """Return the kind that covers whatever SQLite lets a declared column hold."""
        kind, affinity = self.columns[column], self.affinities[column]
        if column in self.enforced:
            return kind
        if affinity in ("integer", "numeric") and kind in ("integer", "real", "number"):
            return "number"
        return kind if kind == affinity else "other"


Schema = dict[str, Table]
"""Maps each table's name to the table. All names in a schema are in lower case."""


def kind_of(type_: exp.Expr | None) -> Kind:
    return next((kind for kind, types in _KINDS.items() if type_ and type_.this in types), "other")


def affinity_of(type_name: str) -> str:
    """Return the affinity that SQLite gives to a type with this name."""
    matching = (
        name for name, pattern in _AFFINITIES.items() if re.search(pattern, type_name, re.I)
    )
    return next(matching, "numeric")


def read_schema(ddl: str) -> Schema:
    """Read CREATE TABLE, CREATE UNIQUE INDEX and ALTER TABLE, and skip other statements."""
    # sqlglot does not know SQLite's type ANY, but takes any name in quotation marks for a type.
    ddl = _ANY_TYPE.sub('"ANY"', ddl)
    try:
        ddl, statements = _statements(ddl)
    except NotSqlError as error:
        raise CtxchatError(f"cannot read the schema, as {error}") from None
    schema: Schema = {}
    for statement in statements:
        target = statement.find(exp.Table)
        name = target.name.lower() if target else ""
        is_drop = isinstance(statement, exp.Drop) and (statement.kind == "INDEX" and bool(schema))
        if is_drop or (isinstance(statement, exp.Alter) and _UNDOES.search(statement.sql())):
            raise CtxchatError("the schema drops or renames something; give it as it now stands")
        if isinstance(statement, exp.Create) and statement.kind == "TABLE":
            if name in schema and statement.args.get("exists"):
                continue
            schema[name] = Table({})
        if isinstance(statement, exp.Create | exp.Alter) and name in schema:
            for node in statement.walk(bfs=False):
                _declare(schema[name], node)
            _declare_storage(schema[name], statement, ddl)
    if not (schema := {name: table for name, table in schema.items() if table.columns}):
        raise CtxchatError("the schema defines no table; give a file of CREATE TABLE statements")
    for name, table in schema.items():
        keys = [table.primary, *table.unique, *(r.columns for r in table.references)]
        if unknown := {column for key in keys for column in key} - set(table.columns):
            raise CtxchatError(f"a key of {name} names {min(unknown)}, which is not its column")
        for _, other, targets in table.references:
            if other in schema and (unknown := set(targets) - set(schema[other].columns)):
                raise CtxchatError(f"{name} refers to {other}.{min(unknown)}, which is no column")
    return schema


def _statements(ddl: str) -> tuple[str, list[exp.Expr]]:
    """Return the schema as it was parsed, and its statements.

    SQLite takes any run of words for a type, and sqlglot only the runs that it knows.
    """
    with suppress(NotSqlError):
        statements = parse(ddl).statements
        if not any(isinstance(statement, exp.Command) for statement in statements):
            return ddl, statements
    shortened = _LONG_TYPE.sub(_with_short_type, ddl)
    with suppress(NotSqlError):
        return shortened, parse(shortened).statements
    return ddl, parse(ddl).statements


def _with_short_type(match: re.Match[str]) -> str:
    """Put a type of one word with the same affinity in the place of a type of several."""
    if not match["type"]:
        return match[0]
    # INT stands for any integer type, because INTEGER would make a primary key the rowid.
    affinity = affinity_of(match["type"])
    return match["column"] + ("INT" if affinity == "integer" else affinity.upper())


def _declare(table: Table, node: exp.Expr) -> None:
    """Add to the table the column or the constraint that the node declares, if any."""
    column = node.find_ancestor(exp.ColumnDef)
    inline_key = (column.name.lower(),) if column else ()
    match node:
        case exp.ColumnDef():
            table.columns[node.name.lower()] = kind_of(node.kind)
        case exp.Identifier(parent=exp.Schema(parent=exp.Create()), arg_key="expressions"):
            table.columns[node.name.lower()] = "other"
            table.affinities[node.name.lower()] = "blob"
        case exp.NotNullColumnConstraint() if not node.args.get("allow_null"):
            table.not_null.update(inline_key)
        case exp.PrimaryKeyColumnConstraint() | exp.PrimaryKey():
            table.primary = inline_key or _names(node)
        case exp.UniqueColumnConstraint():
            table.unique.append(inline_key or _names(node.this))
        case exp.Create(this=exp.Index()) if node.args.get("unique"):
            keys = [ordered.this for ordered in node.find_all(exp.Ordered)]
            if not node.find(exp.Where) and all(isinstance(key, exp.Column) for key in keys):
                table.unique.append(tuple(key.name.lower() for key in keys))
        case exp.Reference() if target := node.find(exp.Table):
            reference = Reference(
                inline_key or _names(node.parent), target.name.lower(), _names(node.this)
            )
            table.references.append(reference)
        case exp.CollateColumnConstraint():
            table.is_collated = True


def _declare_storage(table: Table, statement: exp.Expr, ddl: str) -> None:
    """Record each column's affinity, and whether SQLite enforces its type.

    SQLite goes by the spelling of a type, which sqlglot drops, so it is read from `ddl`.
    """
    is_strict = bool(statement.find(exp.StrictProperty))
    has_rowid = not re.search(r"\bWITHOUT ROWID\b", statement.sql("sqlite"))
    for column in statement.find_all(exp.ColumnDef):
        name = column.name.lower()
        match = column.kind and _TYPE_NAME.match(ddl, column.this.meta.get("end", len(ddl)) + 1)
        spelled = match[1].lower() if match else ""
        table.affinities[name] = affinity_of(spelled)
        is_rowid = has_rowid and table.primary == (name,) and _can_be_rowid(column, spelled)
        if is_rowid:
            table.not_null.add(name)
        if is_strict and spelled == "any":  # Such a column converts nothing.
            table.affinities[name] = "blob"
        elif is_rowid or is_strict:
            table.enforced.add(name)
    if is_strict or not has_rowid:
        table.not_null.update(table.primary)


def _can_be_rowid(column: exp.ColumnDef, spelled: str) -> bool:
    key = column.find(exp.PrimaryKeyColumnConstraint)
    is_descending = key and key.args.get("desc")
    return spelled == "integer" and not column.find(exp.DataTypeParam) and not is_descending


def _names(node: exp.Expr | None) -> Names:
    return tuple(part.name.lower() for part in node.expressions) if node else ()
