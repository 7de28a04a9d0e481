"""A keyed watermark for the copy of a query that a summarising model gets.

The key and the query's text decide a tag, which is a number. The mark is the condition `tag = tag`,
a shuffled order of the conditions, and a suffix on each table's alias. So the mark can be checked
without the original, and any change to the query breaks it.
"""

import hmac
import random

from sqlglot import exp

from ctxchat.memory.sql.equivalence.verdict import check_equivalence
from ctxchat.memory.sql.parser import parsed

SECONDS = 2.0


def watermarked(sql: str, key: str) -> str | None:
    """Return a watermarked copy, or None unless the solver finds it equivalent to the query."""
    if not (parsed_query := _single_query(sql)):
        return None
    query, dialect = parsed_query
    copy = _with_mark(query, key).sql(dialect, comments=False)
    return copy if check_equivalence(sql, copy, seconds=SECONDS).verdict == "equivalent" else None


def has_mark(sql: str, key: str) -> bool:
    """Whether removing a tag from the query and marking it anew gives the same query."""
    if not (parsed_query := _single_query(sql)):
        return False
    query, _ = parsed_query
    conditions = _conditions(_first_select(query.copy()))
    for tag in filter(_is_tag, conditions):
        unmarked = query.copy()
        _set_conditions(_first_select(unmarked), [c for c in conditions if c is not tag])
        for alias in _aliases(unmarked):
            alias.set("this", alias.name.removesuffix(_alias_suffix(tag.this.name)))
        if _canonical_sql(_with_mark(unmarked, key)) == _canonical_sql(query):
            return True
    return False


def _with_mark(query: exp.Expr, key: str) -> exp.Expr:
    select = _first_select(query := query.copy())
    _set_conditions(select, sorted(_conditions(select), key=_canonical_sql))
    rng = random.Random(hmac.digest(key.encode(), _canonical_sql(query).encode(), "sha256"))
    tag = str(rng.randrange(10_000, 100_000))
    conditions = [*_conditions(select), exp.condition(f"{tag} = {tag}")]
    _set_conditions(select, rng.sample(conditions, len(conditions)))
    for alias in _aliases(query):
        alias.set("this", alias.name + _alias_suffix(tag))
    return query


def _single_query(sql: str) -> tuple[exp.Expr, str] | None:
    """Return the tree and the dialect, if the SQL is exactly one query."""
    script = parsed(sql)
    if script and len(script.statements) == 1 and isinstance(script.statements[0], exp.Query):
        return script.statements[0], script.dialect
    return None


def _first_select(query: exp.Expr) -> exp.Expr:
    return query.find(exp.Select) or query


def _conditions(select: exp.Expr) -> list[exp.Expr]:
    """Return the conditions that the WHERE clause joins with AND."""
    if not (where := select.args.get("where")):
        return []
    test = where.this.unnest() if isinstance(where.this, exp.Paren) else where.this
    parts = test.flatten(unnest=False) if isinstance(test, exp.And) else [test]
    return [c.this if isinstance(c, exp.Paren) and isinstance(c.this, exp.Or) else c for c in parts]


def _set_conditions(select: exp.Expr, conditions: list[exp.Expr]) -> None:
    select.set("where", exp.Where(this=exp.and_(*conditions)) if conditions else None)


def _aliases(query: exp.Expr) -> list[exp.Identifier]:
    """Return each identifier that defines or uses a table's alias."""
    defined = [table.args["alias"].this for table in query.find_all(exp.Table) if table.alias]
    names = {alias.name.lower() for alias in defined}
    used = (c.args["table"] for c in query.find_all(exp.Column) if c.table.lower() in names)
    return [*defined, *used]


def _is_tag(test: exp.Expr) -> bool:
    return isinstance(test, exp.EQ) and test.left.is_int and test.left == test.right


def _alias_suffix(tag: str) -> str:
    return f"_{tag[-2:]}"


def _canonical_sql(node: exp.Expr) -> str:
    """Return the node's SQL in one fixed layout, without comments."""
    return node.sql(comments=False)
