"""Parses SQL in any of the common dialects, with sqlglot."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError

from ctxchat.memory.core.errors import CtxchatError

DIALECTS = ("sqlite", "postgres", "mysql", "tsql", "bigquery", "snowflake", "oracle")
LONGEST = 100_000
"""SQL of more characters than this is not parsed, but kept as it is, like any other code."""

# sqlglot logs each construct that it does not know, and that would land on the screen.
logging.getLogger("sqlglot").disabled = True


class NotSqlError(CtxchatError):
    def __init__(self, reason: str, offset: int) -> None:
        super().__init__(reason)
        self.offset = offset
        """The parser failed after about this many characters."""


class Parsed(NamedTuple):
    statements: list[exp.Expr]
    dialect: str

    @property
    def tables(self) -> tuple[str, ...]:
        """Return the distinct table names in lower case, without those that a WITH defines."""
        nodes = [node for statement in self.statements for node in statement.walk(bfs=False)]
        defined = {node.alias.lower() for node in nodes if isinstance(node, exp.CTE)}
        names = (node.name.lower() for node in nodes if isinstance(node, exp.Table))
        return tuple(name for name in dict.fromkeys(names) if name and name not in defined)


def parse(text: str, dialects: Sequence[str] = DIALECTS) -> Parsed:
    """Parse in the first dialect that fits, or raise the error of the one that read furthest."""
    if len(text) > LONGEST:
        raise NotSqlError(f"it has over {LONGEST:,} characters", LONGEST)
    errors = []
    for dialect in dialects:
        try:
            return Parsed(_statements(text, dialect), dialect)
        except NotSqlError as error:
            errors.append(error)
    raise max(errors, key=lambda error: error.offset)


def parsed(text: str) -> Parsed | None:
    with suppress(NotSqlError):
        return parse(text)
    return None


def quoted(name: str) -> str:
    """Return the name as a quoted SQLite identifier."""
    return exp.to_identifier(name, quoted=True).sql("sqlite")


def _statements(text: str, dialect: str) -> list[exp.Expr]:
    try:
        trees = [tree for tree in sqlglot.parse(text, dialect) if tree]
    except ParseError as error:
        details = next(iter(error.errors), {})
        line, word = details.get("line") or 1, details.get("highlight") or ""
        offset = sum(len(above) + 1 for above in text.split("\n")[: line - 1]) + (
            details.get("col") or 0
        )
        raise NotSqlError(f"it does not parse near {word!r}, on line {line}", offset) from None
    except SqlglotError:
        raise NotSqlError("a quote or a comment in it is not closed", len(text)) from None
    except RecursionError:
        raise NotSqlError("it is nested too deeply", 0) from None
    except Exception as error:  # sqlglot trips over some half-written functions.
        raise NotSqlError(f"the parser failed on it ({error})", 0) from None
    statements = [tree for tree in trees if not isinstance(tree, exp.Semicolon)]
    # sqlglot also takes a lone expression, such as two words of prose.
    if not statements or any(isinstance(tree, exp.Condition | exp.Alias) for tree in statements):
        raise NotSqlError("it is not a statement", 0)
    if any(map(_is_unfinished, (node for tree in statements for node in tree.walk()))):
        raise NotSqlError("a clause in it is empty", len(text))
    return statements


def _is_unfinished(node: exp.Expr) -> bool:
    """Whether the node is an empty clause, which sqlglot accepts and no database does."""
    if isinstance(node, exp.Command):
        return not node.args.get("expression") and node.name.upper() != "VACUUM"
    return isinstance(node, exp.Select | exp.Group | exp.In) and not any(
        value for name, value in node.args.items() if name not in ("this", "from_", "where")
    )
