"""Guesses the schemas that two queries could be meant for, when none is given."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from ctxchat.memory.sql.equivalence.assumptions import Assumption
from ctxchat.memory.sql.equivalence.binder import REST, Binder
from ctxchat.memory.sql.equivalence.plan import Kind, UndecidedError
from ctxchat.memory.sql.equivalence.scalars import is_double_quoted_string
from ctxchat.memory.sql.equivalence.schema import Schema, Table
from ctxchat.memory.sql.equivalence.scope import AmbiguousError, NoColumnError, Scope

MAX_SCHEMAS, MAX_TRIES = 32, 500


def guessed_schemas(queries: Sequence[exp.Expr]) -> list[Schema]:
    """Return a schema for each way to assign the named columns to tables.

    The guessed tables have no keys, and allow NULL in every column.
    """
    # A word in double quotes is a string if no table has it, and then its letter case counts.
    identifiers = (node for query in queries for node in query.find_all(exp.Identifier))
    quoted = {n.name for n in identifiers if n.quoted and _is_taken_for_column(n)}
    if len({name.lower() for name in quoted}) < len(quoted):
        raise UndecidedError(Assumption.QUOTES.value)
    tables = (table for query in queries for table in query.find_all(exp.Table))
    names = [".".join(part.name for part in table.parts).lower() for table in tables]
    waiting = [{name: Table({REST: "number"}, is_guessed=True) for name in names}]
    text_columns, schemas = _text_columns(queries), list[Schema]()
    aliases = {alias.alias.lower() for query in queries for alias in query.find_all(exp.Alias)}
    for _ in range(MAX_TRIES):
        schema = waiting.pop()
        try:
            for query in queries:
                Binder(schema).query(query, Scope())
            schemas.append(schema)
        except NoColumnError as error:
            if error.name in aliases and not any(error.name in t.lacks for t in schema.values()):
                waiting.append(
                    {n: replace(t, lacks=t.lacks | {error.name}) for n, t in schema.items()}
                )
            elif not error.owners:
                raise
            kind: Kind = "text" if error.name in text_columns else "number"
            for owner in reversed(error.owners):
                grown = replace(schema[owner], columns=schema[owner].columns | {error.name: kind})
                waiting.append(schema | {owner: grown})
        except AmbiguousError:
            if not waiting and not schemas:
                raise
        if not waiting and len(schemas) <= MAX_SCHEMAS:
            return schemas
        if not waiting:
            break
    raise UndecidedError("too many columns could belong to either table; give the schema")


def _is_taken_for_column(name: exp.Identifier) -> bool:
    column = name.parent
    return (
        isinstance(column, exp.Column) and not column.table and not is_double_quoted_string(column)
    )


def _text_columns(queries: Sequence[exp.Expr]) -> set[str]:
    """Return the columns that are compared with a string, or converted as in `code + 0`."""
    names = set()
    for column in (node for query in queries for node in query.find_all(exp.Column)):
        if isinstance(operator := column.parent, exp.Add | exp.Sub | exp.Mul):
            identity = exp.Literal.number(1 if isinstance(operator, exp.Mul) else 0)
            if identity in (operator.left, operator.right):
                names.add(column.name.lower())
    for predicate in (node for query in queries for node in query.find_all(exp.Predicate)):
        operands = list(predicate.iter_expressions())
        columns = [node for node in operands if isinstance(node, exp.Column)]
        if any(node.is_string for node in operands) or any(map(is_double_quoted_string, columns)):
            names |= {node.name.lower() for node in columns}
    return names
