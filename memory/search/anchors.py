"""Which anchors a message asks for: by number, by their question, or by what they are about."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ctxchat.memory.language.scoring import shared_weight, term_weights
from ctxchat.memory.language.terms import search_terms
from ctxchat.memory.search.finder import Hit
from ctxchat.memory.search.query import CODE_WORD, RETURNS, numbers_in, quoted
from ctxchat.memory.sql.anchors import Anchor, named

MOST, LONGEST = 3, 2000
NEAR_BEST = 0.7
IN_CODE = 0.5
"""What a term counts for if only the code has it, and not its question."""
LEAST_SCORE = 0.25

_MENTIONS_CODE = re.compile(CODE_WORD, re.I)
_FIRST = re.compile(rf"(?:\b(?:first|earliest)|第一[个条段]|最[早初]的?)\s*(?:{CODE_WORD})", re.I)
_LAST = re.compile(
    rf"(?:\b(?:last|latest|previous|that|same)|上一?[个条段]|刚才的?|那[个条段])\s*(?:{CODE_WORD})",
    re.I,
)
_ASKING = frozenset(
    search_terms(
        "show give repeat write wrote gave use used answer answered ask asked question exact"
        " exactly earlier back first last previous rerun run bring remind verbatim original"
        " 请再给我一次之前刚才回答问题的那条原来显示"
    )
)


class Asked(NamedTuple):
    anchor: Anchor
    why: str


def named_outright(message: str, anchors: Sequence[Anchor]) -> list[Asked]:
    """Those whose number the message gives, or whose question it repeats to ask for the code."""
    if not anchors or len(message) > LONGEST:
        return []
    if numbered := [a for number in numbers_in(message) for a in named(anchors, number)]:
        return [Asked(a, f"the message names {a.name}") for a in dict.fromkeys(numbered)]
    repeated = (
        quoted(message, [anchor.question for anchor in anchors]) if _wants_code(message) else []
    )
    return [Asked(anchors[i], "the message repeats its question") for i in repeated[: 2 * MOST]]


def asked_for(message: str, anchors: Sequence[Anchor], hits: Sequence[Hit]) -> list[Asked]:
    """For a message that speaks of code, the anchors that fit it best. `hits` are recall's."""
    if not anchors or len(message) > LONGEST or not _wants_code(message):
        return []
    terms = set(search_terms(_MENTIONS_CODE.sub(" ", RETURNS.sub(" ", message)))) - _ASKING
    weights = term_weights(terms, [anchor.terms for anchor in anchors])
    chances = defaultdict(float, {hit.message.position: hit.chance for hit in hits})

    def score(anchor: Anchor) -> float:
        in_question = shared_weight(weights, anchor.question_terms)
        shared = in_question + IN_CODE * (shared_weight(weights, anchor.terms) - in_question)
        own = len(terms & anchor.question_terms) / (len(anchor.question_terms) or 1)
        chance = max(chances[anchor.asked_at], chances[anchor.message.position])
        return shared / (math.fsum(weights.values()) or 1) + (own + chance) / 2

    scored = sorted(((score(a), a) for a in reversed(anchors)), key=lambda pair: -pair[0])
    least = max(LEAST_SCORE, NEAR_BEST * scored[0][0])
    best = [Asked(a, f"it asks for code: {s:.2f}") for s, a in scored[:MOST] if s >= least]
    # In "the first query about orders", the words choose and the place comes second.
    for match in by_place(message, anchors):
        if all(match.anchor is not other.anchor for other in best):
            best.insert(len(best) if terms else 0, match)
    return best


def by_place(message: str, anchors: Sequence[Anchor]) -> list[Asked]:
    return [
        Asked(anchors[index], f"it asks for the {place} one")
        for place, pattern, index in (("first", _FIRST, 0), ("last", _LAST, -1))
        if anchors and pattern.search(message[:LONGEST])
    ]


def _wants_code(message: str) -> bool:
    return bool(_MENTIONS_CODE.search(message) or RETURNS.search(message))
