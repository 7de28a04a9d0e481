"""Finds SQL that stands in prose without a fence, and decides where each statement ends."""

import itertools
import re
from collections.abc import Iterator, Sequence

from sqlglot import exp

from ctxchat.memory.language.text import CJK, STOP_WORDS
from ctxchat.memory.sql.find import OPENS_SQL
from ctxchat.memory.sql.parser import DIALECTS, LONGEST, NotSqlError, parse
from ctxchat.memory.sql.tokens import KEYWORDS, LOST, STRING, TOKEN, has_gap

MAX_STATEMENTS = 500
MAX_CUTS = 12
"""A candidate statement is shortened and parsed again at most this many times."""
MAX_REREAD = 2000
"""Once failed candidates exceed the text by this many characters, they are not searched inside."""

_COMMENT = r"--[^\n]*|/\*(?s:.{0,2000}?)\*/"
_TOKEN = re.compile(rf"(?P<comment>{_COMMENT})|{TOKEN.pattern}")
_BOUNDARY_OR_TOKEN = re.compile(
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
_FINAL_KEYWORDS = {"asc", "desc", "end", "null", "true", "false", "only", "first", "last"}


def statements(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Yield the span of each statement. Text that is plainly SQL counts even if it is damaged."""
    resume_at, wasted = start, 0
    for opening in itertools.islice(OPENS_SQL.finditer(text, start, end), MAX_STATEMENTS):
        if (first := opening.start()) < resume_at:
            continue
        before, rest = text[max(first - 40, 0) : first], text[first : min(end, first + LONGEST)]
        ticks = before[len(before.rstrip("`")) :]
        is_inline = bool(ticks) and ticks in rest
        candidate = (rest[: rest.index(ticks)] if is_inline else _up_to_boundary(rest)).rstrip()
        starts_line_or_follows_colon = re.search(rf"(?:\A|[\n:：，{CJK}])[\s>*-]{{0,40}}\Z", before)
        if sql := _sql_prefix(candidate, is_inline or bool(starts_line_or_follows_colon)):
            resume_at = first + len(sql)
            yield first, resume_at
        else:
            wasted += len(candidate)
            if wasted > end - start + MAX_REREAD:
                resume_at = first + len(candidate)


def _up_to_boundary(text: str) -> str:
    """Return the text up to the first `;`, sign of prose, or start of another statement."""
    # WITH, INSERT and CREATE go on with a SELECT of their own.
    awaits_select, previous, depth = text[:6].lower() != "select", "(", 0
    for match in _BOUNDARY_OR_TOKEN.finditer(text):
        word = match[0].lower()
        if match["gap"]:
            following = "".join(TOKEN.findall(text, match.end(), match.end() + 12)[:1])
            # After a blank line, a keyword in title case, such as "From", starts a sentence.
            goes_on = following.lower() in {*KEYWORDS, *"(),"} and not following.istitle()
            if not goes_on or following.lower() in ("insert", "update", "delete", "with"):
                return text[: match.start()]
        elif match["stop"] or word == ";":
            return text[: match.start() + (word == ";")]
        elif not match["comment"]:
            if word == "select" and previous not in _BEFORE_A_SELECT and depth <= 0:
                if not awaits_select:
                    return text[: match.start()]
                awaits_select = False
            previous, depth = word, depth + (word == "(") - (word == ")")
    return text


def _sql_prefix(candidate: str, stands_out: bool) -> str:
    """Return the start of the candidate that is SQL, or "" if the candidate is prose.

    A candidate `stands_out` if it is in backticks, starts a line, or follows a colon or CJK text.
    """
    opener = candidate.split(None, 1)[0]
    is_upper_case = opener[:4].isupper()
    if not (is_upper_case or _SYMBOL.search(candidate) or (stands_out and opener.islower())):
        return ""

    def has_needed_from(sql: str) -> bool:
        return opener[:6].lower() != "select" or bool(re.search(r"\bfrom\b", sql, re.I))

    sql = (
        _longest_parsable(candidate)
        if has_needed_from(candidate) and not _is_prose(candidate[:80])
        else ""
    )
    sql = sql if has_needed_from(sql) else ""
    rest = TOKEN.findall(candidate[len(sql) :])
    if _continues_query(rest, bool(sql)):
        has_clauses = len(re.findall(r"\b[A-Z]{2,}\b", candidate)) > 1 or has_gap(candidate)
        has_clauses &= STOP_WORDS.isdisjoint({word for word in rest if len(word) > 2} - KEYWORDS)
        is_sql = bool(sql) or (is_upper_case and stands_out and has_clauses)
        return candidate if is_sql and not _is_prose(candidate) else ""
    looks_like_sql = is_upper_case or _SYMBOL.search(sql) or (stands_out and not rest)
    return sql if looks_like_sql and not _is_prose(sql) else ""


def _longest_parsable(candidate: str) -> str:
    """Return the longest prefix that parses and does not end in a word of the prose after it."""
    tokens = [token for token in _TOKEN.finditer(candidate) if not token["comment"]]
    # Each dialect takes time to try, and SQLite's parser accepts all but a few forms.
    dialects = DIALECTS if candidate.endswith(";") else ("sqlite", "tsql")
    for _ in range(MAX_CUTS):
        while tokens and _ends_in_prose(
            [token[0] for token in tokens[-3:]], tokens[-1].end(), candidate
        ):
            tokens.pop()
        if len(tokens) < 3:
            break
        try:
            tree = parse(sql := candidate[: tokens[-1].end()], dialects).statements[0]
        except NotSqlError as error:
            tokens = [token for token in tokens[:-1] if token.end() < (error.offset or len(sql))]
        else:  # sqlglot takes any words after CREATE or DROP as a command that it does not know.
            return "" if isinstance(tree, exp.Command) and not sql.endswith(";") else sql
    return ""


def _ends_in_prose(tokens: Sequence[str], end: int, candidate: str) -> bool:
    """Whether the last of the tokens, which stops at `end`, belongs to the prose after the SQL.

    In "SELECT a FROM t gives nothing", a parser would take "gives" for the table's alias.
    """
    word, before = tokens[-1].lower(), "".join(tokens[-2:-1]).lower()
    if not word.isalpha():
        is_parameter = word == "?" and before in _OPERATORS
        return (word in ",.?!:" and not is_parameter) or bool(re.fullmatch(LOST, word))
    is_unlisted_keyword = word not in KEYWORDS and len(word) > 1 and tokens[-1].isupper()
    is_unit = tokens[0].lower() == "interval"
    if (
        word in _FINAL_KEYWORDS
        or is_unlisted_keyword
        or is_unit
        or candidate.find(f"{tokens[-1]}.", 0, end) >= 0
    ):
        return False
    if word in KEYWORDS or (word in STOP_WORDS and len(word) > 1 and before != "."):
        return True
    is_condition = before in ("and", "or") and end == len(candidate) and tokens[-2].isupper()
    is_short_alias = word.isascii() and len(word) < 3 and tokens[-1] != "I"
    return not (before in _BEFORE_A_NAME or is_condition or is_short_alias)


def _continues_query(rest: Sequence[str], parsed_some: bool) -> bool:
    """Whether the tokens that did not parse are a damaged part of the query, and not prose."""
    intact = [token for token in rest if not re.fullmatch(LOST, token)]
    if not parsed_some or (rest and not intact):
        return True
    is_cut_off = 0 < len(intact) < 3 and intact[0].lower() in KEYWORDS - {"is", "in", "on", "as"}
    return is_cut_off or any(
        (token.isupper() and token.lower() in KEYWORDS - {"select"}) or token[0] in "=<>"
        for token in intact[:3]
    )


def _is_prose(sql: str) -> bool:
    """Whether an article or a pronoun stands where SQL has a name, as in "select the rows"."""
    without_strings = re.sub(rf"{STRING}|--.*", "''", sql)
    return any(word.lower() not in KEYWORDS for word in _ARTICLE.findall(without_strings))
