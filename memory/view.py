"""A chat's memory as of one message, under one set of settings."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING

from ctxchat.memory.facts.fold import Facts
from ctxchat.memory.facts.marks import Marks
from ctxchat.memory.facts.readings import Readers
from ctxchat.memory.messages import Message
from ctxchat.memory.pins.dictionary import Dictionary, Pins
from ctxchat.memory.progress import UNWATCHED, Progress
from ctxchat.memory.protocols import Embedder, Tokenizer
from ctxchat.memory.settings import Settings
from ctxchat.memory.sql.anchors import Anchor, Anchors
from ctxchat.memory.sql.attachment import Attachment, Attachments
from ctxchat.memory.sql.twins import Twins
from ctxchat.memory.store.counts import TokenCounts
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.projects import Strand
from ctxchat.memory.summaries.edits import SummaryEdit, SummaryEdits
from ctxchat.memory.summaries.nodes import Summaries
from ctxchat.memory.summaries.plan import Planner
from ctxchat.memory.tiers.deck import Deck
from ctxchat.memory.tiers.ledgers import Ledgers

if TYPE_CHECKING:  # Recall brings NumPy, which stays out of start-up.
    from ctxchat.memory.causal.online import Graphs
    from ctxchat.memory.recall.embeddings import Embeddings
    from ctxchat.memory.recall.finder import Finder

Embedders = Callable[[str], Embedder | None]
"""From the value of the `embedder` setting to what it names."""


class Folds:
    """What is read from the log with no chat model. Each resumes from its last branch."""

    def __init__(self, db: Database, readers: Readers) -> None:
        self.pins = Pins(db, readers)
        self.readings = self.pins.folder.readings
        self.anchors = Anchors(db)
        self.ledgers = Ledgers(db, self.readings)

    def deck(
        self,
        strands: Sequence[Strand],
        settings: Settings,
        progress: Progress,
        replayed: Message | None = None,
    ) -> Deck:
        facts = self.pins.folder.fold(strands, replayed, progress)
        ledger = self.ledgers.of(strands, replayed, progress)
        return Deck(ledger, strands, facts, settings, replayed.day if replayed else date.today())


class Memory:
    """What views share: the database, a tokenizer, and the caches built on the two."""

    def __init__(
        self,
        db: Database,
        tokenizer: Tokenizer,
        embedders: Embedders,
        folds: Folds,
    ) -> None:
        self.db = db
        self.folds = folds
        self.tokenizer = tokenizer
        self.counts = TokenCounts(db, tokenizer)
        self.planner = Planner(self.counts)
        self._embedders = embedders
        self._embeddings: dict[str, Embeddings] = {}

    @cached_property
    def finder(self) -> "Finder":
        from ctxchat.memory.recall.finder import Finder

        return Finder(self.db)

    @cached_property
    def graphs(self) -> "Graphs":
        from ctxchat.memory.causal.online import Graphs

        return Graphs()

    def embeddings(self, settings: Settings, chat: str) -> "Embeddings | None":
        """Each chat has its own, which remembers its last branch."""
        from ctxchat.memory.recall.embeddings import Embeddings

        if not (embedder := self._embedders(settings.embedder)):
            return None
        kept = self._embeddings.get(chat)
        if not kept or kept.embedder is not embedder:
            kept = self._embeddings[chat] = Embeddings(self.db, embedder)
        return kept

    def keep_only(self, chats: Collection[str]) -> None:
        """Let go of the vectors of every other chat."""
        self._embeddings = {c: kept for c, kept in self._embeddings.copy().items() if c in chats}

    def view(
        self,
        chat: str,
        history: Sequence[Message],
        settings: Settings,
        message: str = "",
        progress: Progress = UNWATCHED,
        ahead: "Ahead | None" = None,
    ) -> "View":
        settings = settings.within(self.tokenizer.context)
        return View(self, chat, history, settings, message, progress, ahead or Ahead())


@dataclass(frozen=True)
class Ahead:
    """What the model was given to read while the message was still a draft."""

    recalled: tuple[int, ...] = ()
    """Positions, in the order of the prompt. Those that keep their place need no second reading."""
    made_room: bool = False
    """Whether recent messages gave way to them."""
    query: str | None = None
    """For a preview between two pauses in typing: recall for this, and not for the message."""
    ends: tuple[int, ...] = ()
    """For each of `recalled`, about how many tokens into its prompt it ends."""

    def as_far_as(self, tokens: int) -> "Ahead":
        """For a changed draft. What the model has not reached is not worth keeping in place."""
        return Ahead(self.recalled[: bisect_right(self.ends, tokens)], self.made_room)


@dataclass(frozen=True)
class View:
    """All that a strategy may read. Reading fills caches, and never changes the chat.

    A branch, a preview and a one-off setting are therefore just other views.
    """

    memory: Memory
    chat: str
    history: Sequence[Message]
    settings: Settings
    message: str
    """The new message, which is not in `history`."""
    progress: Progress
    ahead: Ahead
    replayed: Message | None = None
    """For a view of the past, the message that came next. Nothing done after it is known."""

    @property
    def today(self) -> date:
        return self.replayed.day if self.replayed else date.today()

    @property
    def asked(self) -> str:
        """What to recall for."""
        return self.message if self.ahead.query is None else self.ahead.query

    @cached_property
    def facts(self) -> Facts:
        return self.memory.folds.pins.folder.fold(self.strands, self.replayed, self.progress)

    @cached_property
    def dictionary(self) -> Dictionary:
        return self.memory.folds.pins.within(self.facts, self.strands, self.today)

    @cached_property
    def marks(self) -> Marks:
        return Marks(self.facts, self.chat, len(self.history))

    @cached_property
    def anchors(self) -> list[Anchor]:
        return self.memory.folds.anchors.of(self.chat, self.history, self.progress, self.replayed)

    @cached_property
    def twins(self) -> Twins:
        return Twins(self.memory.db, self.chat, self.anchors)

    @cached_property
    def attachment(self) -> Attachment | None:
        return Attachments(self.memory.db).of(self.chat, self.replayed)

    @cached_property
    def embeddings(self) -> "Embeddings | None":
        self.memory.keep_only([strand.chat for strand in self.strands])
        return self.embeddings_of(self.chat)

    def embeddings_of(self, chat: str) -> "Embeddings | None":
        return self.memory.embeddings(self.settings, chat)

    @cached_property
    def strands(self) -> list[Strand]:
        """This chat, and the others of its project."""
        return self.memory.folds.pins.projects.strands(self.chat, self.history, self.replayed)

    @cached_property
    def deck(self) -> Deck:
        return self.memory.folds.deck(self.strands, self.settings, self.progress, self.replayed)

    @property
    def summaries(self) -> Summaries:
        """Not cached: it refers to the view, and a cycle would keep each turn's ledger alive."""
        return Summaries(
            self.memory.db,
            self.memory.tokenizer,
            self.chat,
            self.history,
            self._summary_edits,
            self.settings,
            self.progress,
            lambda: self.deck,
        )

    @cached_property
    def _summary_edits(self) -> Sequence[SummaryEdit]:
        return SummaryEdits(self.memory.db).in_force(self.chat, self.history, self.replayed)
