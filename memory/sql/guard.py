"""Takes code through a compressing model: marked on the way in, checked and restored after."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from ctxchat.memory.language.text import CJK, STOP_WORDS
from ctxchat.memory.sql.find import SQL, Code, fenced, find_code, without_anchors
from ctxchat.memory.sql.tokens import KEYWORDS, tokens

SECONDS = 2.0
LEAST_OVERLAP = 0.5
"""Of two sets of tables."""
LEAST_RATIO = 0.7
"""Of the shorter text to the longer."""
LONGEST_COMPARED = 500
FRAGMENT = 3
"""So many tokens in a row are a piece of the code, and no longer talk of it."""


class BeyondRestoringError(Exception):
    pass


class Sent(NamedTuple):
    code: Code
    original: str
    copy: str
    """What the model got. A query whose mark could not be verified goes as it is."""


class Restoration(NamedTuple):
    damage: str
    step: str

    def __str__(self) -> str:
        return f"code restored by {self.step}, as {self.damage}"


class Guard:
    def __init__(self, key: str) -> None:
        self._key = key
        self._sent: list[Sent] = []

    def marked(self, text: str) -> str:
        """The text as the model should get it."""
        sent: list[Sent] = []
        for code in reversed(find_code(text)):
            original = copy = text[code.start : code.end]
            if code.language == SQL and not code.is_damaged:
                from ctxchat.memory.sql.watermark import marked

                copy = marked(original, self._key) or original
            sent.insert(0, Sent(code, original, copy))
            text = text[: code.start] + copy + text[code.end :]
        self._sent += sent
        return text

    def restored(
        self, text: str, source: str, is_extract: bool = False
    ) -> tuple[str, list[Restoration]]:
        """What the model wrote, with an original in the place of each piece of code.

        An extract was taken from the source itself, so its code has no mark.
        """
        self._refuse_fragments(without_anchors(text, "\n"), without_anchors(source, "\n"))
        codes, restorations = find_code(text), list[Restoration]()
        for place, code in reversed(list(enumerate(codes))):
            piece = text[code.start : code.end]
            own = (sent for sent in self._sent if is_extract and sent.original == piece)
            found = next(own, None) or self._checked(piece, code)
            if isinstance(found, str):
                in_place = self._sent[place] if len(codes) == len(self._sent) else None
                step, sent = _meant(piece, code, self._sent, in_place)
                restorations.insert(0, Restoration(found, step))
                found = sent
            before, after = text[: code.frame[0]].rstrip(), text[code.frame[1] :].lstrip(" \n.")
            text = f"{before}\n{fenced(found.original, found.code.language)}\n{after}".strip()
        return text, restorations

    def _checked(self, piece: str, code: Code) -> Sent | str:
        """What it is an intact copy of, or else the sign of damage."""
        if code.language != SQL or not (
            queries := [s for s in self._sent if s.code.language == SQL]
        ):
            return next((s for s in self._sent if s.copy == piece), "its bytes changed")
        from ctxchat.memory.sql.equivalence.verdict import judge
        from ctxchat.memory.sql.watermark import has_mark

        if same := next((sent for sent in queries if sent.copy == piece), None):
            return same
        if has_prose(piece, [sent.copy for sent in queries]):
            return "prose stood in it"
        alike = [sent for sent in queries if set(sent.code.tables) == set(code.tables)]
        is_marked = has_mark(piece, self._key)
        for sent in alike:
            is_expected = is_marked or sent.copy == sent.original
            if is_expected and judge(sent.original, piece, seconds=SECONDS).verdict == "equivalent":
                return sent
        lost_mark = not is_marked and any(sent.copy != sent.original for sent in alike or queries)
        return "its watermark was gone" if lost_mark else "it was not verified equivalent"

    def _refuse_fragments(self, prose: str, source: str) -> None:
        """A piece too broken to be found as code must not pass for prose."""
        own = {run for sent in self._sent for text in sent[1:] for run in _runs(text)}
        clauses = set(re.findall(r"\b(?:SELECT|FROM|WHERE|JOIN|HAVING|BY)\b", prose))
        if _runs(prose) & own - _runs(source) or (own and clauses - set(tokens(source))):
            raise BeyondRestoringError("it had a fragment of code")


def has_prose(sql: str, originals: Sequence[str]) -> bool:
    """Whether it has everyday words, or Chinese ones, that are no name or value in an original."""
    known = {token.lower() for original in originals for token in tokens(original)} | KEYWORDS
    new = {token.lower() for token in tokens(sql)} - known
    return any((word in STOP_WORDS and len(word) > 1) or re.match(f"[{CJK}]", word) for word in new)


def _meant(piece: str, code: Code, sent: Sequence[Sent], in_place: Sent | None) -> tuple[str, Sent]:
    """The step that finds the original of a damaged piece, and that original."""

    def overlap(other: Sent) -> float:
        a, b = set(code.tables), set(other.code.tables)
        return len(a & b) / (len(a | b) or 1)

    def ratio(other: Sent) -> float:
        shorter, longer = sorted((len(piece), len(other.copy)))
        return shorter / longer

    def likeness(other: Sent) -> float:
        own = tokens(piece)[:LONGEST_COMPARED]
        return max(
            SequenceMatcher(None, own, tokens(t)[:LONGEST_COMPARED]).ratio() for t in other[1:]
        )

    # Refinements of one query share their tables, so their text must tell them apart.
    best = max(sent, key=lambda other: (overlap(other), likeness(other)), default=None)
    # A model may also change the order, which shows when another one fits better.
    if in_place and best and (best is in_place or overlap(best) < LEAST_OVERLAP):
        return "position", in_place
    if best and overlap(best) >= LEAST_OVERLAP:
        return "tables", best
    best = max(sent, key=ratio, default=None)
    if best and ratio(best) >= LEAST_RATIO:
        return "length", best
    raise BeyondRestoringError("it had code that matches none in the source")


def _runs(text: str) -> set[tuple[str, ...]]:
    found = tokens(text)
    runs = zip(*(found[start:] for start in range(FRAGMENT)), strict=False)
    return {run for run in runs if any(not t.isalnum() or t.lower() in KEYWORDS for t in run)}
