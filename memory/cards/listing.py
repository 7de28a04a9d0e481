"""Lists a project's cards with their scores and quality, for people to look through."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from ctxchat.memory.cards.card import Card
from ctxchat.memory.cards.score import Score
from ctxchat.memory.cards.scored import ScoredCards
from ctxchat.memory.core.progress import Progress
from ctxchat.memory.core.protocols import Tokenizer
from ctxchat.memory.language.quality import Quality
from ctxchat.memory.store.edits import TIERS


class ListedCard(NamedTuple):
    card: Card
    score: Score
    text: str
    """The card as a prompt would have it. It is empty if nothing on the card still holds."""
    body: str
    """The text without its source and date, to start an edit from."""
    fields: dict[str, str]
    quality: Quality
    repaired: int
    replaced: list[tuple[str, str]]
    """The text of each note that was replaced, with the text that took its place."""


def list_cards(
    scored_cards: ScoredCards, tokenizer: Tokenizer, progress: Progress, most: int | None = None
) -> list[ListedCard]:
    """Return the cards by tier, the highest score first. `most` keeps only that many newest."""
    newest = list(islice(_listed(scored_cards, tokenizer, progress), most))
    return sorted(newest, key=lambda listed: (TIERS.index(listed.score.tier), -listed.score.total))


def _listed(
    scored_cards: ScoredCards, tokenizer: Tokenizer, progress: Progress
) -> Iterator[ListedCard]:
    newest_first = list(reversed(scored_cards.ledger.cards.values()))
    for card in progress.each("Measuring cards", newest_first):
        draft = scored_cards.draft(card)
        replaced = [
            (scored_cards.mask(note.text), scored_cards.mask(successor.text))
            for id_, _, note in card.notes()
            if id_ in scored_cards.facts.endings
            and (fact := scored_cards.facts.at(id_))
            and (successor := scored_cards.facts.successor(fact))
        ]
        if draft.text or (replaced and card.text_by_hand is None):
            yield ListedCard(
                card,
                scored_cards.score(card),
                scored_cards.mask(draft.text),
                scored_cards.mask(draft.body),
                {name: scored_cards.mask(text) for name, text in draft.fields.items()},
                scored_cards.quality(draft, tokenizer),
                len(draft.restored),
                replaced,
            )
