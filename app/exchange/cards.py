"""Fragments, cards and actions as JSON."""

from typing import Any

import msgspec

from ctxchat.memory.cards.card import Part
from ctxchat.memory.cards.listing import ListedCard
from ctxchat.memory.cards.scored import ScoredCards
from ctxchat.memory.core.prompt import positions
from ctxchat.memory.facts.actions import Action


def fragment_json(part: Part, scored_cards: ScoredCards) -> dict[str, Any]:
    notes = part.fragment.notes
    return {
        "entities": [scored_cards.mask(name) for name in part.fragment.entities],
        "notes": [
            {"kind": note.kind, "text": scored_cards.mask(note.text), "confidence": note.confidence}
            for note in notes
        ],
        "times": [{"text": t.words, "day": str(t.day)} for note in notes for t in note.times],
    }


def card_json(name: str, listed: ListedCard) -> dict[str, Any]:
    card, score = listed.card, listed.score
    return {
        "card": name,
        "chat": card.chat,
        "messages": positions(card.messages),
        "tier": score.tier,
        "text": listed.text,
        "fields": listed.fields,
        "stage": card.stage or None,
        "score": score.total,
        "factors": {
            name: {"value": float(value), "weight": weight} for name, value, weight in score.factors
        },
        "strengths": card.strengths,
        "quality": msgspec.to_builtins(listed.quality),
        "repaired": listed.repaired,
        "replaced": [{"was": was, "now": now} for was, now in listed.replaced],
    }


def action_json(name: str, action: Action, scored_cards: ScoredCards) -> dict[str, Any]:
    return {
        "action": name,
        "text": scored_cards.mask(action.text),
        "due": action.due and str(action.due),
        "status": action.status,
        "confidence": action.confidence,
        "chat": action.chat,
        "message": action.source and action.source.position,
    }
