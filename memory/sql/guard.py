"""Protects code from a model that summarises: watermarks it before, and restores it after."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from ctxchat.memory.language.text import CJK, STOP_WORDS
from ctxchat.memory.sql.find import SQL, Code, fenced, find_code, replace_code
from ctxchat.memory.sql.tokens import KEYWORDS, tokens

SECONDS = 2.0
MIN_OVERLAP = 0.5
"""A damaged query matches an original by its tables from this Jaccard similarity on."""
MIN_RATIO = 0.7
"""Damaged code matches an original by length if the shorter is this share of the longer."""
MAX_TOKENS_COMPARED = 500
FRAGMENT_TOKENS = 3
"""This many tokens in a row count as a piece of the code, and not as prose about it."""


class UnrestorableCodeError(Exception):
    """The model's text has damaged code that cannot be traced to an original."""


class SentCode(NamedTuple):
    code: Code
    original: str
    copy: str
    """The text that the model got. It is the original if no watermark could be verified."""


class Restoration(NamedTuple):
    damage: str
    step: str

    def __str__(self) -> str:
        return f"code restored by {self.step}, as {self.damage}"


class Guard:
    def __init__(self, key: str) -> None:
        self._key = key
        self._sent: list[SentCode] = []

    def mark(self, text: str) -> str:
        """Return the text with its queries watermarked, and remember its code for `restore`."""
        sent: list[SentCode] = []
        for code in reversed(find_code(text)):
            original = copy = text[code.start : code.end]
            if code.language == SQL and not code.is_damaged:
                from ctxchat.memory.sql.watermark import watermarked

                copy = watermarked(original, self._key) or original
            sent.insert(0, SentCode(code, original, copy))
            text = text[: code.start] + copy + text[code.end :]
        self._sent += sent
        return text

    def restore(
        self, text: str, source: str, is_extract: bool = False
    ) -> tuple[str, list[Restoration]]:
        """Return the model's text with the original of each piece of code, and what was damaged.

        An extract was taken from the source itself, so its code has no watermark.
        """
        self._refuse_fragments(replace_code(text, "\n"), replace_code(source, "\n"))
        codes, restorations = find_code(text), list[Restoration]()
        for index, code in reversed(list(enumerate(codes))):
            piece = text[code.start : code.end]
            verbatim = (sent for sent in self._sent if is_extract and sent.original == piece)
            sent = next(verbatim, None) or self._original_or_damage(piece, code)
            if isinstance(sent, str):
                damage = sent
                in_place = self._sent[index] if len(codes) == len(self._sent) else None
                step, sent = _find_original(piece, code, self._sent, in_place)
                restorations.insert(0, Restoration(damage, step))
            before, after = text[: code.frame[0]].rstrip(), text[code.frame[1] :].lstrip(" \n.")
            text = f"{before}\n{fenced(sent.original, sent.code.language)}\n{after}".strip()
        return text, restorations

    def _original_or_damage(self, piece: str, code: Code) -> SentCode | str:
        """Return the sent code of which the piece is an intact copy, or else how it is damaged."""
        queries = [sent for sent in self._sent if sent.code.language == SQL]
        if code.language != SQL or not queries:
            return next((sent for sent in self._sent if sent.copy == piece), "its bytes changed")
        from ctxchat.memory.sql.equivalence.verdict import check_equivalence
        from ctxchat.memory.sql.watermark import has_mark

        if same := next((sent for sent in queries if sent.copy == piece), None):
            return same
        if has_prose(piece, [sent.copy for sent in queries]):
            return "prose stood in it"
        on_same_tables = [sent for sent in queries if set(sent.code.tables) == set(code.tables)]
        is_marked = has_mark(piece, self._key)
        for sent in on_same_tables:
            has_expected_mark = is_marked or sent.copy == sent.original
            if (
                has_expected_mark
                and check_equivalence(sent.original, piece, seconds=SECONDS).verdict == "equivalent"
            ):
                return sent
        lost_mark = not is_marked and any(
            sent.copy != sent.original for sent in on_same_tables or queries
        )
        return "its watermark was gone" if lost_mark else "it was not verified equivalent"

    def _refuse_fragments(self, prose: str, source: str) -> None:
        """Raise if the model's prose has a piece of code that is too broken to be found as code."""
        texts = (text for sent in self._sent for text in (sent.original, sent.copy))
        code_runs = {run for text in texts for run in _token_runs(text)}
        copied_runs = _token_runs(prose) & (code_runs - _token_runs(source))
        clauses = set(re.findall(r"\b(?:SELECT|FROM|WHERE|JOIN|HAVING|BY)\b", prose))
        if copied_runs or (code_runs and clauses - set(tokens(source))):
            raise UnrestorableCodeError("it had a fragment of code")


def has_prose(sql: str, originals: Sequence[str]) -> bool:
    """Whether the SQL has stop words or CJK words that none of the originals has."""
    known = {token.lower() for original in originals for token in tokens(original)} | KEYWORDS
    new = {token.lower() for token in tokens(sql)} - known
    return any((word in STOP_WORDS and len(word) > 1) or re.match(f"[{CJK}]", word) for word in new)


def _find_original(
    piece: str, code: Code, sent: Sequence[SentCode], in_place: SentCode | None
) -> tuple[str, SentCode]:
    """Return the name of the step that finds a damaged piece's original, and that original.

    `in_place` is the code that was sent at the same position, if the model kept the count.
    """

    def table_overlap(other: SentCode) -> float:
        a, b = set(code.tables), set(other.code.tables)
        return len(a & b) / (len(a | b) or 1)

    def length_ratio(other: SentCode) -> float:
        shorter, longer = sorted((len(piece), len(other.copy)))
        return shorter / longer

    def likeness(other: SentCode) -> float:
        written = tokens(piece)[:MAX_TOKENS_COMPARED]
        versions = (tokens(text)[:MAX_TOKENS_COMPARED] for text in (other.original, other.copy))
        return max(SequenceMatcher(None, written, version).ratio() for version in versions)

    # Refinements of one query share their tables, so their text must tell them apart.
    best = max(sent, key=lambda other: (table_overlap(other), likeness(other)), default=None)
    # The model may have reordered the code, so position counts only if no other original fits.
    if in_place and best and (best is in_place or table_overlap(best) < MIN_OVERLAP):
        return "position", in_place
    if best and table_overlap(best) >= MIN_OVERLAP:
        return "tables", best
    best = max(sent, key=length_ratio, default=None)
    if best and length_ratio(best) >= MIN_RATIO:
        return "length", best
    raise UnrestorableCodeError("it had code that matches none in the source")


def _token_runs(text: str) -> set[tuple[str, ...]]:
    """Return each run of `FRAGMENT_TOKENS` tokens that has a symbol or an SQL keyword in it."""
    text_tokens = tokens(text)
    runs = zip(*(text_tokens[start:] for start in range(FRAGMENT_TOKENS)), strict=False)
    return {run for run in runs if any(not t.isalnum() or t.lower() in KEYWORDS for t in run)}
