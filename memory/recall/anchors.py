"""Which anchors a message asks for: by number, by their question, or by what they are about."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ctxchat.memory.causal.coming import line_of
from ctxchat.memory.recall.finder import Hit
from ctxchat.memory.recall.query import CODE_WORD, RETURNS, numbers_in, quoted
from ctxchat.memory.sql.anchors import Anchor, named
from ctxchat.memory.store.keywords import query_terms
from ctxchat.memory.view import View

MOST, LONGEST = 3, 2000
NEAR_BEST = 0.7
IN_CODE = 0.5
"""What a term counts for if only the code has it, and not its question."""
LEAST_SCORE = 0.25
IN_LINE, MOST_IN_LINE = 0.3, 8

_MENTIONS_CODE = re.compile(CODE_WORD, re.I)
_FIRST = re.compile(rf"(?:\b(?:first|earliest)|第一[个条段]|最[早初]的?)\s*(?:{CODE_WORD})", re.I)
_LAST = re.compile(
    rf"(?:\b(?:last|latest|previous|that|same)|上一?[个条段]|刚才的?|那[个条段])\s*(?:{CODE_WORD})",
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
    terms = set(query_terms(_MENTIONS_CODE.sub(" ", RETURNS.sub(" ", message)))) - _ASKING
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


def with_their_line(view: View, asked: Sequence[Asked]) -> list[Asked]:
    """For a message that goes back to a query, also those that led to it and followed from it."""
    if not asked or not RETURNS.search(view.asked):
        return list(asked)
    # Between queries, the graph does as well by keyword as it does with the embedder.
    graph, best = view.memory.graphs.of(view, None), asked[0].anchor
    by_id = {anchor.id: anchor for anchor in view.anchors}
    needs = line_of({graph.index[best.id]: 1} if best.id in graph.index else {}, graph)
    line = [
        Asked(by_id[node.id], f"on the line of {best.name}: {need:.2f}")
        for index, need in needs.items()
        for node in graph.steps[index].nodes
        if need >= IN_LINE and node.id in by_id and node.id != best.id
    ]
    others = [match for match in asked[1:] if match.why == asked[0].why]
    return [asked[0], *line[:MOST_IN_LINE], *others]


def _wants_code(message: str) -> bool:
    return bool(_MENTIONS_CODE.search(message) or RETURNS.search(message))
