"""The user's edits of cards and actions, and the names by which the user refers to them."""

from collections import Counter
from datetime import date
from functools import cached_property
from uuid import uuid4

from ctxchat.memory.cards.card import Card
from ctxchat.memory.cards.scored import ScoredCards
from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.messages import Message
from ctxchat.memory.facts.actions import Action
from ctxchat.memory.language.dates import day_named, split_deadline
from ctxchat.memory.store import edits
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.edit_log import CardEdits
from ctxchat.memory.store.prompts import Prompts

LONGEST_STAGE, LONGEST_TEXT = 60, 2000
_EDIT_NAMES = {
    edits.SetStage: "the change of stage",
    edits.MoveCard: "the move of a card",
    edits.RewriteCard: "the change to a card",
    edits.ChangeAction: "the change to an action",
    edits.RateCard: "the feedback on a card",
    edits.RateReply: "the feedback on a reply",
}


class Corrections:
    def __init__(self, db: Database, scored_cards: ScoredCards) -> None:
        self._edits = CardEdits(db)
        self._scored_cards = scored_cards

    def name_of(self, card: Card) -> str:
        """Return the position of the card's first message, after its chat's id if that differs."""
        return self._qualified(card.chat, str(card.messages[0][0]))

    @cached_property
    def action_names(self) -> dict[Action, str]:
        """Each action's name: 12.1 is the first of message 12, and 0.1 the first added by hand."""
        names, counts = {}, Counter[str]()
        for action in self._scored_cards.facts.actions.values():
            place = self._qualified(
                action.chat, str(action.source.position if action.source else 0)
            )
            counts[place] += 1
            names[action] = f"{place}.{counts[place]}"
        return names

    def card(self, name: str) -> Card:
        for card in self._scored_cards.ledger.cards.values():
            if self.name_of(card) == name.strip().lstrip("#").lower():
                return card
        raise CtxchatError(f"there is no card {name!r}; `ctxchat tiers list` shows them")

    def action(self, name: str) -> Action:
        for action, action_name in self.action_names.items():
            if action_name == name.strip().lstrip("#").lower():
                return action
        raise CtxchatError(f"there is no action {name!r}; `ctxchat actions list --all` shows them")

    def set_stage(self, stage: str) -> None:
        self._edits.record(
            self._scored_cards.chat, edits.SetStage(_checked_text("a stage", stage, LONGEST_STAGE))
        )

    def move(self, card: Card, tier: edits.Tier | None) -> None:
        self._edits.record(card.chat, edits.MoveCard(tier, message=card.id))

    def rewrite(self, card: Card, text: str) -> None:
        if not text.strip():
            raise CtxchatError("a card cannot be empty; write a few words, or remove it")
        text = _checked_text("a card", text, LONGEST_TEXT)
        self._edits.record(card.chat, edits.RewriteCard(text, message=card.id))

    def remove(self, card: Card) -> None:
        self._edits.record(
            card.chat, edits.RewriteCard("", card.parts[-1].message.id, message=card.id)
        )

    def rate(self, card: Card, *, is_good: bool) -> None:
        self._edits.record(card.chat, edits.RateCard(is_good, message=card.id))

    def add_action(self, text: str, due: str = "") -> None:
        """Add an open action. Without `due`, a day in the text becomes the due date."""
        text, when = split_deadline(_action_text(text), self._scored_cards.today)
        day = self._day(due) or (when.day if when else None)
        self._edits.record(
            self._scored_cards.chat, edits.ChangeAction(uuid4().hex, text, day, "open")
        )

    def edit_action(self, action: Action, text: str | None, due: str | None) -> None:
        """Change the text or the due date. None leaves one as it is; an empty `due` clears it."""
        if due is not None:
            action = action.moved_to(self._day(due))
        self._change(action, action.text if text is None else _action_text(text), action.status)

    def set_status(self, action: Action, status: edits.Status) -> None:
        self._change(action, action.text, status)

    def undo(self) -> str:
        """Take back the latest edit in the chat or its project, and say what it was."""
        if not (undone := self._edits.undo_latest(self._scored_cards.chat)):
            raise CtxchatError("there is nothing to undo: no card or action was changed by hand")
        edit, place = undone
        return _EDIT_NAMES[type(edit)] + place

    def _change(self, action: Action, text: str, status: edits.Status) -> None:
        edit = edits.ChangeAction(action.origin, text, action.due, status, message=action.id[0])
        self._edits.record(action.chat, edit)

    def _day(self, text: str) -> date | None:
        if not text.strip():
            return None
        if not (day := day_named(text, self._scored_cards.today)):
            raise CtxchatError(f"{text!r} is not a day; write one such as 2027-03-31 or Friday")
        return day

    def _qualified(self, chat: str, name: str) -> str:
        return name if chat == self._scored_cards.chat else f"{chat}:{name}"


def rate_reply(db: Database, chat: str, reply: Message, *, is_good: bool) -> str:
    """Record the rating, and return a sentence that tells the user its effect."""
    if reply.role != "assistant":
        raise CtxchatError(f"#{reply.position} is not a reply; choose one that is")
    CardEdits(db).record(chat, edits.RateReply(is_good, message=reply.id))
    marked = f"Marked #{reply.position} as {'good' if is_good else 'bad'}."
    cards = len(Prompts(db).uses(reply.id))
    if not cards:
        return f"{marked} Its prompt held no card, so none moves."
    which = "card in its prompt is" if cards == 1 else f"{cards} cards in its prompt are"
    return f"{marked} The {which} now {'stronger' if is_good else 'weaker'}."


def _action_text(text: str) -> str:
    if not text.strip():
        raise CtxchatError("an action cannot be empty; say what has to be done")
    return _checked_text("an action", text, LONGEST_TEXT)


def _checked_text(what: str, text: str, most: int) -> str:
    if len(text) > most:
        raise CtxchatError(f"{what} can have {most:,} characters; shorten it")
    return " ".join(text.split())
