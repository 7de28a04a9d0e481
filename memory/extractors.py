"""What is extracted from the log with no chat model: pins, anchors and cards."""

from collections.abc import Sequence
from datetime import date
from functools import partial

from ctxchat.memory.cards.project_fold import CardFold
from ctxchat.memory.cards.scored import ScoredCards
from ctxchat.memory.core.messages import Message
from ctxchat.memory.core.progress import Progress
from ctxchat.memory.core.settings import Settings
from ctxchat.memory.facts.pins.dictionary import Pins
from ctxchat.memory.facts.reader.readings import ReaderProvider
from ctxchat.memory.sql.anchors import Anchors
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.projects import ChatBranch


class Extractors:
    """Each of them resumes from its last result, so a program keeps one of these for a database."""

    def __init__(self, db: Database, readers: ReaderProvider) -> None:
        self.pins = Pins(db, readers)
        self.anchors = Anchors(db)
        self._cards = CardFold(db, self.pins.fact_fold.readings)

    def cards(
        self,
        branches: Sequence[ChatBranch],
        settings: Settings,
        progress: Progress,
        replayed: Message | None = None,
    ) -> ScoredCards:
        """Return a project's cards as the chat of the first branch sees them."""
        facts = self.pins.fact_fold.fold(branches, replayed, progress)
        fold_ledger = partial(self._cards.fold, branches, replayed, progress)
        today = replayed.day if replayed else date.today()
        return ScoredCards(fold_ledger, branches, facts, settings, today)
