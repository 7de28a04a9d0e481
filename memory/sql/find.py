"""Finds the code in a text: fenced blocks in any language, and SQL that is inline or bare."""

import re
from collections.abc import Iterator
from functools import lru_cache

import msgspec

from ctxchat.memory.language.text import FENCE
from ctxchat.memory.sql.tokens import COMMENT, has_gap

VERSION = 1
"""The version is part of the cache key. Raise it when the same text would give other spans."""
SQL = "sql"

OPENS_SQL = re.compile(
    r"(?<![a-z\d_.-])(?:select(?=[\s*(])|(?:insert(?:\s+or\s+\w+|\s+ignore)?|replace)\s+into\s"
    r"|delete\s+from\s|update\s+\S+\s+(?:(?:as\s+)?\w{1,3}\s+)?set\s"
    r"|with\s+(?:recursive\s+)?\w+\s*(?:\([^()]{0,999}\)\s*)?as\s*(?:(?:not\s+)?materialized\s*)?"
    r"\((?=\s*(?:select|values))"
    r"|(?:create|alter|drop)\s+(?:or\s+replace\s+|unique\s+|temp\w*\s+)?(?:table|view|index)\s)",
    re.I,
)
_BEFORE_A_STATEMENT = re.compile(rf"(?:\s|\(|{COMMENT}|explain(?: query plan| analyze)?)*+", re.I)
_SQL_LABEL = re.compile(r"\w*sql(?:ite)?3?|postgres|bigquery|snowflake|oracle|duckdb")
_NOT_CODE = re.compile(r"text|txt|plain\w*|logs?|output|csv|tsv")
_LOG_LINE = re.compile(r"\W*(?:\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d|(?:ERROR|WARN|INFO|DEBUG)\b)")


class Code(msgspec.Struct, frozen=True, array_like=True):
    start: int
    end: int
    frame: tuple[int, int]
    """The span of the code together with its fence or its backticks."""
    language: str
    """The language is `sql` for SQL, and the fence's label for other code."""
    tables: tuple[str, ...] = ()
    is_damaged: bool = False
    """Damaged SQL does not parse, has a mark of lost text, or is in a fence that never closes."""

    @property
    def about(self) -> str:
        if self.language != SQL:
            return f"{self.language} code".strip()
        kind = "damaged SQL" if self.is_damaged else "SQL"
        return f"{kind} on {', '.join(self.tables[:3])}" if self.tables else kind


def may_have_code(text: str) -> bool:
    return "```" in text or "~~~" in text or bool(OPENS_SQL.search(text))


@lru_cache(maxsize=256)
def find_code(text: str) -> tuple[Code, ...]:
    return tuple(_all_code(text)) if may_have_code(text) else ()


def fenced(code: str, language: str) -> str:
    fence = "```"
    while fence in code:
        fence += "`"
    return f"{fence}{language}\n{code}\n{fence}"


def replace_code(text: str, instead: str) -> str:
    for code in reversed(find_code(text)):
        text = text[: code.frame[0]] + instead + text[code.frame[1] :]
    return text


def _all_code(text: str) -> Iterator[Code]:
    prose_start = 0
    for fence in FENCE.finditer(text):
        yield from _sql_in_prose(text, prose_start, fence.start())
        yield from _code_in_fence(fence)
        prose_start = fence.end()
    yield from _sql_in_prose(text, prose_start, len(text))


def _code_in_fence(fence: re.Match[str]) -> Iterator[Code]:
    """Yield the fence's code or, if the fence holds a log or plain text, any SQL inside it."""
    part = "line" if fence["line"] else "code"
    label, body = (fence["label"] or "").strip(), fence[part]
    start, end = fence.end(part) - len(body.lstrip()), fence.start(part) + len(body.rstrip())
    start_with_indent = max(fence.string.rfind("\n", 0, start) + 1, fence.start(part))
    if OPENS_SQL.match(label):  # The query begins on the fence's own line.
        label, start = "", fence.start("label")
    elif first_word := re.match(r"(\w+)\s+", label if part == "code" else body):
        group = "label" if part == "code" else part
        if _SQL_LABEL.fullmatch(first_word[1].lower()) and OPENS_SQL.match(
            fence[group], first_word.end()
        ):
            label, start = SQL, fence.start(group) + first_word.end()
    label = re.split(r"[^\w+#-]", label.lower())[0][:20]
    code = fence.string[start:end]
    if not code:
        return
    if code.startswith("> "):  # In a block quote, each line has a mark that is no part of the code.
        yield Code(start_with_indent, end, fence.span(), "quoted")
    elif _SQL_LABEL.fullmatch(label) or (
        not label and OPENS_SQL.match(_BEFORE_A_STATEMENT.sub("", code, 1))
    ):
        is_cut_off = part == "code" and fence.end(part) == fence.end() and not code.endswith(";")
        yield described(code, start, fence.span(), is_cut_off=is_cut_off)
    elif _NOT_CODE.fullmatch(label) or (not label and _LOG_LINE.match(code)):
        yield from _sql_in_prose(fence.string, start, end)
    else:
        yield Code(start_with_indent, end, fence.span(), label)


def described(sql: str, start: int, frame: tuple[int, int], *, is_cut_off: bool = False) -> Code:
    """Return the `Code` for SQL at `start`, with its tables and whether it is damaged."""
    from ctxchat.memory.sql.parser import LONGEST, parsed

    parsed_sql, end = parsed(sql), start + len(sql)
    is_damaged = len(sql) <= LONGEST and (is_cut_off or not parsed_sql or has_gap(sql))
    tables = parsed_sql.tables if parsed_sql else _guess_tables(sql)
    return Code(start, end, frame, SQL, tables, is_damaged)


def _guess_tables(damaged: str) -> tuple[str, ...]:
    names = re.findall(r"\b(?:from|join|into|update)\s+(\w+)", damaged.lower())
    return tuple(dict.fromkeys(names))


def _sql_in_prose(text: str, start: int, end: int) -> Iterator[Code]:
    if OPENS_SQL.search(text, start, end):
        from ctxchat.memory.sql.bare import statements

        for first, last in statements(text, start, end):
            ticks = sum(
                text.endswith(run, 0, first) and text.startswith(run, last) for run in ("`", "``")
            )
            yield described(text[first:last], first, (first - ticks, last + ticks))
