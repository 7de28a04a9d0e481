"""Finds the cards for a message through five indexes, and ranks them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from datetime import timedelta
from itertools import islice
from typing import NamedTuple

from ctxchat.memory.cards.card import Card, Index
from ctxchat.memory.cards.score import recency
from ctxchat.memory.cards.scored import ScoredCards
from ctxchat.memory.facts.actions import Action
from ctxchat.memory.language.dates import periods
from ctxchat.memory.language.scoring import index_scores
from ctxchat.memory.language.terms import terms_of

MOST_A_KEY, MOST_RANKED = 60, 40
LEAST_COSINE, FULL_COSINE = 0.25, 0.65
NOTABLE = 0.2
"""From this value on, an index counts as having found a card."""
RECENT = 3
NAMING_TERMS = 2
"""A message that has so many of an action's terms names it fully."""
LONGEST_PERIOD = 62


class Hit(NamedTuple):
    card: Card
    score: float
    found: dict[Index, float]
    """What each index says of it, from 0 to 1."""
    relevance: float
    """The part of the score that the message itself accounts for."""

    @property
    def indexes(self) -> tuple[Index, ...]:
        return tuple(index for index, value in self.found.items() if value >= NOTABLE)

    @property
    def why(self) -> str:
        parts = ", ".join(f"{index} {self.found[index]:.2f}" for index in self.indexes)
        return f"recall score {self.score:.2f}: {parts}".rstrip(": ")


def ranked(scored_cards: ScoredCards, query: str, cosines: Mapping[int, float]) -> list[Hit]:
    """The best first, and all that were set by hand. `cosines` are by message id."""
    ledger, settings, terms = scored_cards.ledger, scored_cards.settings, terms_of(query)
    words, entities = (
        index_scores({t: index.get(t, ()) for t in terms}, len(ledger.cards), MOST_A_KEY)
        for index in (ledger.by_term, ledger.by_entity)
    )
    meanings: dict[int, float] = defaultdict(float)
    for message, cosine in cosines.items():
        id_ = ledger.card_of.get(message, 0)
        meanings[id_] = max(meanings[id_], _between(cosine))
    actions: dict[int, float] = defaultdict(float)
    for action, relevance in related_actions(scored_cards, query).items():
        id_ = ledger.card_of.get(action.id[0], 0)
        actions[id_] = max(actions[id_], relevance)
    meanings.pop(0, None)  # Of messages that are on no card.
    for old, new in _sequels(scored_cards, {*words, *meanings}):
        for index in (words, meanings):
            index[new] = max(index[new], index[old])
    dated = _dated(scored_cards, query)
    named = [stage for stage in ledger.by_stage if stage and stage in query.casefold()]
    stages = named or [ledger.stage.casefold()] * bool(ledger.stage)
    staged = {id_ for stage in stages for id_ in ledger.by_stage.get(stage, ())[-MOST_A_KEY:]}
    newest = islice(reversed(ledger.cards), RECENT)
    kept = {
        id_
        for id_, card in ledger.cards.items()
        if card.text_by_hand or card.tier_by_hand == "working"
    }
    weights: dict[Index, float] = {
        "meaning": settings.recall_similarity,
        "entity": settings.recall_entity,
        "stage": settings.recall_stage,
        "action": settings.recall_action,
        "time": settings.recall_time,
    }
    hits = []
    for id_ in {*words, *entities, *meanings, *actions, *dated, *staged, *newest, *kept} - {0}:
        card = ledger.cards[id_]
        found: dict[Index, float] = {
            "meaning": (words[id_] + meanings[id_]) / 2 if cosines else words[id_],
            "entity": entities[id_],
            "stage": id_ in staged,
            "action": actions[id_],
            "time": 1 if id_ in dated else recency(card, ledger, scored_cards.today),
        }
        parts = {i: value * card.strengths[i] * weights[i] for i, value in found.items()}
        unasked = parts["stage"] * (not named) + parts["time"] * (id_ not in dated)
        hits.append(Hit(card, total := sum(parts.values()), found, total - unasked))
    hits.sort(key=lambda hit: (-hit.score, -hit.card.id))
    return [hit for rank, hit in enumerate(hits) if rank < MOST_RANKED or hit.card.id in kept]


def _sequels(scored_cards: ScoredCards, matched: Collection[int]) -> Iterator[tuple[int, int]]:
    """Pairs of cards. What matches an old state is about the new one too, whatever its words."""
    facts, card_of = scored_cards.facts, scored_cards.ledger.card_of
    doubted = ((facts.standing[chain], later) for chain, later in facts.doubts.items())
    for old, new in (*facts.replacements(), *doubted):
        if card_of.get(old.id[0]) in matched and new.id[0] in card_of:
            yield card_of[old.id[0]], card_of[new.id[0]]


def related_actions(scored_cards: ScoredCards, query: str) -> dict[Action, float]:
    """The open actions that the message speaks of, each with how much of it the message names."""
    terms = frozenset(terms_of(query))
    return {
        action: min(len(shared) / min(len(action.terms), NAMING_TERMS), 1) * action.confidence
        for action in scored_cards.open_actions
        if (shared := terms & action.terms)
    }


def _dated(scored_cards: ScoredCards, query: str) -> set[int]:
    """The cards that were written on, or that speak of, a day that the message names."""
    by_day, year = scored_cards.ledger.by_day, scored_cards.today.year
    spans = periods(query, scored_cards.today, range(year - 5, year + 2))
    days = (
        first + timedelta(n)
        for first, last in spans
        for n in range(min((last - first).days + 1, LONGEST_PERIOD))
    )
    return {id_ for day in days for id_ in by_day.get(day, ())}


def _between(cosine: float) -> float:
    return min(max((cosine - LEAST_COSINE) / (FULL_COSINE - LEAST_COSINE), 0), 1)
