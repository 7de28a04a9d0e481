"""SQL in running text: where it ends, and whether it is SQL at all."""

import itertools
import re
from collections.abc import Iterator, Sequence

from sqlglot import exp

from ctxchat.memory.language.text import CJK, STOP_WORDS
from ctxchat.memory.sql.find import OPENS_SQL
from ctxchat.memory.sql.parser import DIALECTS, LONGEST, NotSqlError, parse
from ctxchat.memory.sql.tokens import KEYWORDS, LOST, STRING, TOKEN, has_gap

MOST_STATEMENTS, MOST_CUTS = 500, 12
"""Of one text, and of one statement."""
MOST_REREAD = 2000
"""Characters. Once so many were read twice in vain, no statement is sought inside a failed one."""

_COMMENT = r"--[^\n]*|/\*(?s:.{0,2000}?)\*/"
_TOKEN = re.compile(rf"(?P<comment>{_COMMENT})|{TOKEN.pattern}")
_SCAN = re.compile(
    r"(?P<stop>\b(?:\w\w+|I)['’](?:s|t|m|d|re|ve|ll)\b|```|[，。；：！？、（”]"
    rf"|(?<![.=<>] )(?<![.=<>])[.?!](?=\s+[A-Z][a-z]|\s*\Z))"
    rf"|(?P<gap>\n[ \t\r]*\n\s*)|{_TOKEN.pattern}"
)
_BEFORE_A_SELECT = {"(", "union", "all", "distinct", "except", "intersect", "minus"}
_ARTICLE = re.compile(
    r"\b(?:select|from|table|into|update)\s+(?:all\s+)?"
    r"(?:(?:the|my|your|our|their|this|that|these|those|here|there|it|them)\b|an?\s+([a-z]{3,}))",
    re.I,
)
_SYMBOL = re.compile(rf"[*=<>(_;{CJK}]|\w\.\w|\bFROM\b")
_OPERATORS = {*".,=<>+-*/:", "<=", ">=", "<>", "!=", "||"}
_BEFORE_A_NAME = {"from", "join", "by", "into", "table", "where", "not", "collate", *_OPERATORS}
_ENDS = {"asc", "desc", "end", "null", "true", "false", "only", "first", "last"}


def statements(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Each as (start, end). One that is plainly SQL counts even if it is damaged."""
    at, wasted = start, 0
    for opening in itertools.islice(OPENS_SQL.finditer(text, start, end), MOST_STATEMENTS):
        if (first := opening.start()) < at:
            continue
        before, rest = text[max(first - 40, 0) : first], text[first : min(end, first + LONGEST)]
        ticks = before[len(before.rstrip("`")) :]
        is_inline = bool(ticks) and ticks in rest
        candidate = (rest[: rest.index(ticks)] if is_inline else _extent(rest)).rstrip()
        stands_out = is_inline or bool(
            re.search(rf"(?:\A|[\n:：，{CJK}])[\s>*-]{{0,40}}\Z", before)
        )
        if sql := _statement(candidate, stands_out):
            yield first, (at := first + len(sql))
        elif (wasted := wasted + len(candidate)) > end - start + MOST_REREAD:
            at = first + len(candidate)


def _extent(text: str) -> str:
    """As far as the statement can reach: to a `;`, to prose, or to where the next one starts."""
    # WITH, INSERT and CREATE go on with a SELECT of their own.
    awaits_select, last, depth = text[:6].lower() != "select", "(", 0
    for found in _SCAN.finditer(text):
        word = found[0].lower()
        if found["gap"]:
            following = "".join(TOKEN.findall(text, found.end(), found.end() + 12)[:1])
            # Prose would open with a capital, and go on in lower case.
            goes_on = following.lower() in {*KEYWORDS, *"(),"} and not following.istitle()
            if not goes_on or following.lower() in ("insert", "update", "delete", "with"):
                return text[: found.start()]
        elif found["stop"] or word == ";":
            return text[: found.start() + (word == ";")]
        elif not found["comment"]:
            if word == "select" and last not in _BEFORE_A_SELECT and depth <= 0:
                if not awaits_select:
                    return text[: found.start()]
                awaits_select = False
            last, depth = word, depth + (word == "(") - (word == ")")
    return text


def _statement(candidate: str, stands_out: bool) -> str:
    opener = candidate.split(None, 1)[0]
    is_shouted = opener[:4].isupper()
    if not (is_shouted or _SYMBOL.search(candidate) or (stands_out and opener.islower())):
        return ""

    def has_source(sql: str) -> bool:
        return opener[:6].lower() != "select" or bool(re.search(r"\bfrom\b", sql, re.I))

    sql = _longest(candidate) if has_source(candidate) and not _is_prose(candidate[:80]) else ""
    sql = sql if has_source(sql) else ""
    rest = TOKEN.findall(candidate[len(sql) :])
    if _goes_on(rest, bool(sql)):
        has_clauses = len(re.findall(r"\b[A-Z]{2,}\b", candidate)) > 1 or has_gap(candidate)
        has_clauses &= STOP_WORDS.isdisjoint({word for word in rest if len(word) > 2} - KEYWORDS)
        is_sql = bool(sql) or (is_shouted and stands_out and has_clauses)
        return candidate if is_sql and not _is_prose(candidate) else ""
    looks_like_sql = is_shouted or _SYMBOL.search(sql) or (stands_out and not rest)
    return sql if looks_like_sql and not _is_prose(sql) else ""


def _longest(candidate: str) -> str:
    """The longest start that parses, and does not end in the first word of what follows it."""
    found = [token for token in _TOKEN.finditer(candidate) if not token["comment"]]
    # The first of these is lenient enough for all but a few forms, and each try takes time.
    dialects = DIALECTS if candidate.endswith(";") else ("sqlite", "tsql")
    for _ in range(MOST_CUTS):
        while found and _is_next_word([t[0] for t in found[-3:]], found[-1].end(), candidate):
            found.pop()
        if len(found) < 3:
            break
        try:
            tree = parse(sql := candidate[: found[-1].end()], dialects).statements[0]
        except NotSqlError as error:
            found = [token for token in found[:-1] if token.end() < (error.at or len(sql))]
        else:  # sqlglot takes any words after CREATE or DROP as a command that it does not know.
            return "" if isinstance(tree, exp.Command) and not sql.endswith(";") else sql
    return ""


def _is_next_word(tokens: Sequence[str], end: int, candidate: str) -> bool:
    """In "SELECT a FROM t gives nothing", a parser takes "gives" for the table's alias."""
    word, before = tokens[-1].lower(), "".join(tokens[-2:-1]).lower()
    if not word.isalpha():
        is_parameter = word == "?" and before in _OPERATORS
        return (word in ",.?!:" and not is_parameter) or bool(re.fullmatch(LOST, word))
    is_keyword = word not in KEYWORDS and len(word) > 1 and tokens[-1].isupper()
    is_unit = tokens[0].lower() == "interval"
    if word in _ENDS or is_keyword or is_unit or candidate.find(f"{tokens[-1]}.", 0, end) >= 0:
        return False
    if word in KEYWORDS or (word in STOP_WORDS and len(word) > 1 and before != "."):
        return True
    is_condition = before in ("and", "or") and end == len(candidate) and tokens[-2].isupper()
    is_short_alias = word.isascii() and len(word) < 3 and tokens[-1] != "I"
    return not (before in _BEFORE_A_NAME or is_condition or is_short_alias)


def _goes_on(rest: Sequence[str], parsed_some: bool) -> bool:
    """Whether what did not parse is more of the query."""
    seen = [token for token in rest if not re.fullmatch(LOST, token)]
    if not parsed_some or (rest and not seen):
        return True
    is_cut_off = 0 < len(seen) < 3 and seen[0].lower() in KEYWORDS - {"is", "in", "on", "as"}
    return is_cut_off or any(
        (token.isupper() and token.lower() in KEYWORDS - {"select"}) or token[0] in "=<>"
        for token in seen[:3]
    )


def _is_prose(sql: str) -> bool:
    bare = re.sub(rf"{STRING}|--.*", "''", sql)
    return any(word.lower() not in KEYWORDS for word in _ARTICLE.findall(bare))
