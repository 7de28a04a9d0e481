"""Finds the anchors that a message asks for: by number, by their question, or by their subject."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ctxchat.memory.language.scoring import shared_weight, term_weights
from ctxchat.memory.language.terms import search_terms
from ctxchat.memory.search.query import CODE_WORD, GOES_BACK, message_numbers_in, quoted_questions
from ctxchat.memory.search.ranking import Hit
from ctxchat.memory.sql.anchors import Anchor, anchors_named

MAX_ANCHORS = 3
LONGEST_REQUEST = 2000
"""A message with more characters than this is not read as a request for earlier code."""
NEAR_BEST = 0.7
CODE_ONLY_WEIGHT = 0.5
"""A term counts for this share if an anchor's code has it and its question does not."""
MIN_SCORE = 0.25

_MENTIONS_CODE = re.compile(CODE_WORD, re.I)
_FIRST = re.compile(rf"(?:\b(?:first|earliest)|第一[个条段]|最[早初]的?)\s*(?:{CODE_WORD})", re.I)
_LAST = re.compile(
    rf"(?:\b(?:last|latest|previous|that|same)|上一?[个条段]|刚才的?|那[个条段])\s*(?:{CODE_WORD})",
    re.I,
)
_REQUEST_TERMS = frozenset(
    search_terms(
        "show give repeat write wrote gave use used answer answered ask asked question exact"
        " exactly earlier back first last previous rerun run bring remind verbatim original"
        " 请再给我一次之前刚才回答问题的那条原来显示"
    )
)


class RequestedAnchor(NamedTuple):
    anchor: Anchor
    why: str
    is_named: bool = False
    """Whether the message gives its number or repeats its question, rather than describing it."""


def anchors_named_in(message: str, anchors: Sequence[Anchor]) -> list[RequestedAnchor]:
    """Return the anchors whose number the message gives, or whose question it repeats."""
    if not anchors or len(message) > LONGEST_REQUEST:
        return []
    if numbered := [
        a for number in message_numbers_in(message) for a in anchors_named(anchors, number)
    ]:
        return [
            RequestedAnchor(anchor, f"the message names {anchor.name}", is_named=True)
            for anchor in dict.fromkeys(numbered)
        ]
    if not _wants_code(message):
        return []
    repeated = quoted_questions(message, [anchor.question for anchor in anchors])
    return [
        RequestedAnchor(anchors[i], "the message repeats its question", is_named=True)
        for i in repeated[: 2 * MAX_ANCHORS]
    ]


def anchors_described_in(
    message: str, anchors: Sequence[Anchor], hits: Sequence[Hit]
) -> list[RequestedAnchor]:
    """Return the anchors that best fit a message which asks for code.

    `hits` are the segments that recall found. An anchor scores higher if it is in one of them.
    """
    if not anchors or len(message) > LONGEST_REQUEST or not _wants_code(message):
        return []
    terms = set(search_terms(_MENTIONS_CODE.sub(" ", GOES_BACK.sub(" ", message)))) - _REQUEST_TERMS
    weights = term_weights(terms, [anchor.terms for anchor in anchors])
    probabilities = defaultdict[int, float](float)
    for hit in hits:
        probabilities[hit.message.position] += hit.probability

    def score(anchor: Anchor) -> float:
        in_question = shared_weight(weights, anchor.question_terms)
        shared = in_question + CODE_ONLY_WEIGHT * (
            shared_weight(weights, anchor.terms) - in_question
        )
        question_share = len(terms & anchor.question_terms) / (len(anchor.question_terms) or 1)
        probability = max(
            probabilities[anchor.question_position], probabilities[anchor.message.position]
        )
        return (
            shared / (math.fsum(weights.values()) or 1) + (question_share + min(probability, 1)) / 2
        )

    scored = sorted(((score(a), a) for a in reversed(anchors)), key=lambda pair: -pair[0])
    threshold = max(MIN_SCORE, NEAR_BEST * scored[0][0])
    best = [
        RequestedAnchor(a, f"it asks for code: {s:.2f}")
        for s, a in scored[:MAX_ANCHORS]
        if s >= threshold
    ]
    # In "the first query about orders", the subject matters more than the word "first".
    for match in anchors_by_order(message, anchors):
        if all(match.anchor is not other.anchor for other in best):
            best.insert(len(best) if terms else 0, match)
    return best


def anchors_by_order(message: str, anchors: Sequence[Anchor]) -> list[RequestedAnchor]:
    """Return the first or the last anchor, for a message such as "show the first query"."""
    return [
        RequestedAnchor(anchors[index], f"it asks for the {place} one")
        for place, pattern, index in (("first", _FIRST, 0), ("last", _LAST, -1))
        if anchors and pattern.search(message[:LONGEST_REQUEST])
    ]


def _wants_code(message: str) -> bool:
    return bool(_MENTIONS_CODE.search(message) or GOES_BACK.search(message))
