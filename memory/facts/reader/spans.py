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
SPLIT_COST = 4.0
"""The further cost of starting a statement right where another ends."""
BEGINS_PART, BEGINS_ANYWHERE = 0.4, 0.9
"""The probability needed to split a span before a word.

The first applies at a comma, a conjunction or a preposition, and the second anywhere else.
"""
CORE_SHARE = 0.6
"""A span's confidence is the mean over this share of its words, the likeliest ones.

The other words only complete its clause.
"""
MIN_PROBABILITY, MIN_CONFIDENCE = 0.004, 0.25
NEGATION_REACH = 4
"""A negation up to this many words before a span, in the same clause, joins the span."""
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
    probability: float
    """The probability that the word is in a statement."""
    begins: float
    """The probability that the word starts its statement, given that it is in one."""


def spans_of(
    text: str,
    tokens: Sequence[Token],
    tags: Sequence[Sequence[float]],
    can_stand_alone: Callable[[Span], bool],
) -> Iterator[Span]:
    """Yield the spans of the text that are statements.

    `tags` has each token's probability of being outside, beginning and inside a statement.
    """
    words, previous_end = list(_words(text, tokens, tags)), 0
    for first, last in _statement_ranges(text, words):
        if (confidence := _confidence(text, words[first:last])) < MIN_CONFIDENCE:
            continue
        first, previous_end = _start_with_negation(text, words, first, previous_end), last
        for span in _parts(text, words[first:last], confidence, can_stand_alone):
            if any(map(str.isalnum, text[span.start : span.end])):
                yield span


def _confidence(text: str, words: Sequence[_Word]) -> float:
    words = _without_last_conjunction(text, words)
    probabilities = sorted((word.probability for word in words), reverse=True)
    return fmean(probabilities[: math.ceil(CORE_SHARE * len(probabilities))])


def _span(text: str, words: Sequence[_Word], confidence: float) -> Span:
    first, last = words[0], _without_last_conjunction(text, words)[-1]
    tokens = slice(first.tokens.start, last.tokens.stop)
    return Span(*whole_words(text, first.start, last.end), tokens, confidence)


def _without_last_conjunction(text: str, words: Sequence[_Word]) -> Sequence[_Word]:
    """Drop a final "and" or "so", which belongs to neither of the clauses that it joins."""
    last = words[-1]
    is_conjunction = text[last.start : last.end] in word_set("conjunctions")
    has_next_word = text.startswith(" ", last.end)
    return words[:-1] if len(words) > 1 and is_conjunction and has_next_word else words


def _parts(
    text: str, words: Sequence[_Word], confidence: float, can_stand_alone: Callable[[Span], bool]
) -> Iterator[Span]:
    """Split the words wherever the reader starts a new statement and both sides can stand alone.

    "From Leeds on Friday" is then two statements, and a new day does not end the place too.
    """
    first = 0
    for index, word in enumerate(words):
        is_boundary = index > first and _cost_of_cut(text, words[index - 1], word) < CUT_ELSEWHERE
        begins = word.begins > (BEGINS_PART if is_boundary else BEGINS_ANYWHERE)
        if index > first and begins and word.probability > 0.5:
            before = _span(text, words[first:index], confidence)
            rest = _span(text, words[index:], confidence)
            # In "not on Monday or on Friday", the second part needs the negation in the first.
            is_negated = pattern("<negation>").search(text, before.start, word.start)
            is_label = text.startswith((":", "："), before.end)
            if not (is_negated or is_label) and can_stand_alone(before) and can_stand_alone(rest):
                yield before
                first = index
    yield _span(text, words[first:], confidence)


def whole_words(text: str, start: int, end: int) -> tuple[int, int]:
    """Widen a range to the ends of its words, and then strip the punctuation around it."""

    def is_inside_word(i: int) -> bool:
        return 0 < i < len(text) and all(map(_WORD_CHARACTER.match, text[i - 1 : i + 1]))

    start = next(
        (i for i in range(start, start - LONGEST_WORD, -1) if not is_inside_word(i)), start
    )
    end = next((i for i in range(end, end + LONGEST_WORD) if not is_inside_word(i)), end)
    words = text[start:end]
    inner = words.rstrip(_OUTER_PUNCTUATION).lstrip(_OUTER_PUNCTUATION.replace(".", ""))
    inner = inner.removeprefix("- ")
    for opener, closer in _BRACKETS.items():
        if inner.count(opener) != inner.count(closer):
            inner = inner.removeprefix(opener).removesuffix(closer)
    if inner.count('"') % 2:
        inner = inner.strip('"')
    inner = inner.rstrip(_OUTER_PUNCTUATION)
    start += words.index(inner)
    return start, start + len(inner)


def _words(text: str, tokens: Sequence[Token], tags: Sequence[Sequence[float]]) -> Iterator[_Word]:
    """Group the message's tokens into words. In a script without spaces, each token is a word."""
    groups: list[list[int]] = []
    for index, token in enumerate(tokens):
        if token.part in (Feature.MESSAGE, Feature.RECORD) and token.start < token.end:
            is_joined = groups and token.start <= tokens[groups[-1][-1]].end
            if is_joined and not _UNSPACED.search(text, token.start - 1, token.start + 1):
                groups[-1].append(index)
            else:
                groups.append([index])
    for group in groups:
        # The comma after a statement's last word is outside it, and says nothing about that word.
        alphanumeric = [index for index in group if text[tokens[index].start].isalnum()] or group
        probability = fmean(tags[index][BEGINS] + tags[index][INSIDE] for index in alphanumeric)
        begins = max(
            tags[index][BEGINS] / (tags[index][BEGINS] + tags[index][INSIDE] + 1e-9)
            for index in (group[0], alphanumeric[0])
        )
        start, end = tokens[group[0]].start, tokens[group[-1]].end
        yield _Word(start, end, slice(group[0], group[-1] + 1), probability, begins)


def _statement_ranges(text: str, words: Sequence[_Word]) -> Iterator[tuple[int, int]]:
    """Yield each statement's range of words in the likeliest tagging, found by Viterbi search."""
    # These hold the score and tags of the best path that ends outside a statement, and inside one.
    outside: tuple[float, tuple[int, ...]] = (0.0, ())
    inside: tuple[float, tuple[int, ...]] = (-math.inf, ())
    for index, word in enumerate(words):
        cut = _cost_of_cut(text, words[index - 1], word) if index else 0
        gain = _log(BIAS * word.probability) - _log(1 - word.probability)
        split_score = inside[0] - cut - SPLIT_COST + _log(word.begins) - _log(1 - word.begins)
        ways_in = [
            (outside[0] - cut, (*outside[1], BEGINS)),
            (split_score, (*inside[1], BEGINS)),
            (inside[0], (*inside[1], INSIDE if cut else BEGINS)),
        ]
        outside = max(
            (outside[0], (*outside[1], OUTSIDE)), (inside[0] - cut, (*inside[1], OUTSIDE))
        )
        score, tags = max(ways_in)
        inside = (score + gain, tags)
    tags = (*max(outside, inside)[1], OUTSIDE)
    for first in (index for index, tag in enumerate(tags) if tag == BEGINS):
        yield first, next(index for index in range(first + 1, len(tags)) if tags[index] != INSIDE)


def _cost_of_cut(text: str, before: _Word, after: _Word) -> float:
    """Return the cost of a cut between two words. It is 0 where a statement must end."""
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
    return math.log(max(probability, MIN_PROBABILITY))


def _start_with_negation(text: str, words: Sequence[_Word], first: int, previous_end: int) -> int:
    """Return the span's first word, moved back to include a "don't" that comes just before it.

    Without the negation, the statement would say the opposite of what was meant.
    """
    for index in range(first - 1, max(first - NEGATION_REACH, previous_end) - 1, -1):
        gap = text[words[index].start : words[index + 1].start]
        if gap.rstrip(" ").endswith(_ENDS_CLAUSE):
            break
        if pattern("<negation>").search(gap):
            return index
    return first
