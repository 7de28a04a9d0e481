"""Brings a project's fold of facts up to date, going on from its last result where it can."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from ctxchat.memory.facts.by_hand import apply_action_edit, apply_pin_edit
from ctxchat.memory.facts.fold import Facts
from ctxchat.memory.facts.readings import Readers, Readings
from ctxchat.memory.facts.timeline import Place, since
from ctxchat.memory.messages import Message
from ctxchat.memory.pins.edits import Edit, PinEdits
from ctxchat.memory.progress import Progress
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.projects import Strand
from ctxchat.memory.tiers.edits import CardEdits, ChangeAction, RewriteCard


class _Kept(NamedTuple):
    key: object
    """All but the timeline that the fold depends on."""
    places: Mapping[str, Place[Edit | ChangeAction]]
    facts: Facts


class FactFolder:
    def __init__(self, db: Database, readers: Readers) -> None:
        self._db = db
        self.readings = Readings(db, readers)
        self._kept: list[_Kept] = []

    def fold(self, strands: Sequence[Strand], before: Message | None, progress: Progress) -> Facts:
        """With all hand edits, or those made `before` a message. The result is never changed."""
        edits, card_texts = {}, dict[int, str]()
        for strand in strands:
            edits[strand.chat], own = self._edits(strand, before)
            card_texts |= own
        key = (self.readings.version, card_texts)
        for kept in (*self._kept, _Kept(key, {}, Facts())):
            if kept.key == key and (fresh := since(kept.places, strands, edits)) is not None:
                break
        if not fresh:
            return kept.facts
        places, facts = dict(kept.places), kept.facts.copy()
        # An undo and a new reply both go back to the last message, so that fold is kept too.
        at_message = self._kept[-1:]
        last = max((n for n, h in enumerate(fresh) if _is_said(h.what)), default=-1)
        for done, (strand, what, place) in enumerate(fresh):
            progress.report("Reading messages", done, len(fresh))
            places[strand.chat] = place
            if isinstance(what, Message):
                statements = self.readings.statements(what, strand.history, progress)
                relate = partial(self.readings.relations, what, progress=progress)
                facts.apply_message(strand.chat, what, statements, relate, card_texts.get(what.id))
            elif isinstance(what, ChangeAction):
                apply_action_edit(facts, strand.chat, what)
            else:
                apply_pin_edit(facts, strand.chat, what)
            if done == last:
                at_message = [_Kept(key, dict(places), facts.copy())]
        self._kept = [_Kept(key, places, facts), *at_message]
        return facts

    def _edits(
        self, strand: Strand, before: Message | None
    ) -> tuple[list[Edit | ChangeAction], dict[int, str]]:
        """The chat's edits of pins and actions, and by message id the texts of edited cards."""
        pins, cards = PinEdits(self._db).of(strand.chat), CardEdits(self._db).of(strand.chat)
        if before:
            pins = [edit for edit in pins if edit.after < before.id]
            cards = [edit for edit in cards if edit.after < before.id]
        on_branch = {0, *(message.id for message in strand.history)} if cards else set()
        cards = [edit for edit in cards if edit.message in on_branch]
        texts = {
            id_: edit.text
            for edit in cards
            if isinstance(edit, RewriteCard)
            for id_ in on_branch.intersection(range(edit.message, max(edit.last, edit.message) + 1))
        }
        actions = (edit for edit in cards if isinstance(edit, ChangeAction))
        return sorted([*pins, *actions], key=lambda edit: (edit.after, edit.at)), texts


def _is_said(what: object) -> bool:
    return isinstance(what, Message) and what.role != "assistant"
