"""The tables and columns that a chat names, and whether SQLite can prepare a query on them."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

from sqlglot import exp

from ctxchat.memory.sql.attachment import Table, statements
from ctxchat.memory.sql.parser import parsed, quoted

_NO_TABLE = re.compile(r"no such table: (?:main\.)?(.+)")
_NO_COLUMN = re.compile(r"(?:no such column:|no column named|using column) (.+?)(?: - .*)?$")
_PLACEHOLDER = "a column that no query names"


class _Mention(NamedTuple):
    """A column in a query, and a table that may have it. Without a qualifier, several may."""

    table: str
    column: str
    written: str
    """The name with its qualifier, as SQLite's errors give it."""
    start: int
    owner_starts: tuple[int, ...]
    """The offsets of the table's name, its alias and the qualifier, which tie the two together."""
    is_only_owner: bool


class KnownTables:
    def __init__(self, queries: Iterable[str], attached: Sequence[Table] = ()) -> None:
        """An attached table has exactly its columns. Other tables have those that `queries` use."""
        self._attached = {t.name.lower(): list(t.columns) for t in attached if t.columns}
        trees = [tree for query in map(parsed, queries) if query for tree in query.statements]
        self._tables = {t.name.lower() for tree in trees for t in tree.find_all(exp.Table)}
        self._columns = {(m.table, m.column) for tree in trees for m in _mentions(tree)}

    def has_name(self, name: str) -> bool:
        attached = (n for table, columns in self._attached.items() for n in (table, *columns))
        names = {*self._tables, *(column for _, column in self._columns), *map(str.lower, attached)}
        return name.lower() in names

    def can_prepare(self, sql: str, added: Sequence[range] = ()) -> bool:
        """Whether SQLite can prepare the query.

        The tables and columns that the query itself names count as known, except in the `added`
        spans, which a repair wrote.
        """
        if not (query := parsed(sql)):
            return False

        def is_added(start: int) -> bool:
            return any(start in span for span in added)

        named = (table for tree in query.statements for table in tree.find_all(exp.Table))
        tables = self._tables | {t.name.lower() for t in named if not is_added(_start(t.this))}
        mentions = [mention for tree in query.statements for mention in _mentions(tree)]
        intact = [mention for mention in mentions if not is_added(mention.start)]
        certain = (m for m in intact if m.is_only_owner and not any(map(is_added, m.owner_starts)))
        columns = self._columns | {(m.table, m.column) for m in certain}
        # An uncertain mention gives its table the column only if no table is known to have it.
        placed = {column for _, column in columns}
        columns |= {(m.table, m.column) for m in intact if m.column not in placed}
        # Where a column could be of either table, the one that the chat uses it with goes first.
        mentions.sort(key=lambda mention: (mention.table, mention.column) not in self._columns)
        known = [m for m in mentions if (m.table, m.column) in columns]
        return all(self._prepares(statement, tables, known) for statement in statements(sql))

    def _prepares(self, sql: str, tables: set[str], mentions: Sequence[_Mention]) -> bool:
        """Create each table and column that SQLite misses, and fail at the first unknown one.

        Creating them all at once would make a column ambiguous if two tables may have it.
        """
        created: dict[str, list[str]] = defaultdict(list)
        while error := _prepare_error(sql, created):
            if (missing := _NO_TABLE.match(error)) and (table := missing[1].lower()) not in created:
                if table not in tables and table not in self._attached:
                    return False
                created[table] += self._attached.get(table, [_PLACEHOLDER])
                continue
            missing = _NO_COLUMN.search(error)
            possible = (
                m
                for m in mentions
                if missing and m.written == missing[1].lower() and m.table in created
                if m.table not in self._attached and m.column not in created[m.table]
            )
            if not (mention := next(possible, None)):
                return False
            created[mention.table].append(mention.column)
        return True


def _prepare_error(sql: str, tables: dict[str, list[str]]) -> str | None:
    """Return SQLite's complaint about a statement. EXPLAIN compiles it and runs nothing."""
    with closing(sqlite3.connect(":memory:")) as db:
        try:
            for name, columns in tables.items():
                db.execute(f"CREATE TABLE {quoted(name)} ({', '.join(map(quoted, columns))})")
            db.set_authorizer(_refuse_pragmas)
            db.execute(sql if sql.lstrip().lower().startswith("explain") else f"EXPLAIN {sql}")
        except (sqlite3.Error, ValueError) as error:
            # An error about unbound parameters comes only after the statement has compiled.
            return None if "binding" in str(error).lower() else str(error)
    return None


def _refuse_pragmas(action: int, *_: object) -> int:
    """Some pragmas take effect as they are compiled."""
    return sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_PRAGMA else sqlite3.SQLITE_OK


def _mentions(tree: exp.Expr) -> Iterator[_Mention]:
    for name in tree.find_all(exp.Identifier):
        is_column = isinstance(name.parent, exp.Column | exp.ColumnDef) and name.arg_key == "this"
        if not (is_column or isinstance(name.parent, exp.Schema | exp.Join)):
            continue
        column = name.name.lower()
        prefix = name.parent.args.get("table") if isinstance(name.parent, exp.Column) else None
        qualifier = prefix.name.lower() if prefix else ""
        written = f"{qualifier}.{column}" if qualifier else column
        scope = tree if qualifier else name.find_ancestor(exp.Select) or tree
        tables = scope.find_all(exp.Table)
        owners = [table for table in tables if qualifier in ("", table.alias_or_name.lower())]
        for table in owners:
            starts = tuple(map(_start, (*table.find_all(exp.Identifier), prefix)))
            # A subquery's tables are not seen from outside it, so they are no rivals.
            rivals = [other for other in owners if other.parent_select is name.parent_select]
            is_only = len(owners) == 1 or (len(rivals) == 1 and rivals[0] is table)
            yield _Mention(table.name.lower(), column, written, _start(name), starts, is_only)


def _start(name: exp.Expr | None) -> int:
    return int(name.meta.get("start", -1)) if name else -1
