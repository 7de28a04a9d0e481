"""Turns the reader's probabilities for single tokens into spans of whole words."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from ctxchat.memory.facts.reader.inputs import Feature, Token
from ctxchat.memory.facts.reader.labels import BEGINS, INSIDE, OUTSIDE
from ctxchat.memory.language.grammar import pattern, word_set
from ctxchat.memory.language.text import CJK

BIAS = 6.0
"""The odds of being in a statement are raised by this factor, so that near misses are found too."""
CUT_AT_COMMA, CUT_AT_CONJUNCTION, CUT_AT_PREPOSITION, CUT_ELSEWHERE = 1.25, 1.0, 3.5, 12.0
"""What it costs, in log-odds, to start or end a span at each kind of place.

On unfamiliar text the reader wavers within a clause, and half a clause would make no sense.
"""
SPLIT = 4.0
"""The further cost of starting a statement right where another ends."""
BEGINS_PART, BEGINS_ANYWHERE = 0.4, 0.9
"""The probability needed to split a span before a word: at a comma, a conjunction or a
preposition, and anywhere else."""
CORE_SHARE = 0.6
"""Confidence is that of a span's likeliest words, as the others only complete its clause."""
LEAST_PROBABILITY, LEAST_CONFIDENCE = 0.004, 0.25
NEGATION_REACH = 4
"""A negation so many words before a span, in the same clause, is taken into it."""
LONGEST_WORD = 60

_UNSPACED = re.compile(rf"[{CJK}\u0e00-\u0e7f\u3000-\u303f\uff00-\uffef]")
_WORD_CHARACTER = re.compile(rf"[^\W{CJK}\u0e00-\u0e7f]")
_ENDS_CLAUSE = (*",.;:!?，。；：！？、", "\n")
_ENDS_SENTENCE = re.compile(r"[.!?;。！？；]\W{0,3}\Z|\n")
_DAY_OF_MONTH = re.compile(
    r"\d\d?\. (?:Januar|Februar|März|April|Mai|Ju[nl]i|August|(?:Sept|Nov|Dez)ember|Oktober)\b",
    re.I,
)
"""In German, the full stop in "14. März" makes an ordinal."""
_PUNCTUATION = re.compile(r"[^\w%$€£¥₹₽°]+")
_OUTER_PUNCTUATION = " \t\r\n,.;:!?…，。、；：！？*•"
_BRACKETS = {"(": ")", "（": "）", "[": "]", "“": "”", "「": "」"}


class Span(NamedTuple):
    start: int
    end: int
    tokens: slice
    confidence: float


class _Word(NamedTuple):
    start: int
    end: int
    tokens: slice
    chance: float
    begins: float
    """The probability that it is the first word, if it is in a statement."""


def spans_of(
    text: str,
    tokens: Sequence[Token],
    tags: Sequence[Sequence[float]],
    can_stand_alone: Callable[[Span], bool],
) -> Iterator[Span]:
    """`tags` has each token's probability of being outside, beginning and inside a statement."""
    words, taken = list(_words(text, tokens, tags)), 0
    for first, last in _runs(text, words):
        if (confidence := _span(text, words[first:last]).confidence) < LEAST_CONFIDENCE:
            continue
        first, taken = _with_negation(text, words, first, taken), last
        for span in _parts(text, words[first:last], can_stand_alone):
            if any(map(str.isalnum, text[span.start : span.end])):
                yield span._replace(confidence=confidence)


def _span(text: str, words: Sequence[_Word]) -> Span:
    last = words[-1]
    is_joined = text[last.end : last.end + 1] == " "
    if len(words) > 1 and is_joined and text[last.start : last.end] in word_set("conjunctions"):
        words = words[:-1]  # An "and" or a "so" belongs to neither of the clauses that it joins.
    chances = sorted((word.chance for word in words), reverse=True)
    return Span(
        *whole_words(text, words[0].start, words[-1].end),
        slice(words[0].tokens.start, words[-1].tokens.stop),
        fmean(chances[: math.ceil(CORE_SHARE * len(chances))]),
    )


def _parts(
    text: str, words: Sequence[_Word], can_stand_alone: Callable[[Span], bool]
) -> Iterator[Span]:
    """The run, cut wherever the reader begins anew and both sides can stand alone.

    "From Leeds on Friday" is then two statements, and a new day does not end the place too.
    """
    first = 0
    for at, word in enumerate(words):
        is_joint = at > first and _cost_of_cut(text, words[at - 1], word) < CUT_ELSEWHERE
        begins = word.begins > (BEGINS_PART if is_joint else BEGINS_ANYWHERE)
        if at > first and begins and word.chance > 0.5:
            before, rest = _span(text, words[first:at]), _span(text, words[at:])
            # In "not on Monday or on Friday", the second part needs the negation in the first.
            is_negated = pattern("<negation>").search(text, before.start, word.start)
            is_label = text.startswith((":", "："), before.end)
            if not (is_negated or is_label) and can_stand_alone(before) and can_stand_alone(rest):
                yield before
                first = at
    yield _span(text, words[first:])


def whole_words(text: str, start: int, end: int) -> tuple[int, int]:
    """The span widened to the ends of its words, and then without the punctuation around it."""

    def is_inside_word(at: int) -> bool:
        return 0 < at < len(text) and all(map(_WORD_CHARACTER.match, text[at - 1 : at + 1]))

    start = next(
        (at for at in range(start, start - LONGEST_WORD, -1) if not is_inside_word(at)), start
    )
    end = next((at for at in range(end, end + LONGEST_WORD) if not is_inside_word(at)), end)
    words = text[start:end]
    inner = words.rstrip(_OUTER_PUNCTUATION).lstrip(_OUTER_PUNCTUATION.replace(".", ""))
    inner = inner.removeprefix("- ")
    for opener, closer in _BRACKETS.items():
        if inner.count(opener) != inner.count(closer):
            inner = inner.removeprefix(opener).removesuffix(closer)
    if inner.count('"') % 2:
        inner = inner.strip('"')
    start += words.index(inner := inner.rstrip(_OUTER_PUNCTUATION))
    return start, start + len(inner)


def _words(text: str, tokens: Sequence[Token], tags: Sequence[Sequence[float]]) -> Iterator[_Word]:
    """In a script without spaces, each token counts as a word."""
    groups: list[list[int]] = []
    for at, token in enumerate(tokens):
        if token.part in (Feature.MESSAGE, Feature.RECORD) and token.start < token.end:
            is_joined = groups and token.start <= tokens[groups[-1][-1]].end
            if is_joined and not _UNSPACED.search(text, token.start - 1, token.start + 1):
                groups[-1].append(at)
            else:
                groups.append([at])
    for group in groups:
        # The comma after a statement's last word is outside it, and says nothing about that word.
        own = [at for at in group if text[tokens[at].start].isalnum()] or group
        chance = fmean(tags[at][BEGINS] + tags[at][INSIDE] for at in own)
        begins = max(
            tags[at][BEGINS] / (tags[at][BEGINS] + tags[at][INSIDE] + 1e-9)
            for at in (group[0], own[0])
        )
        start, end = tokens[group[0]].start, tokens[group[-1]].end
        yield _Word(start, end, slice(group[0], group[-1] + 1), chance, begins)


def _runs(text: str, words: Sequence[_Word]) -> Iterator[tuple[int, int]]:
    """The likeliest way to cut the words into statements, by the Viterbi algorithm."""
    # For a last word outside a statement and for one inside: the best score, and its tags.
    outside: tuple[float, tuple[int, ...]] = (0.0, ())
    inside: tuple[float, tuple[int, ...]] = (-math.inf, ())
    for at, word in enumerate(words):
        cut = _cost_of_cut(text, words[at - 1], word) if at else 0
        gain = _log(BIAS * word.chance) - _log(1 - word.chance)
        ways_in = [
            (outside[0] - cut, (*outside[1], BEGINS)),
            (
                inside[0] - cut - SPLIT + _log(word.begins) - _log(1 - word.begins),
                (*inside[1], BEGINS),
            ),
            (inside[0], (*inside[1], INSIDE)) if cut else (inside[0], (*inside[1], BEGINS)),
        ]
        outside = max(
            (outside[0], (*outside[1], OUTSIDE)), (inside[0] - cut, (*inside[1], OUTSIDE))
        )
        score, tags = max(ways_in)
        inside = (score + gain, tags)
    tags = (*max(outside, inside)[1], OUTSIDE)
    for first in (at for at, tag in enumerate(tags) if tag == BEGINS):
        yield first, next(at for at in range(first + 1, len(tags)) if tags[at] != INSIDE)


def _cost_of_cut(text: str, before: _Word, after: _Word) -> float:
    """It is 0 between sentences and lines, which no statement runs across."""
    left, right = text[before.start : after.start].rstrip(" "), text[after.start : after.end]
    is_abbreviation = left.endswith(".") and len(left) <= 4 and left[0].isupper()
    if _DAY_OF_MONTH.match(text, before.start):
        return CUT_ELSEWHERE
    if _ENDS_SENTENCE.search(left) and not is_abbreviation:
        return 0
    if left.endswith(_ENDS_CLAUSE) or any(map(_PUNCTUATION.fullmatch, (left, right))):
        return CUT_AT_COMMA
    if word_set("conjunctions") & {left.lower(), right.lower()}:
        return CUT_AT_CONJUNCTION
    return CUT_AT_PREPOSITION if right.lower() in word_set("prepositions") else CUT_ELSEWHERE


def _log(probability: float) -> float:
    return math.log(max(probability, LEAST_PROBABILITY))


def _with_negation(text: str, words: Sequence[_Word], first: int, taken: int) -> int:
    """Without the "don't" before it, a statement would say the opposite of what was meant."""
    for at in range(first - 1, max(first - NEGATION_REACH, taken) - 1, -1):
        gap = text[words[at].start : words[at + 1].start]
        if gap.rstrip(" ").endswith(_ENDS_CLAUSE):
            break
        if pattern("<negation>").search(gap):
            return at
    return first
