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

MAX_PER_KEY, MAX_RANKED = 60, 40
MIN_COSINE, FULL_COSINE = 0.25, 0.65
NOTABLE = 0.2
"""An index that gives a card at least this score counts as having found it."""
RECENT = 3
NAMING_TERMS = 2
"""A message that has this many of an action's terms names the action fully."""
LONGEST_PERIOD = 62


class Hit(NamedTuple):
    card: Card
    score: float
    scores: dict[Index, float]
    """The score that each index gives the card, from 0 to 1."""
    relevance: float
    """The part of the score that the message itself accounts for."""

    @property
    def indexes(self) -> tuple[Index, ...]:
        return tuple(index for index, value in self.scores.items() if value >= NOTABLE)

    @property
    def why(self) -> str:
        parts = ", ".join(f"{index} {self.scores[index]:.2f}" for index in self.indexes)
        return f"recall score {self.score:.2f}: {parts}".rstrip(": ")


def rank_cards(scored_cards: ScoredCards, query: str, cosines: Mapping[int, float]) -> list[Hit]:
    """Return the best cards, best first, and any that were rewritten or made `working` by hand.

    `cosines` has the query's similarity to each message, by the message's id.
    """
    ledger, settings, terms = scored_cards.ledger, scored_cards.settings, terms_of(query)
    words, entities = (
        index_scores({t: index.get(t, ()) for t in terms}, len(ledger.cards), MAX_PER_KEY)
        for index in (ledger.by_term, ledger.by_entity)
    )
    meanings: dict[int, float] = defaultdict(float)
    for message, cosine in cosines.items():
        id_ = ledger.card_of.get(message, 0)
        meanings[id_] = max(meanings[id_], _scaled_cosine(cosine))
    actions: dict[int, float] = defaultdict(float)
    for action, relevance in related_actions(scored_cards, query).items():
        id_ = ledger.card_of.get(action.id[0], 0)
        actions[id_] = max(actions[id_], relevance)
    meanings.pop(0, None)  # The id 0 collected the messages that are on no card.
    for old, new in _successor_cards(scored_cards, {*words, *meanings}):
        for index in (words, meanings):
            index[new] = max(index[new], index[old])
    dated = _cards_on_named_days(scored_cards, query)
    named_stages = [stage for stage in ledger.by_stage if stage and stage in query.casefold()]
    stages = named_stages or ([ledger.stage.casefold()] if ledger.stage else [])
    in_stage = {id_ for stage in stages for id_ in ledger.by_stage.get(stage, ())[-MAX_PER_KEY:]}
    newest = islice(reversed(ledger.cards), RECENT)
    kept_by_hand = {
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
    matched = {*words, *entities, *meanings, *actions, *dated, *in_stage}
    hits = []
    for id_ in matched.union(newest, kept_by_hand) - {0}:
        card = ledger.cards[id_]
        scores: dict[Index, float] = {
            "meaning": (words[id_] + meanings[id_]) / 2 if cosines else words[id_],
            "entity": entities[id_],
            "stage": id_ in in_stage,
            "action": actions[id_],
            "time": 1 if id_ in dated else recency(card, ledger, scored_cards.today),
        }
        parts = {i: value * card.strengths[i] * weights[i] for i, value in scores.items()}
        # The current stage and recency add to the score whatever the query says.
        unasked = (0 if named_stages else parts["stage"]) + (0 if id_ in dated else parts["time"])
        total = sum(parts.values())
        hits.append(Hit(card, total, scores, total - unasked))
    hits.sort(key=lambda hit: (-hit.score, -hit.card.id))
    return [
        hit for rank, hit in enumerate(hits) if rank < MAX_RANKED or hit.card.id in kept_by_hand
    ]


def _successor_cards(
    scored_cards: ScoredCards, matched: Collection[int]
) -> Iterator[tuple[int, int]]:
    """Yield each matched card's id with that of a card that replaces or doubts one of its facts.

    A query that matches an old state is about the new state too, whatever its words.
    """
    facts, card_of = scored_cards.facts, scored_cards.ledger.card_of
    doubted = ((facts.current[chain], later) for chain, later in facts.doubts.items())
    for old, new in (*facts.replacements(), *doubted):
        if card_of.get(old.id[0]) in matched and new.id[0] in card_of:
            yield card_of[old.id[0]], card_of[new.id[0]]


def related_actions(scored_cards: ScoredCards, query: str) -> dict[Action, float]:
    """Return the open actions that share terms with the query, each with a relevance up to 1."""
    terms = frozenset(terms_of(query))
    return {
        action: min(len(shared) / min(len(action.terms), NAMING_TERMS), 1) * action.confidence
        for action in scored_cards.open_actions
        if (shared := terms & action.terms)
    }


def _cards_on_named_days(scored_cards: ScoredCards, query: str) -> set[int]:
    """Return the ids of the cards that were written on, or mention, a day that the query names."""
    by_day, year = scored_cards.ledger.by_day, scored_cards.today.year
    spans = periods(query, scored_cards.today, range(year - 5, year + 2))
    days = (
        first + timedelta(n)
        for first, last in spans
        for n in range(min((last - first).days + 1, LONGEST_PERIOD))
    )
    return {id_ for day in days for id_ in by_day.get(day, ())}


def _scaled_cosine(cosine: float) -> float:
    return min(max((cosine - MIN_COSINE) / (FULL_COSINE - MIN_COSINE), 0), 1)
