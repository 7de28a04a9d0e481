"""Which anchors a message asks for: by number, by their question, or by what they are about."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ctxchat.memory.recall.finder import Hit
from ctxchat.memory.sql.anchors import Anchor, named
from ctxchat.memory.store.keywords import query_terms

MOST, LONGEST = 3, 2000
NEAR_BEST = 0.7
LEAST_QUOTE = 12
"""Bytes of a question. A shorter one, such as "and now", counts only inside quotation marks."""
IN_CODE = 0.5
"""What a term counts for if only the code has it, and not its question."""
LEAST_SCORE = 0.25

_CODE_WORD = (
    r"\b(?:quer(?:y|ies)|sql|statement|code|script|snippet|function|re-?run)s?\b"
    "|查询|语句|代码|脚本|函数|sql"
)
_MENTIONS_CODE = re.compile(_CODE_WORD, re.I | re.A)
_NUMBER = re.compile(r"#\d+(?:\.\d+)?")
_FIRST = re.compile(rf"(?:\b(?:first|earliest)|第一[个条段]|最[早初]的?)\s*(?:{_CODE_WORD})", re.I)
_LAST = re.compile(
    rf"(?:\b(?:last|latest|previous|that|same)|上一?[个条段]|刚才的?|那[个条段])\s*(?:{_CODE_WORD})",
    re.I,
)
_ASKING = frozenset(
    query_terms(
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
    is_about_code = bool(_MENTIONS_CODE.search(message))
    numbered = [a for number in _NUMBER.findall(message) for a in named(anchors, number)]
    # "#2" is as often a rank or a ticket, so alone it must be most of the message.
    if numbered and (is_about_code or len(query_terms(message)) <= 4):
        return [Asked(a, f"the message names {a.name}") for a in dict.fromkeys(numbered)]
    said = _letters(message)
    quotes = set(map(_letters, re.split('["“”「」『』:：]', message)[1:]))
    quoted = [
        (len(question), anchor)
        for anchor in (anchors if is_about_code else ())
        if (question := _letters(anchor.question))
        and (question in quotes or (question in said and len(question.encode()) >= LEAST_QUOTE))
    ]
    longest = max((length for length, _ in quoted), default=0)
    why = "the message repeats its question"
    return [Asked(anchor, why) for length, anchor in quoted if length == longest][: 2 * MOST]


def asked_for(message: str, anchors: Sequence[Anchor], hits: Sequence[Hit]) -> list[Asked]:
    """For a message that speaks of code, the anchors that fit it best. `hits` are recall's."""
    if not anchors or len(message) > LONGEST or not _MENTIONS_CODE.search(message):
        return []
    terms = set(query_terms(_MENTIONS_CODE.sub(" ", message))) - _ASKING
    having = Counter(term for anchor in anchors for term in terms & anchor.terms)
    weights = {term: math.log1p(len(anchors) / having.get(term, 1)) for term in terms}
    chances = defaultdict(float, {hit.message.position: hit.chance for hit in hits})

    def score(anchor: Anchor) -> float:
        found = sorted(terms & anchor.terms)
        shared = sum(weights[t] * (1 if t in anchor.question_terms else IN_CODE) for t in found)
        own = len(terms & anchor.question_terms) / (len(anchor.question_terms) or 1)
        chance = max(chances[anchor.asked_at], chances[anchor.message.position])
        return shared / (math.fsum(weights.values()) or 1) + (own + chance) / 2

    scored = sorted(((score(a), a) for a in reversed(anchors)), key=lambda pair: -pair[0])
    least = max(LEAST_SCORE, NEAR_BEST * scored[0][0])
    best = [Asked(a, f"it asks for code: {s:.2f}") for s, a in scored[:MOST] if s >= least]
    # In "the first query about orders", the words choose and the place comes second.
    for place, pattern, anchor in (("first", _FIRST, anchors[0]), ("last", _LAST, anchors[-1])):
        if pattern.search(message) and all(anchor is not match.anchor for match in best):
            best.insert(len(best) if terms else 0, Asked(anchor, f"it asks for the {place} one"))
    return best


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())
