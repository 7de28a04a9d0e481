"""Summaries made of the source's own words, chosen to cover the most in the least room."""

import heapq
import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from ctxchat.memory.core.messages import SPEAKERS
from ctxchat.memory.core.protocols import Tokenizer
from ctxchat.memory.language.terms import keywords, terms_of
from ctxchat.memory.language.text import names_and_numbers
from ctxchat.memory.summaries.points import Point, SpeakerText, cut, points_of, prose

LINE_COST = 8
"""This is added to each point's tokens, or fragments such as "drives came" would fill a summary."""
FURTHER_POINT = 0.55
"""Each point that is taken from a message makes its others count this much less."""

_SPOKEN = re.compile(rf"({'|'.join(SPEAKERS.values())}): (.*)")


def passages(summary: str) -> list[SpeakerText]:
    """Read a summary back, as the source of a higher one."""
    matches = ((_SPOKEN.fullmatch(line), line) for line in prose(summary).split("\n"))
    return [
        SpeakerText(match[1], match[2], is_point=True) if match else SpeakerText("", line)
        for match, line in matches
    ]


def transcript(source: Sequence[SpeakerText | Point]) -> str:
    """Give each speaker's text a line. Prose that has no speaker runs on."""
    lines: list[str] = []
    for speaker, run in groupby(source, key=lambda one: one.speaker):
        texts = [one.text for one in run]
        lines += [f"{speaker}: {text}" for text in texts] if speaker else [" ".join(texts)]
    return "\n".join(lines)


def summarise(source: Sequence[SpeakerText], limit: int, tokenizer: Tokenizer) -> str:
    """Return at most `limit` tokens of the source's points, in their order.

    This is greedy budgeted maximum coverage: take the point whose terms, not yet covered, weigh
    most for its length. Names, numbers and recurring terms weigh more, and each point has an
    emphasis.
    """
    owned = [(n, point) for n, one in enumerate(source) for point in points_of(one)]
    points = [_fitted(point, limit, tokenizer) for _, point in owned]
    point_terms = [terms_of(point.text) for point in points]
    costs = [tokenizer.count(transcript([point])) + 1 for point in points]
    names = {word for point in points for word in names_and_numbers(point.text)}
    specific = {term for name in names for term in keywords(name)}
    weights = {
        term: (1 + math.log(count)) * (2 if term in specific else 1)
        for term, count in Counter(term for terms in point_terms for term in terms).items()
    }
    taken_from = Counter[int]()

    def worth(index: int) -> float:
        # `fsum` does not depend on the order of a set, so every run picks the same points.
        gain = math.fsum(weights.get(term, 0) for term in point_terms[index])
        emphasis = points[index].emphasis * FURTHER_POINT ** taken_from[owned[index][0]]
        return gain * emphasis / math.pow(costs[index] + LINE_COST, 0.8)

    chosen: list[int] = []
    room = limit
    queue = sorted((-worth(index), index) for index in range(len(points)))
    while queue:
        negated_worth, index = heapq.heappop(queue)
        if costs[index] > room or not (current_worth := worth(index)):
            continue
        # Worth only falls, so it is enough to refresh the leader.
        if current_worth < -negated_worth:
            heapq.heappush(queue, (-current_worth, index))
            continue
        chosen.append(index)
        room -= costs[index]
        taken_from[owned[index][0]] += 1
        for term in point_terms[index]:
            weights.pop(term, None)
    while tokenizer.count(text := transcript([points[i] for i in sorted(chosen)])) > limit:
        chosen.pop()
    return text


def _fitted(point: Point, limit: int, tokenizer: Tokenizer) -> Point:
    """Without this, a chat in long sentences would have an empty summary."""
    while len(point.text) > 8 and tokenizer.count(transcript([point])) >= limit:
        point = point._replace(text=cut(point.text, len(point.text) * 3 // 4))
    return point
