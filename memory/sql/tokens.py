"""Splits SQL into tokens. Unlike a parser's tokenizer, this one accepts damaged text too."""

import re

KEYWORDS = frozenset(
    re.findall(
        r"\w+",
        """all and as asc avg between by case cast count cross delete desc distinct else end except
        exists from full group having in inner insert intersect into is join left like limit max min
        not null offset on or order outer over partition right select set sum then union update
        using values when where with""",
    )
)
STRING = r"""'(?:[^']|'')*'|"[^"]*"|`[^`]*`"""
COMMENT = r"--.*|/\*(?s:.*?)\*/"
LOST = r"\ufffd+|…+|\.{3,}|\?{2,}|(?i:\[mask\]|<mask>)"
"""Matches the marks that other programs put where they lost or left out some text."""
TOKEN = re.compile(rf"{STRING}|{LOST}|\d+\.\d+|\w+|[<>!]=|<>|\|\||\S")


def tokens(text: str) -> list[str]:
    return TOKEN.findall(text)


def normalised(token: str) -> str:
    """Return the token in a canonical form: a word in lower case, a string in single quotes."""
    return f"'{token[1:-1]}'" if len(token) > 1 and token[0] in "'\"" else token.lower()


def has_gap(text: str) -> bool:
    """Whether the SQL has U+FFFD, or another mark of lost text outside strings and comments."""
    code = re.sub(rf"{STRING}|{COMMENT}", "", text)
    return "\ufffd" in text or bool(re.search(LOST, code))


def names_in(sql: str) -> frozenset[str]:
    """Return the tables, columns and values that the SQL names."""
    words = set(map(normalised, tokens(sql))) - KEYWORDS
    return frozenset(word for word in words if word[0].isalnum() or word[0] in "'`")
