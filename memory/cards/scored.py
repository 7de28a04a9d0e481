"""A project's cards as one chat sees them today: scored, checked, compressed and masked."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property, lru_cache

from ctxchat.memory.cards.card import Card, NoteId
from ctxchat.memory.cards.compress import Draft, Entry, compress, source_of
from ctxchat.memory.cards.ledger import STEP, Ledger, strengthened
from ctxchat.memory.cards.score import Score, score
from ctxchat.memory.core.messages import RECORDS
from ctxchat.memory.core.protocols import Tokenizer
from ctxchat.memory.core.settings import Settings
from ctxchat.memory.facts.actions import Action
from ctxchat.memory.facts.fact import Fact
from ctxchat.memory.facts.marks import Marks
from ctxchat.memory.facts.state import Facts
from ctxchat.memory.language.quality import Quality, measure
from ctxchat.memory.language.secrets.find import chat_secrets
from ctxchat.memory.store.projects import ChatBranch

_secrets = lru_cache(maxsize=4)(chat_secrets)


class ScoredCards:
    def __init__(
        self,
        fold_ledger: Callable[[], Ledger],
        branches: Sequence[ChatBranch],
        facts: Facts,
        settings: Settings,
        today: date,
    ) -> None:
        """The first branch is the chat's own. The ledger is folded only if it is needed."""
        self._fold_ledger = fold_ledger
        self.branches = {branch.chat: branch for branch in branches}
        self.chat = branches[0].chat
        self.settings = settings
        self.today = today
        self.facts = facts

    @cached_property
    def ledger(self) -> Ledger:
        """The ledger, adjusted for actions that have ended.

        An ended action weakens its card's action index. If a record ended it, that also confirms
        the card.
        """
        ledger = self._fold_ledger()
        cards = dict(ledger.cards)
        for action in self.facts.actions.values():
            card = cards.get(ledger.card_of.get(action.id[0], 0))
            if card and action.status != "open":
                if action.ended_by and action.ended_by.role in RECORDS:
                    card = replace(card, confirmations=card.confirmations + 1)
                cards[card.id] = strengthened(card, ["action"], -STEP)
        return replace(ledger, cards=cards)

    @cached_property
    def open_actions(self) -> list[Action]:
        """The open actions, the firm ones first and then by due date."""
        actions = (action for action in self.facts.actions.values() if action.status == "open")
        return sorted(actions, key=lambda action: (not action.is_firm, action.due or date.max))

    def mask(self, text: str) -> str:
        """Mask the project's secrets, since one that a message named can recur in another."""
        return _secrets(self.ledger.sensitive).mask(text)

    def score(self, card: Card) -> Score:
        """Score the card. Another chat's card is at most a task card, never a working one."""
        scored = score(card, self.ledger, self.facts, self.settings, self.today)
        is_demoted = card.chat != self.chat and scored.tier == "working"
        return scored._replace(tier="task") if is_demoted else scored

    def draft(self, card: Card) -> Draft:
        scope = next((part.fragment.topic for part in card.parts if part.fragment.topic), "")
        if not scope and len(self.branches) > 1:
            scope = "project"
        empty = Draft(card, self.score(card).tier, self.today, scope)
        if card.text_by_hand is not None:
            return empty
        return compress(empty, list(self.entries(card)), self.settings)

    def quality(self, draft: Draft, tokenizer: Tokenizer) -> Quality:
        texts = [part.message.text for part in draft.card.parts]
        source = source_of(list(self.entries(draft.card)), texts, sum(map(tokenizer.count, texts)))
        return measure(draft.plain_text, tokenizer.count(draft.text), source)

    def entries(self, card: Card) -> Iterator[Entry]:
        """Yield the card's notes, without ended actions and whatever else no longer holds."""
        for id_, (message, fragment), note in card.notes():
            fact = self.facts.at(id_)
            if self.is_past(id_):
                continue
            marks = self._forgetting.get(card.chat)
            if marks and not fact and marks.without_forgotten([message], note.text) != note.text:
                continue
            entry = Entry(note, message.id, message.day, fragment.speaker)
            action = self.facts.actions.get(fact.chain) if fact else None
            if action and action.source == message:
                yield entry._replace(action=action)
            # A task that was said again stands only once, on the card of its action.
            elif not fact or not (fact.statement.is_task or fact.statement.kind == "forget"):
                yield entry

    def is_past(self, note: NoteId) -> bool:
        """Return whether what the note says was replaced, withdrawn or done, or has expired."""
        fact = self.facts.at(note)
        return fact is not None and self.facts.is_past(fact, self.today)

    def wording(self, fact: Fact) -> str:
        """Return the fact's text, or the text of its card if that was written by hand."""
        card = self.ledger.cards.get(self.ledger.card_of.get(fact.id[0], 0))
        return card.text_by_hand if card and card.text_by_hand else fact.text

    @cached_property
    def _forgetting(self) -> dict[str, Marks]:
        """By chat, the marks that cut forgotten words. It is empty if nothing was forgotten."""
        if not any(ending.how == "forgotten" for ending in self.facts.endings.values()):
            return {}
        return {chat: Marks(self.facts, branch) for chat, branch in self.branches.items()}
