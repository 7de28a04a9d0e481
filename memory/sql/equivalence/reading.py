"""Parses two queries for comparison, and refuses those that the parser would misrepresent."""

import re

from sqlglot import exp
from sqlglot.dialects.sqlite import SQLite

from ctxchat.memory.sql.equivalence.plan import UndecidedError
from ctxchat.memory.sql.equivalence.scalars import SPELLING
from ctxchat.memory.sql.equivalence.schema import affinity_of
from ctxchat.memory.sql.parser import DIALECTS, NotSqlError, parse
from ctxchat.memory.sql.tokens import tokens

_VOLATILE = {"random", "rand", "randomblob", "uuid", "newid", "gen_random_uuid", "nextval"}
_LAYOUT_MATTERS = re.compile(r"""--|/\*|[#$\\\[]|\b[xX]'|""|``|\d\.\D|\D\.\d|<<|>>|->""")


def read_pair(a: str, b: str) -> list[exp.Expr]:
    """Parse both queries, in one dialect if possible, as dialects differ in where NULL sorts."""
    dialects = []
    for name, text in (("A", a), ("B", b)):
        try:
            statements, dialect = parse(text)
        except NotSqlError as error:
            raise UndecidedError(f"{name} cannot be read, as {error}") from None
        if len(statements) > 1:
            raise UndecidedError(f"{name} has {len(statements)} statements")
        dialects.append(dialect)
    shared = max(dialects, key=DIALECTS.index)
    queries = [parse(text, (shared, *dialects)).statements[0] for text in (a, b)]
    for name, text, query in zip("AB", (a, b), queries, strict=True):
        for node in (node for node in query.walk() if "start" in node.meta):
            node.meta[SPELLING] = text[node.meta["start"] : node.meta["end"] + 1].lower()
        _refuse_volatile(name, query)
        _refuse_misread_casts(name, text, query)
    names = {node.name for query in queries for node in query.find_all(exp.Identifier)}
    if len({name.lower() for name in names}) < len(set(map(_ascii_lower, names))):
        raise UndecidedError("two names differ in the case of a letter that SQLite does not fold")
    return queries


def are_spelled_alike(a: str, b: str) -> bool:
    """Whether the queries differ only in layout and in letter case, where that cannot matter."""
    return _spelling(a) == _spelling(b)


def _spelling(sql: str) -> list[str]:
    """Return the tokens with names in lower case, or the whole text if its layout matters."""
    if _LAYOUT_MATTERS.search(sql):
        return [sql.strip()]
    return [_ascii_lower(t) if t.isidentifier() else t for t in tokens(sql.rstrip("; \n"))]


def _ascii_lower(name: str) -> str:
    """Lower only the ASCII letters, as SQLite does."""
    return name.encode(errors="replace").lower().decode()


def _refuse_volatile(name: str, query: exp.Expr) -> None:
    for node in query.find_all(exp.Func):
        is_listed = isinstance(node, exp.Anonymous) and node.name.lower() in _VOLATILE
        if is_listed or isinstance(node, exp.Rand | exp.Uuid):
            raise UndecidedError(f"{name} calls a function that gives another value each time")


def _refuse_misread_casts(name: str, text: str, query: exp.Expr) -> None:
    """The parser takes STRING for TEXT and LONG for BIGINT, but SQLite takes both for NUMERIC."""
    if not query.find(exp.Cast):
        return
    for spelled in re.findall(r"\bAS\s+(\w+)\s*[()]", text.upper()):
        token = SQLite.Tokenizer.KEYWORDS.get(spelled)
        is_type = token in SQLite.Parser.TYPE_TOKENS
        if token and is_type and affinity_of(token.name) != affinity_of(spelled):
            raise UndecidedError(f"{name} casts to {spelled}, on which dialects differ")
