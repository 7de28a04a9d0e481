"""Ranks the segments of the messages that a search found, and gives each a probability.

The weights are those of log odds. `docs/recall.md` says how they were chosen.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from ctxchat.memory.core.messages import Message
from ctxchat.memory.core.protocols import Vectors
from ctxchat.memory.facts.fact import Fact
from ctxchat.memory.language.scoring import shared_weight
from ctxchat.memory.language.terms import search_terms
from ctxchat.memory.search.chunks import both_ends
from ctxchat.memory.search.segments import Segment, segments
from ctxchat.memory.search.signals import Signals

WEIGHTS = {
    "meaning": 5.5,
    "words": 1.6,
    "log of length": 1.2,
    "log of the message's length": -0.45,
    "question": -0.5,
    "figure": 0.8,
    "user": 0.9,
    "ordinal": 2.6,
}
RERANKED, RERANKER_WEIGHT = 8, 0.2
CLEAR_LEAD = 2.5
"""The reranker takes most of a search's time, so it skips segments this far behind the best."""
LEAD_IN_CHARACTERS = 80
MAX_TERMS_IN_A_PASTE, MAX_LINES_A_TERM = 6, 50
ANSWER_SHARE = 0.5
"""A question that matches passes this share of its probability on to the reply."""
LEAD_IN_SHARE, SIBLING_SHARE = 0.5, 0.15
"""An item is at least this likely, as a share of its lead-in and of the list's best item."""
LIKELY = 0.08
SHORT_MESSAGE = 400
"""A message of at most so many characters is recalled whole, if there is room."""
UPDATE_COSINE, UPDATE_SHARE = 0.5, 0.5
"""Later words of the user's that are this close to a likely segment may well have changed it."""

Rerank = Callable[[Sequence[str]], Vectors | None]


@dataclass
class Hit:
    message: Message
    index: int
    """Which of the message's segments this is."""
    segment: Segment
    meaning: float = math.nan
    words: float = 0
    """The share of `Matches.weights` that the segment has, with its lead-in and its facts."""
    reranked: float | None = None
    score: float = 0
    probability: float = 0
    """The probability that the turn needs this segment, given that it needs one."""
    reason: str = ""
    """What spoke for the segment besides its meaning and its words."""

    @property
    def text_in_context(self) -> str:
        own, segment = segments(self.message.text), self.segment
        lead_in = "" if segment.lead_in is None else own[segment.lead_in].text[-LEAD_IN_CHARACTERS:]
        return f"{lead_in} {segment.text}".lstrip()

    @property
    def why(self) -> str:
        meaning = "keywords only" if math.isnan(self.meaning) else f"meaning {self.meaning:.2f}"
        reranked = "" if self.reranked is None else f"reranker {self.reranked:.1f}"
        reasons = filter(None, [meaning, f"words {self.words:.2f}", reranked, self.reason])
        return f"{self.probability:.1%} likely: {', '.join(reasons)}"

    def raise_to(self, probability: float, reason: str) -> None:
        if probability > self.probability:
            self.probability, self.reason = probability, reason


def rank(
    signals: Signals,
    messages: Sequence[Message],
    facts: dict[int, tuple[Fact, ...]],
    rerank: Rerank,
) -> list[Hit]:
    """Return a hit for each segment of the messages. `facts` has each message's, by its id."""
    by_position = {m.position: _scored(signals, m, facts.get(m.id, ())) for m in messages}
    hits = sorted((hit for own in by_position.values() for hit in own), key=lambda h: -h.score)
    if not hits:
        return []
    best = [hit for hit in hits[:RERANKED] if hit.score > hits[0].score - CLEAR_LEAD]
    if len(best) > 1 and (scores := rerank([hit.text_in_context for hit in best])) is not None:
        for hit, score, lift in zip(best, scores, scores - scores.mean(), strict=True):
            hit.score += RERANKER_WEIGHT * float(lift)
            hit.reranked = float(score)
    for hit, probability in zip(hits, _softmax(hits), strict=True):
        hit.probability = probability
    for position, own in by_position.items():
        _pass_on_to_answer(own, by_position.get(position + 1, []), facts)
    for own in by_position.values():
        _complete_lists(own)
        _complete_short_message(own)
    _add_updates(signals, hits)
    return sorted(hits, key=lambda hit: -hit.probability)


def _scored(signals: Signals, message: Message, facts: Sequence[Fact]) -> list[Hit]:
    index, own = message.position - 1, segments(message.text)
    meanings = dict(zip(both_ends(range(len(own))), signals.segment_meanings(index), strict=False))
    weights, reason = signals.matches.weights, ", ".join(signals.boosts_of(index))
    hits, length = [], min(len(message.text[:3000].encode()), 3000)
    for number in _worth_scoring(own, weights):
        segment = own[number]
        hit = Hit(message, number, segment, meanings.get(number, math.nan), reason=reason)
        held = (fact for fact in facts if fact.statement.words[:20] in segment.text)
        terms = set(search_terms(hit.text_in_context)).union(*(fact.keys for fact in held))
        hit.words = words = shared_weight(weights, terms)
        features = {
            "meaning": meanings.get(number, words / 2),
            "words": words,
            "log of length": math.log(min(len(segment.text[:200].encode()), 200)),
            "log of the message's length": math.log(length),
            "question": _is_question(segment),
            "figure": bool(re.search(r"\d", segment.text[3:])),
            "user": message.role == "user",
            "ordinal": 0 < segment.ordinal == signals.query.ordinal,
        }
        weighted = (WEIGHTS[name] * value for name, value in features.items())
        hit.score = signals.relevance[index] + sum(weighted)
        hits.append(hit)
    return hits


def _worth_scoring(own: Sequence[Segment], weights: dict[str, float]) -> list[int]:
    """Return the indexes of all segments, or of a long paste's ends and its lines with a term."""
    indexes = both_ends(range(len(own)))
    if len(indexes) < len(own):
        # A search for the stems as plain text is far quicker than cutting each line into terms.
        texts = [segment.text.casefold() for segment in own]
        for term in sorted(weights, key=lambda term: -weights[term])[:MAX_TERMS_IN_A_PASTE]:
            having = (index for index, text in enumerate(texts) if term.removesuffix("i") in text)
            indexes += islice(having, MAX_LINES_A_TERM)
    return sorted(set(indexes))


def _is_question(segment: Segment) -> bool:
    return segment.text.endswith(("?", "？"))


def _softmax(hits: Sequence[Hit]) -> list[float]:
    scores = np.array([hit.score for hit in hits])
    odds = np.exp(scores - scores.max())
    return (odds / odds.sum()).tolist()  # type: ignore[no-any-return]


def _pass_on_to_answer(
    asked: Sequence[Hit], answer: Sequence[Hit], facts: dict[int, tuple[Fact, ...]]
) -> None:
    """An answer seldom repeats the words of its question, so it is found through the question."""
    if not (asked and answer and answer[0].message.role == "assistant"):
        return
    is_request = not facts.get(asked[0].message.id)
    passed = sum(hit.probability for hit in asked if is_request or _is_question(hit.segment))
    for hit, share in zip(answer, _softmax(answer), strict=True):
        hit.raise_to(ANSWER_SHARE * passed * share, "it answers a match")


def _complete_lists(hits: Sequence[Hit]) -> None:
    """Raise the segments that a likely one introduces, and the siblings of a likely item."""
    by_index = {hit.index: hit for hit in hits}
    best_item = defaultdict[int | None, float](float)
    for hit in hits:
        if hit.segment.form == "item":
            above = hit.segment.lead_in
            best_item[above] = max(best_item[above], hit.probability)
    for hit in hits:
        segment = hit.segment
        if segment.form == "item":
            hit.raise_to(SIBLING_SHARE * best_item[segment.lead_in], "it is in a matching list")
        lead_in = None if segment.lead_in is None else by_index.get(segment.lead_in)
        if lead_in and (lead_in.segment.introduces or segment.form == "code"):
            hit.raise_to(LEAD_IN_SHARE * lead_in.probability, "a match introduces it")


def _complete_short_message(hits: Sequence[Hit]) -> None:
    """The sentences of a short message lean on one another, as "It was great" does."""
    if hits and len(hits[0].message.text) <= SHORT_MESSAGE:
        best = max(hit.probability for hit in hits)
        for hit in hits if best >= LIKELY else ():
            hit.raise_to(SIBLING_SHARE * best, "it is beside a match")


def _add_updates(signals: Signals, hits: Sequence[Hit]) -> None:
    """Raise what the user said later on the subject of a likely segment, in case it is a change."""
    stated = (hit for hit in hits if hit.message.role == "user" and not _is_question(hit.segment))
    own = [hit for hit in stated if not math.isnan(hit.meaning)]
    if likely := [(n, hit.probability) for n, hit in enumerate(own) if hit.probability >= LIKELY]:
        vectors = np.array([signals.segment_vector(h.message.position - 1, h.index) for h in own])
        for number, probability in likely:
            position = own[number].message.position
            for hit, cosine in zip(own, (vectors @ vectors[number]).tolist(), strict=True):
                if cosine >= UPDATE_COSINE and hit.message.position > position:
                    hit.raise_to(UPDATE_SHARE * probability, f"it may update #{position}")
