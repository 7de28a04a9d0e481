"""A project's cards as one chat sees them today: scored, checked, compressed and masked."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property, lru_cache

from ctxchat.memory.facts.actions import Action
from ctxchat.memory.facts.fact import Fact
from ctxchat.memory.facts.fold import Facts
from ctxchat.memory.facts.marks import Marks
from ctxchat.memory.language.secrets import chat_secrets
from ctxchat.memory.messages import RECORDS, Message
from ctxchat.memory.protocols import Tokenizer
from ctxchat.memory.quality import Quality, measure
from ctxchat.memory.settings import Settings
from ctxchat.memory.store.projects import Strand
from ctxchat.memory.tiers.card import Card, NoteId
from ctxchat.memory.tiers.compress import Draft, Entry, compress, source_of
from ctxchat.memory.tiers.ledger import STEP, Ledger, strengthened
from ctxchat.memory.tiers.score import Score, score

_secrets = lru_cache(maxsize=4)(chat_secrets)


class Deck:
    def __init__(
        self,
        ledger: Ledger,
        strands: Sequence[Strand],
        facts: Facts,
        settings: Settings,
        today: date,
    ) -> None:
        """The first strand is the chat's own."""
        self._ledger = ledger
        self.strands = {strand.chat: strand for strand in strands}
        self.chat = strands[0].chat
        self.settings = settings
        self.today = today
        self.facts = facts

    @cached_property
    def ledger(self) -> Ledger:
        """An action that has ended weakens its card's action index, and a record confirms it."""
        cards = dict(self._ledger.cards)
        for action in self.facts.actions.values():
            card = cards.get(self._ledger.card_of.get(action.id[0], 0))
            if card and action.status != "open":
                is_record = action.ended_by is not None and action.ended_by.role in RECORDS
                card = replace(card, confirmations=card.confirmations + is_record)
                cards[card.id] = strengthened(card, ["action"], -STEP)
        return replace(self._ledger, cards=cards)

    @cached_property
    def open_actions(self) -> list[Action]:
        """The firm ones first, and of those the soonest due."""
        found = (action for action in self.facts.actions.values() if action.status == "open")
        return sorted(found, key=lambda a: (not a.is_firm, a.due or date.max))

    def mask(self, text: str) -> str:
        """A secret that was named in one message may stand bare in another."""
        return _secrets(self.ledger.sensitive).mask(text)

    def score(self, card: Card) -> Score:
        """Working memory is a chat's own. Another chat's fresh card comes as a task card."""
        found = score(card, self.ledger, self.facts, self.settings, self.today)
        is_lent = card.chat != self.chat and found.tier == "working"
        return found._replace(tier="task") if is_lent else found

    def draft(self, card: Card) -> Draft:
        scope = next((part.fragment.topic for part in card.parts if part.fragment.topic), "")
        scope = scope or "project" * (len(self.strands) > 1)
        empty = Draft(card, self.score(card).tier, self.today, scope)
        entries = list(self.entries(card))
        return empty if card.text_by_hand is not None else compress(empty, entries, self.settings)

    def quality(self, draft: Draft, tokenizer: Tokenizer) -> Quality:
        texts = [part.message.text for part in draft.card.parts]
        source = source_of(list(self.entries(draft.card)), texts, sum(map(tokenizer.count, texts)))
        return measure(draft.said, tokenizer.count(draft.text), source)

    def quality_of(
        self, summary: str, tokens: int, messages: Sequence[Message], before: int
    ) -> Quality:
        """The same figures for a summary of these messages, which have `before` tokens."""
        ids, ledger = {message.id for message in messages}, self.ledger
        cards = dict.fromkeys(ledger.card_of[m.id] for m in messages if m.id in ledger.card_of)
        entries = [entry for id_ in cards for entry in self.entries(ledger.cards[id_], ids)]
        return measure(summary, tokens, source_of(entries, [m.text for m in messages], before))

    def entries(self, card: Card, among: set[int] | None = None) -> Iterator[Entry]:
        """The consistency check: its notes, less ended actions and whatever no longer holds."""
        for id_, (message, fragment), note in card.notes():
            fact = self.facts.at(id_)
            if (among is not None and message.id not in among) or self.is_past(id_):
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
        """Whether what the note says was replaced, withdrawn or done, or has run out."""
        if not (fact := self.facts.at(note)):
            return False
        action = self.facts.actions.get(fact.chain)
        return self.facts.is_over(fact, self.today) or bool(action and action.status != "open")

    def wording(self, fact: Fact) -> str:
        """Its card's, if that was written by hand."""
        card = self.ledger.cards.get(self.ledger.card_of.get(fact.id[0], 0))
        return card.text_by_hand if card and card.text_by_hand else fact.text

    @cached_property
    def _forgetting(self) -> dict[str, Marks]:
        """By chat, what cuts forgotten words. It is empty while nothing has been forgotten."""
        if not any(ending.how == "forgotten" for ending in self.facts.endings.values()):
            return {}
        return {
            chat: Marks(self.facts, chat, len(history))
            for chat, history, _ in self.strands.values()
        }
