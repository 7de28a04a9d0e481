"""The score that puts a card in its tier."""

from datetime import date
from typing import NamedTuple

from ctxchat.memory.cards.card import Card
from ctxchat.memory.cards.ledger import Ledger
from ctxchat.memory.core.settings import Settings
from ctxchat.memory.facts.state import Facts
from ctxchat.memory.store.edits import Tier

HALF_LIFE_DAYS, HALF_LIFE_MESSAGES = 7, 60
STABLE_AFTER_DAYS = 14
HALF_FREQUENT = 3
"""A card with this many accesses scores 0.5 for frequency."""
EVIDENCE_BY_ROLE = {"tool": 0.9, "writeback": 0.9, "state": 0.9, "user": 0.7}
"""How far a message of each role counts as evidence. Any other role gets `HEARSAY`."""
HEARSAY, CONFIRMATION = 0.4, 0.15


class Factor(NamedTuple):
    name: str
    value: float
    weight: float


class Score(NamedTuple):
    factors: list[Factor]
    total: float
    tier: Tier


def recency(card: Card, ledger: Ledger, today: date) -> float:
    """Return a score that decays with days and with later messages, as one day can hold many."""
    days, messages = (
        max((today - card.day).days, 0),
        ledger.message_count - card.last_message_number,
    )
    return float(0.5 ** (days / HALF_LIFE_DAYS + messages / HALF_LIFE_MESSAGES))


def score(card: Card, ledger: Ledger, facts: Facts, settings: Settings, today: date) -> Score:
    factors = [
        Factor("recency", recency(card, ledger, today), settings.tier_recency),
        Factor("dependency", _dependency(card, ledger, facts), settings.tier_dependency),
        Factor("stability", _stability(card, facts, today), settings.tier_stability),
        Factor("frequency", 1 - 0.5 ** (card.accesses / HALF_FREQUENT), settings.tier_frequency),
        Factor("evidence", _evidence(card), settings.tier_evidence),
        Factor("sensitivity", any(f.has_secret for _, f in card.parts), -settings.tier_sensitivity),
        Factor("feedback", card.ratings / (abs(card.ratings) + 1), settings.tier_feedback),
    ]
    total = sum(factor.value * factor.weight for factor in factors)
    tier: Tier = "task" if total >= settings.task_cutoff else "archive"
    if total >= settings.working_cutoff:
        tier = "working"
    return Score(factors, total, card.tier_by_hand or tier)


def _dependency(card: Card, ledger: Ledger, facts: Facts) -> float:
    """Return how much the work that is still to be done depends on the card."""
    scores = [0.4 if ledger.stage and card.stage == ledger.stage else 0.0]
    for id_, _, note in card.notes():
        if (fact := facts.at(id_)) and (action := facts.actions.get(fact.chain)):
            if action.status == "open":
                scores.append(1 if action.is_firm else 0.4)
        elif note.kind in ("goal", "constraint", "risk") and id_ not in facts.endings:
            scores.append(0.6)
    return max(scores)


def _stability(card: Card, facts: Facts, today: date) -> float:
    """Return the share of the card's notes that still hold, discounted while the card is new."""
    ids = [id_ for id_, _, note in card.notes() if note.kind != "aside"]
    standing = sum(id_ not in facts.endings for id_ in ids) / max(len(ids), 1)
    age = min(max((today - card.day).days, 0) / STABLE_AFTER_DAYS, 1)
    return standing * (1 + age) / 2


def _evidence(card: Card) -> float:
    scores = (
        EVIDENCE_BY_ROLE.get(part.message.role, HEARSAY) * note.confidence
        for _, part, note in card.notes()
    )
    return min(max(scores, default=0) + CONFIRMATION * card.confirmations, 1)
