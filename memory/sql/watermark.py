"""A keyed watermark for the copy of a query that a compressing model gets.

The key and the query's own text decide a true condition, the order of the conditions, and an
ending for each table's alias. So the mark is checked without the original, and any change breaks
it.
"""

import hmac
import random

from sqlglot import exp

from ctxchat.memory.sql.equivalence.verdict import judge
from ctxchat.memory.sql.parser import parsed

SECONDS = 2.0


def marked(sql: str, key: str) -> str | None:
    """The marked copy, if the solver finds that it means the same."""
    if not (found := _query(sql)):
        return None
    query, dialect = found
    copy = _with_mark(query, key).sql(dialect, comments=False)
    return copy if judge(sql, copy, seconds=SECONDS).verdict == "equivalent" else None


def has_mark(sql: str, key: str) -> bool:
    if not (found := _query(sql)):
        return False
    query = found[0]
    select = _first_select(bare := query.copy())
    conditions = _conditions(select)
    for true in filter(_is_tag, conditions):
        bare = bare.copy()
        _set_conditions(_first_select(bare), [c for c in conditions if c is not true])
        for alias in _aliases(bare):
            alias.set("this", alias.name.removesuffix(_ending(true.this.name)))
        if _text(_with_mark(bare, key)) == _text(query):
            return True
        bare = query
    return False


def _with_mark(query: exp.Expr, key: str) -> exp.Expr:
    select = _first_select(query := query.copy())
    _set_conditions(select, sorted(_conditions(select), key=_text))
    chance = random.Random(hmac.digest(key.encode(), _text(query).encode(), "sha256"))
    tag = str(chance.randrange(10_000, 100_000))
    conditions = [*_conditions(select), exp.condition(f"{tag} = {tag}")]
    _set_conditions(select, chance.sample(conditions, len(conditions)))
    for alias in _aliases(query):
        alias.set("this", alias.name + _ending(tag))
    return query


def _query(sql: str) -> tuple[exp.Expr, str] | None:
    found = parsed(sql)
    is_query = found and len(found.statements) == 1 and isinstance(found.statements[0], exp.Query)
    return (found.statements[0], found.dialect) if found and is_query else None


def _first_select(query: exp.Expr) -> exp.Expr:
    return query.find(exp.Select) or query


def _conditions(select: exp.Expr) -> list[exp.Expr]:
    if not (where := select.args.get("where")):
        return []
    test = where.this.unnest() if isinstance(where.this, exp.Paren) else where.this
    found = test.flatten(unnest=False) if isinstance(test, exp.And) else [test]
    return [c.this if isinstance(c, exp.Paren) and isinstance(c.this, exp.Or) else c for c in found]


def _set_conditions(select: exp.Expr, conditions: list[exp.Expr]) -> None:
    select.set("where", exp.Where(this=exp.and_(*conditions)) if conditions else None)


def _aliases(query: exp.Expr) -> list[exp.Identifier]:
    """Wherever a table's alias is defined or used."""
    defined = [table.args["alias"].this for table in query.find_all(exp.Table) if table.alias]
    names = {alias.name.lower() for alias in defined}
    used = (c.args["table"] for c in query.find_all(exp.Column) if c.table.lower() in names)
    return [*defined, *used]


def _is_tag(test: exp.Expr) -> bool:
    return isinstance(test, exp.EQ) and test.left.is_int and test.left == test.right


def _ending(tag: str) -> str:
    return f"_{tag[-2:]}"


def _text(node: exp.Expr) -> str:
    """The same in any layout, and in any case of keywords."""
    return node.sql(comments=False)
