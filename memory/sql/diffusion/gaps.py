"""Where a damaged query may take new text, and how that text is put in.

A repair only replaces marks of lost text and inserts between tokens. Every other byte stays.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ctxchat.memory.sql.tokens import COMMENT, KEYWORDS, LOST, STRING, TOKEN

_QUOTES = "'\"`"
_PIECE = re.compile(
    rf"""(?P<comment>{COMMENT})|{STRING}|(?P<open>['"`](?s:.*))"""
    rf"""|\w*\ufffd[\w\ufffd]*|{TOKEN.pattern}"""
)


class Piece(NamedTuple):
    """A token of the damaged query."""

    start: int
    end: int
    parts: tuple[str, ...]
    """The text that is left of the token. Text was lost between each two parts."""

    @property
    def is_damaged(self) -> bool:
        return len(self.parts) > 1

    @property
    def is_lost(self) -> bool:
        return not any(self.parts)

    def completed(self, word: str) -> str | None:
        """Return this piece with its lost text taken from `word`, if the word fits what is left."""
        if self.is_lost:
            return word
        quote = self.parts[0][:1]
        is_quoted = bool(quote) and quote in _QUOTES
        if is_quoted and word[0] in _QUOTES:
            word = quote + word[1:-1] + quote
        pattern = "(.+)".join(map(re.escape, self.parts))
        if not (match := re.fullmatch(pattern, word, 0 if is_quoted else re.I)):
            return None
        fills = (*match.groups(), "")
        return "".join(part + fill for part, fill in zip(self.parts, fills, strict=True))


class Repaired(NamedTuple):
    sql: str
    added: list[range]
    """The spans of the tokens that are new, or new in part."""


def split_into_pieces(damaged: str) -> list[Piece]:
    """Return the query's tokens, without comments. A string that never closes has lost its end."""
    pieces = []
    for match in _PIECE.finditer(damaged):
        if match["open"]:
            *kept, last = re.split(f"({LOST})", match[0].rstrip())
            parts = ["".join([*kept, last] if last else kept[:-1]), ""]
            pieces.append(Piece(match.start(), len(damaged.rstrip()), tuple(parts)))
        elif not match["comment"]:
            # Inside a string, dots and question marks are text like any other.
            parts = re.split("\ufffd+" if match[0][0] in _QUOTES else LOST, match[0])
            pieces.append(Piece(*match.span(), tuple(parts)))
    return pieces


def with_half_words(pieces: Sequence[Piece], words: Iterable[str], *, is_cut: bool) -> list[Piece]:
    """Return the pieces, with each word that looks like part of a known one marked as damaged.

    Only a word that touches a mark of lost text, or that ends a query that `is_cut`, can be such.
    """
    known, result = {word.lower() for word in words}, list[Piece]()

    def is_half(word: Piece, joined: Piece) -> bool:
        text = word.parts[0]
        is_unknown = not word.is_damaged and text.isidentifier() and text.lower() not in known
        return is_unknown and any(map(joined.completed, known))

    for piece in pieces:
        last = result[-1] if result and result[-1].end == piece.start else None
        if last and last.is_lost != piece.is_lost:
            word = piece if last.is_lost else last
            parts = ("", *word.parts) if last.is_lost else (*word.parts, "")
            if is_half(word, joined := Piece(last.start, piece.end, parts)):
                result[-1] = joined
                continue
        result.append(piece)
    if is_cut and is_half(result[-1], longer := result[-1]._replace(parts=(*result[-1].parts, ""))):
        result[-1] = longer
    return result


def with_fillings(
    damaged: str, pieces: Sequence[Piece], filled: Mapping[int, Sequence[str]]
) -> Repaired:
    """Return the damaged query with new tokens written into it.

    `filled` maps the index of a piece, or -1 for the start, to the tokens that follow it. The first
    new token of a damaged piece replaces that piece.
    """
    is_lower = any(piece.parts[0] in ("select", "from", "where") for piece in pieces)
    in_case = str.lower if is_lower else str.upper
    text, copied_to, added = "", 0, []
    for index in sorted(filled):
        words = [in_case(w) if w.lower() in KEYWORDS else w for w in filled[index]]
        piece = pieces[index] if index >= 0 else Piece(pieces[0].start, pieces[0].start, ("",))
        text += damaged[copied_to : piece.start if piece.is_damaged else piece.end]
        copied_to = piece.end
        for number, word in enumerate(words):
            is_in_place = piece.is_damaged and number == 0
            if is_in_place:
                word = piece.completed(word) or word
            if _would_fuse(text, word) or (not is_in_place and _is_spaced(text, word)):
                text += " "
            added.append(range(len(text), len(text) + len(word)))
            text += word
        if _would_fuse(text, damaged[copied_to:]):
            text += " "
    return Repaired(text + damaged[copied_to:], added)


def _would_fuse(before: str, after: str) -> bool:
    """Whether the two texts would run together into one token, or a comment, without a space."""
    return bool(re.fullmatch(r"""[\w'"`*]{2}|--""", before[-1:] + after[:1]))


def _is_spaced(before: str, word: str) -> bool:
    """Whether people write a space here."""
    is_call = word == "(" and before.lower().endswith(("count", "sum", "avg", "min", "max"))
    is_joined = word in (".", ",", ")", ";") or before.endswith((".", "(")) or is_call
    return bool(before[-1:].strip()) and not is_joined
