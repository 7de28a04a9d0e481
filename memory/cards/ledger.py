"""A project's cards and its stage: the fold of its fragments and of the user's corrections."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import TypeVar

from ctxchat.memory.cards.card import INDEXES, Card, Part
from ctxchat.memory.core.messages import RECORDS, Message, parse_time
from ctxchat.memory.core.prompt import CardUse
from ctxchat.memory.language.terms import terms_of
from ctxchat.memory.store import edits
from ctxchat.memory.store.projects import ChatBranch
from ctxchat.memory.store.timeline import START

STEP, WEAKEST, STRONGEST = 0.25, 0.25, 2.0
"""One piece of feedback changes an index's strength by `STEP`, within the other two bounds."""
MAX_MENTIONED = 3
"""A mention of an entity counts for this many of the latest cards about it."""

Ids = tuple[int, ...]
Key = TypeVar("Key")


@dataclass
class Ledger:
    cards: dict[int, Card] = field(default_factory=dict)
    stage: str = ""
    stage_from: str = ""
    """The chat that set the stage."""
    stage_since: datetime = START[0]
    suggested_stage: str = ""
    message_count: int = 0
    sensitive: tuple[Message, ...] = ()
    """The messages with a secret, each after the one that may have asked for it."""
    card_of: dict[int, int] = field(default_factory=dict)
    """By a message's id, the id of its card."""
    uses: dict[int, Sequence[CardUse]] = field(default_factory=dict)
    """By a reply's id, the cards that its prompt held."""
    ratings: dict[int, int] = field(default_factory=dict)
    """By a reply's id: 1 for good, or -1."""

    # With the open actions and the messages' vectors, these are the indexes.
    by_term: dict[str, Ids] = field(default_factory=dict)
    by_entity: dict[str, Ids] = field(default_factory=dict)
    by_stage: dict[str, Ids] = field(default_factory=dict)
    by_day: dict[date, Ids] = field(default_factory=dict)

    def has_notes(self, message: Message) -> bool:
        card = self.cards.get(self.card_of.get(message.id, 0))
        return any(id_[0] == message.id for id_, _, _ in card.notes()) if card else False

    def apply_message(
        self, branch: ChatBranch, part: Part, uses: Sequence[CardUse], *, starts_card: bool
    ) -> None:
        message, fragment = part
        self.message_count += 1
        if fragment.has_secret:
            self.sensitive += tuple(branch.history[max(message.position - 2, 0) : message.position])
        if fragment.stage:
            if parse_time(message.created_at) >= self.stage_since:  # A late record undoes nothing.
                self._set_stage(fragment.stage, branch, message.created_at)
        elif fragment.suggested_stage.casefold() not in ("", self.stage.casefold()):
            self.suggested_stage = fragment.suggested_stage
        card = self._add_to_card(branch.chat, part, starts_card)
        self._record_uses(message, uses)
        entities = {term for name in fragment.entities for term in terms_of(name)}
        if message.role != "assistant":
            mentioned = {
                id_ for term in entities for id_ in self.by_entity.get(term, ())[-MAX_MENTIONED:]
            }
            self._record_mention(mentioned - {card.id}, message)
        days = {message.day, *(when.day for note in fragment.notes for when in note.times)}
        _add_to_index(self.by_term, fragment.terms, card.id)
        _add_to_index(self.by_entity, entities, card.id)
        _add_to_index(self.by_stage, [card.stage.casefold()], card.id)
        _add_to_index(self.by_day, days, card.id)

    def apply_edit(self, branch: ChatBranch, edit: edits.CardEdit) -> None:
        card = self.cards.get(self.card_of.get(edit.message, 0))
        match edit:
            case edits.SetStage():
                self._set_stage(edit.stage, branch, edit.at)
            case edits.MoveCard() if card:
                self.cards[card.id] = replace(card, tier_by_hand=edit.tier)
            case edits.RewriteCard() if card:
                self.cards[card.id] = replace(card, text_by_hand=edit.text)
                _add_to_index(self.by_term, terms_of(edit.text), card.id)
            case edits.RateCard() if card:
                self._rate([CardUse(card.id, INDEXES)], 1 if edit.is_good else -1)
            case edits.RateReply() if card:
                # A reply has one rating, so a second takes the place of the first.
                rating = 1 if edit.is_good else -1
                change = rating - self.ratings.get(edit.message, 0)
                self._rate(self.uses.get(edit.message, ()), change)
                self.ratings[edit.message] = rating

    def _set_stage(self, stage: str, branch: ChatBranch, timestamp: str) -> None:
        self.stage, self.stage_from, self.stage_since = stage, branch.chat, parse_time(timestamp)
        self.suggested_stage = ""

    def _add_to_card(self, chat: str, part: Part, starts_card: bool) -> Card:
        card = self.cards.get(self.card_of.get(part.message.parent or 0, 0))
        if card and not starts_card and card.can_take(*part):
            card = replace(card, parts=(*card.parts, part), last_message_number=self.message_count)
        else:
            card = Card(part.message.id, chat, (part,), self.stage, self.message_count)
        self.cards[card.id], self.card_of[part.message.id] = card, card.id
        return card

    def _record_uses(self, reply: Message, uses: Sequence[CardUse]) -> None:
        if known := [use for use in uses if use.card in self.cards]:
            self.uses[reply.id] = known
        for card in (self.cards[use.card] for use in known):
            self.cards[card.id] = replace(card, accesses=card.accesses + 1)

    def _record_mention(self, ids: Iterable[int], message: Message) -> None:
        """Count the message as an access to the cards, and a record as evidence for them too."""
        for id_ in ids:
            card = self.cards[id_]
            if message.role in RECORDS:
                card = strengthened(card, ["entity"], STEP)
                card = replace(card, confirmations=card.confirmations + 1)
            self.cards[id_] = replace(card, accesses=card.accesses + 1)

    def _rate(self, uses: Sequence[CardUse], change: int) -> None:
        for use in uses:
            card = strengthened(self.cards[use.card], use.indexes, STEP * change)
            self.cards[card.id] = replace(card, ratings=card.ratings + change)


def strengthened(card: Card, indexes: Sequence[str], change: float) -> Card:
    strengths = dict(card.strengths)
    for index, strength in card.strengths.items():
        if index in indexes:
            strengths[index] = min(max(strength + change, WEAKEST), STRONGEST)
    return replace(card, strengths=strengths)


def _add_to_index(index: dict[Key, Ids], keys: Iterable[Key], card: int) -> None:
    for key in keys:
        if card not in (ids := index.get(key, ()))[-2:]:
            index[key] = (*ids, card)
