"""Brings a project's ledger of cards up to date, and makes each message's fragment once."""

from collections.abc import Sequence

from ctxchat.memory.cards.card import Part
from ctxchat.memory.cards.fragment import CODE_VERSION, Fragment, fragment_of
from ctxchat.memory.cards.ledger import Ledger
from ctxchat.memory.core.messages import Message, time_zone
from ctxchat.memory.core.progress import Progress
from ctxchat.memory.facts.reader.readings import Readings, reader_version
from ctxchat.memory.store.checkpoints import Checkpoints
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.derived import DerivedCache
from ctxchat.memory.store.edit_log import CardEdits
from ctxchat.memory.store.edits import CardEdit, MoveCard, RateCard, RewriteCard
from ctxchat.memory.store.fold import Fold, editable_copy
from ctxchat.memory.store.projects import ChatBranch
from ctxchat.memory.store.prompts import Prompts
from ctxchat.memory.store.timeline import TimelineEntry


class CardFold:
    def __init__(self, db: Database, readings: Readings) -> None:
        self._db = db
        self._readings = readings
        self._fragments = DerivedCache(db, "fragment", (CODE_VERSION, reader_version()), Fragment)
        self._fold = Fold(Ledger(), Checkpoints(db, "cards"))

    def fold(
        self, branches: Sequence[ChatBranch], before: Message | None, progress: Progress
    ) -> Ledger:
        """Return the ledger with all hand edits, or with those made `before` a message."""
        edits = {chat: CardEdits(self._db).read(chat, before) for chat, _, _ in branches}
        # Another reader may group messages otherwise, but an edited card must stay one of its own.
        all_edits = (edit for of_chat in edits.values() for edit in of_chat)
        edited = {e.message for e in all_edits if isinstance(e, MoveCard | RewriteCard | RateCard)}
        version = self._readings.version

        def step(known: Ledger, entries: Sequence[TimelineEntry[CardEdit]]) -> Ledger:
            ledger = editable_copy(known)
            for branch, item, _ in progress.each("Making cards", entries):
                if isinstance(item, Message):
                    uses = Prompts(self._db).uses(item.id) if item.role == "assistant" else []
                    part = Part(item, self._fragment(item, branch.history, version, progress))
                    ledger.apply_message(branch, part, uses, starts_card=item.id in edited)
                else:
                    ledger.apply_edit(branch, item)
            return ledger

        key = (version, sorted(edited))
        return self._fold.over_project(branches, edits, step, key, is_replay=bool(before))

    def _fragment(
        self, message: Message, history: Sequence[Message], version: str, progress: Progress
    ) -> Fragment:
        def make() -> Fragment:
            statements = self._readings.statements(message, history, progress)
            return fragment_of(message, history, statements)

        return self._fragments.get_or_make(message, make, f"{bool(version)} {time_zone()}")
