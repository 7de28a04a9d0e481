"""Brings a project's fold of facts up to date."""

from collections.abc import Sequence
from functools import partial

from ctxchat.memory.core.messages import Message
from ctxchat.memory.core.progress import Progress
from ctxchat.memory.facts.by_hand import apply_action_edit, apply_pin_edit
from ctxchat.memory.facts.fold import apply_message
from ctxchat.memory.facts.pins.edits import PinEdits
from ctxchat.memory.facts.reader.readings import ReaderProvider, Readings
from ctxchat.memory.facts.state import Facts
from ctxchat.memory.store.checkpoints import Checkpoints
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.edit_log import CardEdits
from ctxchat.memory.store.edits import ChangeAction, PinEdit, RewriteCard
from ctxchat.memory.store.fold import Fold, editable_copy
from ctxchat.memory.store.projects import ChatBranch
from ctxchat.memory.store.timeline import TimelineEntry

_Entry = TimelineEntry[PinEdit | ChangeAction]


class FactFold:
    def __init__(self, db: Database, readers: ReaderProvider) -> None:
        self._db = db
        self.readings = Readings(db, readers)
        self._fold = Fold(Facts(), Checkpoints(db, "facts"))

    def fold(
        self, branches: Sequence[ChatBranch], before: Message | None, progress: Progress
    ) -> Facts:
        """Return the facts with all hand edits, or with those made `before` a message."""
        edits, card_texts = {}, dict[int, str]()
        for branch in branches:
            edits[branch.chat], texts = self._edits(branch, before)
            card_texts |= texts

        def step(known: Facts, entries: Sequence[_Entry]) -> Facts:
            facts = editable_copy(known)
            for branch, item, _ in progress.each("Reading messages", entries):
                if isinstance(item, Message):
                    statements = self.readings.statements(item, branch.history, progress)
                    relate = partial(self.readings.relations, item, progress=progress)
                    apply_message(
                        facts, branch.chat, item, statements, relate, card_texts.get(item.id)
                    )
                elif isinstance(item, ChangeAction):
                    apply_action_edit(facts, branch.chat, item)
                else:
                    apply_pin_edit(facts, branch.chat, item)
            return facts

        key = (self.readings.version, sorted(card_texts.items()))
        return self._fold.over_project(branches, edits, step, key, is_replay=bool(before))

    def _edits(
        self, branch: ChatBranch, before: Message | None
    ) -> tuple[list[PinEdit | ChangeAction], dict[int, str]]:
        """Return the edits of pins and actions, and by message id the texts of edited cards."""
        pins = PinEdits(self._db).read(branch.chat, before)
        cards = CardEdits(self._db).read(branch.chat, before)
        on_branch = {0, *(message.id for message in branch.history)} if cards else set()
        cards = [edit for edit in cards if edit.message in on_branch]
        texts = {
            id_: edit.text
            for edit in cards
            if isinstance(edit, RewriteCard)
            for id_ in on_branch.intersection(range(edit.message, max(edit.last, edit.message) + 1))
        }
        actions = (edit for edit in cards if isinstance(edit, ChangeAction))
        return sorted([*pins, *actions], key=lambda edit: (edit.after, edit.at)), texts
