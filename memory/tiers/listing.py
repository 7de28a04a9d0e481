"""A deck's cards with all their figures, for people to look through."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from ctxchat.memory.progress import Progress
from ctxchat.memory.protocols import Tokenizer
from ctxchat.memory.quality import Quality
from ctxchat.memory.tiers.card import Card
from ctxchat.memory.tiers.deck import Deck
from ctxchat.memory.tiers.edits import TIERS
from ctxchat.memory.tiers.score import Score


class Listed(NamedTuple):
    card: Card
    score: Score
    text: str
    """As a prompt would have it. It is empty if all that the card said is past."""
    body: str
    """The same without its source and date, to start an edit from."""
    fields: dict[str, str]
    quality: Quality
    repaired: int
    replaced: list[tuple[str, str]]
    """Each of its notes that is no longer sent, with what took its place."""


def listing(
    deck: Deck, tokenizer: Tokenizer, progress: Progress, most: int | None = None
) -> list[Listed]:
    """By tier, the highest score first. With `most`, only so many of the newest."""
    found = list(islice(_listed(deck, tokenizer, progress), most))
    return sorted(found, key=lambda one: (TIERS.index(one.score.tier), -one.score.total))


def _listed(deck: Deck, tokenizer: Tokenizer, progress: Progress) -> Iterator[Listed]:
    cards = deck.ledger.cards.values()
    for done, card in enumerate(reversed(cards)):
        progress.report("Measuring cards", done, len(cards))
        draft = deck.draft(card)
        replaced = [
            (deck.mask(note.text), deck.mask(now.text))
            for id_, _, note in card.notes()
            if id_ in deck.facts.endings
            and (fact := deck.facts.at(id_))
            and (now := deck.facts.successor(fact))
        ]
        if draft.text or (replaced and card.text_by_hand is None):
            yield Listed(
                card,
                deck.score(card),
                deck.mask(draft.text),
                deck.mask(draft.body),
                {name: deck.mask(text) for name, text in draft.fields.items()},
                deck.quality(draft, tokenizer),
                len(draft.restored),
                replaced,
            )
