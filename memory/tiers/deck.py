"""A project's cards as one chat sees them today: scored, checked, compressed and masked."""

from collections.abc import Iterator, Sequence
from datetime import date
from functools import cached_property, lru_cache

from msgspec.structs import replace

from ctxchat.memory.language.secrets import chat_secrets
from ctxchat.memory.messages import Message
from ctxchat.memory.pins.dictionary import Dictionary
from ctxchat.memory.pins.outdated import Outdated
from ctxchat.memory.pins.pin import Pin
from ctxchat.memory.protocols import Tokenizer
from ctxchat.memory.quality import Quality, measure
from ctxchat.memory.settings import Settings
from ctxchat.memory.store.projects import Strand
from ctxchat.memory.text import shorten
from ctxchat.memory.tiers.actions import Action
from ctxchat.memory.tiers.card import Card, NoteId
from ctxchat.memory.tiers.compress import Draft, Entry, compress, source_of
from ctxchat.memory.tiers.fragment import Note
from ctxchat.memory.tiers.ledger import Ledger
from ctxchat.memory.tiers.loose import Embed, likeliest
from ctxchat.memory.tiers.parsing.actions import OBLIGED
from ctxchat.memory.tiers.parsing.values import terms_of
from ctxchat.memory.tiers.score import Score, score
from ctxchat.memory.tiers.states import Stated

MOST_SEARCHED = 200

_secrets = lru_cache(maxsize=4)(chat_secrets)


class Deck:
    def __init__(
        self,
        ledger: Ledger,
        strands: Sequence[Strand],
        dictionary: Dictionary,
        settings: Settings,
        today: date,
    ) -> None:
        """The first strand is the chat's own."""
        self.ledger = ledger
        self.strands = {strand.chat: strand for strand in strands}
        self.chat = strands[0].chat
        self.settings = settings
        self.today = today
        self._dictionary = dictionary

    @cached_property
    def open_actions(self) -> list[Action]:
        """The firm ones first, and of those the soonest due."""
        found = filter(self.is_open, self.ledger.agenda.actions.values())
        return sorted(found, key=lambda a: (not a.is_firm, a.due or date.max))

    def loose_ends(self, embed: Embed | None) -> dict[int, Entry]:
        """Notes that may be actions though no rule took them for one, the likeliest first.

        Each is under its place in time.
        """
        cards = list(self.ledger.cards.values())[-MOST_SEARCHED:]
        found = (e for card in cards if card.text_by_hand is None for e in self.entries(card))
        entries = [entry for entry in found if not entry.action and entry.note.kind != "detail"]
        return {at: entries[at] for at in likeliest([entry.note for entry in entries], embed)}

    def mask(self, text: str) -> str:
        """A secret that was named in one message may stand bare in another."""
        return _secrets(self.ledger.sensitive).mask(text)

    def score(self, card: Card) -> Score:
        """Working memory is a chat's own. Another chat's fresh card comes as a task card."""
        found = score(card, self.ledger, self.settings, self.today)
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
        """The consistency check: its notes, less ended actions and the older of two states."""
        for id_, (message, fragment), note in card.notes():
            if among is not None and message.id not in among:
                continue
            entry = Entry(note, message.id, message.day, fragment.speaker)
            if note.task:
                action = self.ledger.agenda.actions.get(id_)
                if action and self.is_open(action):
                    yield entry._replace(action=action)
            elif not (gone := self._outdated_values(id_, message, note)):
                yield entry
            elif values := tuple(v for v in note.values if not any(v in g or g in v for g in gone)):
                is_whole = note.text in gone or (
                    all(
                        s.slot in ("text", "status", "stage")
                        for s in note.states
                        if s.value in gone
                    )
                    and note.kind != "detail"
                )
                if not is_whole:  # Its other figures still hold.
                    yield entry._replace(note=replace(note, kind="detail", values=values))

    def changes(self, messages: Sequence[Message], text: str) -> list[str]:
        """Notes for a text of these messages that is sent as it was: what of it is past."""
        found, states = [], self.ledger.states
        for message in messages:
            by_pins = list(self._outdated.notes(message, text))
            found += by_pins
            for id_, note in self.notes_in(message.id):
                action = self.ledger.agenda.of_note(id_)
                if action and action.is_firm and action.status in ("done", "cancelled"):
                    found += [f"{action.status}: {shorten(note.text, 60)}"] * (
                        note.text[:20] in text
                    )
                for gone in states.replaced.get(id_, ()):
                    now = states.latest(gone)
                    is_new = not any(now.state.value in other for other in found)
                    if gone.is_certain and gone.value in text and is_new:
                        # Another chat's words would need a loan, and come with its cards.
                        is_own = now.chat == self.chat
                        found.append(
                            f"now {shorten(self.wording(now), 120)}" if is_own else "changed since"
                        )
        return [f"[outdated, {note}]" for note in dict.fromkeys(found)]

    def is_outdated(self, pin: Pin) -> bool:
        """Whether a later state, which pins know nothing of, has taken the place of its value."""
        return any(self.successors(pin))

    def successors(self, pin: Pin) -> Iterator[Stated]:
        states = self.ledger.states
        for id_, _ in self._notes_of(pin):
            for gone in states.replaced.get(id_, ()):
                if gone.is_certain and (gone.value in pin.value or pin.value in gone.value):
                    yield states.latest(gone)

    def action_of(self, pin: Pin) -> Action | None:
        """The action that a pin such as "must call the bank" only repeats."""
        found = (
            id_
            for id_, note in self._notes_of(pin)
            if note.task
            and pin.value[:24] in (pin.quote or "")
            and terms_of(pin.value)[:2]
            and note.task.terms.issuperset(terms_of(pin.value)[:2])
        )
        return next(filter(None, map(self.ledger.agenda.of_note, found)), None)

    def notes_in(self, message_id: int) -> Iterator[tuple[NoteId, Note]]:
        card = self.ledger.cards.get(self.ledger.card_of.get(message_id, 0))
        notes = card.notes() if card else ()
        return ((id_, note) for id_, _, note in notes if id_[0] == message_id)

    def wording(self, stated: Stated) -> str:
        """Its card's, if that was written by hand."""
        card = self.ledger.cards[self.ledger.card_of[stated.message.id]]
        return stated.note.text if card.text_by_hand is None else card.text_by_hand

    def is_open(self, action: Action) -> bool:
        """A wish or an expectation lapses when its date or its figure changes."""
        has_lapsed = action.confidence < OBLIGED and action.id in self.ledger.states.replaced
        return action.status == "open" and not has_lapsed

    def _notes_of(self, pin: Pin) -> Iterator[tuple[NoteId, Note]]:
        return self.notes_in(0 if pin.locked else pin.message_id or 0)

    def _outdated_values(self, id_: NoteId, message: Message, note: Note) -> list[str]:
        by_state = [gone.value for gone in self.ledger.states.replaced.get(id_, ())]
        return by_state + self._outdated.values(message, note.text)

    @cached_property
    def _outdated(self) -> Outdated:
        return Outdated(self._dictionary)
