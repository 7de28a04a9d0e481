"""A project's cards and its stage: the fold of its fragments and of the user's corrections."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import TypeVar

from ctxchat.memory.cards.card import INDEXES, Card, Part
from ctxchat.memory.core.messages import RECORDS, Message, moment
from ctxchat.memory.core.prompt import Use
from ctxchat.memory.language.terms import terms_of
from ctxchat.memory.store import edits
from ctxchat.memory.store.projects import ChatBranch
from ctxchat.memory.store.timeline import START

STEP, WEAKEST, STRONGEST = 0.25, 0.25, 2.0
"""How one piece of feedback changes the strength of an index, and within what."""
MOST_TOUCHED = 3
"""Of the cards about an entity, the latest so many are what a mention of it refers to."""

Ids = tuple[int, ...]
Key = TypeVar("Key")


@dataclass
class Ledger:
    cards: dict[int, Card] = field(default_factory=dict)
    stage: str = ""
    stage_from: str = ""
    """The chat that set it."""
    stage_since: datetime = START[0]
    suggested_stage: str = ""
    heard: int = 0
    sensitive: tuple[Message, ...] = ()
    """The messages with a secret, each after the one that may have asked for it."""
    card_of: dict[int, int] = field(default_factory=dict)
    """By a message's id."""
    uses: dict[int, Sequence[Use]] = field(default_factory=dict)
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
        self, branch: ChatBranch, part: Part, uses: Sequence[Use], *, starts_card: bool
    ) -> None:
        message, fragment = part
        self.heard += 1
        if fragment.has_secret:
            self.sensitive += tuple(branch.history[max(message.position - 2, 0) : message.position])
        if fragment.stage:
            if moment(message.created_at) >= self.stage_since:  # A late record undoes nothing.
                self._set_stage(fragment.stage, branch, message.created_at)
        elif fragment.suggested_stage.casefold() not in ("", self.stage.casefold()):
            self.suggested_stage = fragment.suggested_stage
        card = self._file(branch.chat, part, starts_card)
        self._note_uses(message, uses)
        entities = {term for name in fragment.entities for term in terms_of(name)}
        if message.role != "assistant":
            touched = {
                id_ for term in entities for id_ in self.by_entity.get(term, ())[-MOST_TOUCHED:]
            }
            self._touch(touched - {card.id}, message)
        days = {message.day, *(when.day for note in fragment.notes for when in note.times)}
        _enter(self.by_term, fragment.terms, card.id)
        _enter(self.by_entity, entities, card.id)
        _enter(self.by_stage, [card.stage.casefold()], card.id)
        _enter(self.by_day, days, card.id)

    def apply_edit(self, branch: ChatBranch, edit: edits.CardEdit) -> None:
        card = self.cards.get(self.card_of.get(edit.message, 0))
        match edit:
            case edits.SetStage():
                self._set_stage(edit.stage, branch, edit.at)
            case edits.MoveCard() if card:
                self.cards[card.id] = replace(card, tier_by_hand=edit.tier)
            case edits.RewriteCard() if card:
                self.cards[card.id] = replace(card, text_by_hand=edit.text)
                _enter(self.by_term, terms_of(edit.text), card.id)
            case edits.RateCard() if card:
                self._rate([Use(card.id, INDEXES)], 1 if edit.is_good else -1)
            case edits.RateReply() if card:
                # A reply has one rating, so a second takes the place of the first.
                rating, key = 1 if edit.is_good else -1, edit.message
                self._rate(self.uses.get(edit.message, ()), rating - self.ratings.get(key, 0))
                self.ratings[key] = rating

    def _set_stage(self, stage: str, branch: ChatBranch, at: str) -> None:
        self.stage, self.stage_from, self.stage_since = stage, branch.chat, moment(at)
        self.suggested_stage = ""

    def _file(self, chat: str, part: Part, starts_card: bool) -> Card:
        card = self.cards.get(self.card_of.get(part.message.parent or 0, 0))
        if card and not starts_card and card.takes(*part):
            card = replace(card, parts=(*card.parts, part), heard_at=self.heard)
        else:
            card = Card(part.message.id, chat, (part,), self.stage, self.heard)
        self.cards[card.id], self.card_of[part.message.id] = card, card.id
        return card

    def _note_uses(self, reply: Message, uses: Sequence[Use]) -> None:
        if known := [use for use in uses if use.card in self.cards]:
            self.uses[reply.id] = known
        for card in (self.cards[use.card] for use in known):
            self.cards[card.id] = replace(card, accesses=card.accesses + 1)

    def _touch(self, ids: Iterable[int], message: Message) -> None:
        """A record about a card's entities is evidence for it, and not only a mention."""
        is_record = message.role in RECORDS
        for card in (self.cards[id_] for id_ in ids):
            self.cards[card.id] = replace(
                strengthened(card, ["entity"], STEP * is_record),
                accesses=card.accesses + 1,
                confirmations=card.confirmations + is_record,
            )

    def _rate(self, uses: Sequence[Use], by: int) -> None:
        for use in uses:
            card = strengthened(self.cards[use.card], use.indexes, STEP * by)
            self.cards[card.id] = replace(card, ratings=card.ratings + by)


def strengthened(card: Card, indexes: Sequence[str], by: float) -> Card:
    strengths = {
        index: min(max(strength + by * (index in indexes), WEAKEST), STRONGEST)
        for index, strength in card.strengths.items()
    }
    return replace(card, strengths=strengths)


def _enter(index: dict[Key, Ids], keys: Iterable[Key], card: int) -> None:
    for key in keys:
        if card not in (ids := index.get(key, ()))[-2:]:
            index[key] = (*ids, card)
