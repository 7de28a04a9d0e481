"""A chat's memory as of one message, under one set of settings."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, partial
from typing import TYPE_CHECKING

from ctxchat.memory.assembly.plan import Plan, Planner, Span
from ctxchat.memory.cards.scored import ScoredCards
from ctxchat.memory.core.messages import Message
from ctxchat.memory.core.progress import UNWATCHED, Progress
from ctxchat.memory.core.protocols import Embedder, Tokenizer
from ctxchat.memory.core.settings import Settings
from ctxchat.memory.extractors import Extractors
from ctxchat.memory.facts.marks import Marks
from ctxchat.memory.facts.pins.dictionary import Dictionary
from ctxchat.memory.facts.retention import worth_keeping
from ctxchat.memory.facts.state import Facts
from ctxchat.memory.facts.wording import deserves_pin
from ctxchat.memory.language.quality import Quality, measure
from ctxchat.memory.search.query import Query
from ctxchat.memory.sql.anchors import Anchor
from ctxchat.memory.sql.attachment import Attachment, Attachments
from ctxchat.memory.sql.equivalent_queries import EquivalentQueries
from ctxchat.memory.store.counts import TokenCounts
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.edit_log import CardEdits
from ctxchat.memory.store.edits import CardEdit
from ctxchat.memory.store.projects import ChatBranch
from ctxchat.memory.store.scope import Scope
from ctxchat.memory.summaries.nodes import PinnedWords, Summaries

if TYPE_CHECKING:  # These need NumPy, which is imported only once a view has a use for it.
    from ctxchat.memory.graph.graph import Graph
    from ctxchat.memory.graph.online import Graphs
    from ctxchat.memory.graph.source import GraphSource
    from ctxchat.memory.graph.texts import GraphTexts
    from ctxchat.memory.search.branch import BranchIndex, BranchIndexer
    from ctxchat.memory.search.embeddings import Embeddings
    from ctxchat.memory.search.finder import RecallResult

Embedders = Callable[[str], Embedder | None]
"""It gives the embedder that a value of the `embedder` setting names."""


class Memory:
    """Makes views, and holds what they share: the database, a tokenizer and the folds."""

    def __init__(
        self, db: Database, tokenizer: Tokenizer, embedders: Embedders, extractors: Extractors
    ) -> None:
        self.db = db
        self.extractors = extractors
        self.tokenizer = tokenizer
        self.counts = TokenCounts(db, tokenizer)
        self.planner = Planner()
        self._embedders = embedders
        self._embeddings: dict[str, Embeddings] = {}

    def view(
        self,
        chat: str,
        history: Sequence[Message],
        settings: Settings,
        message: str = "",
        progress: Progress = UNWATCHED,
        recall_for: str | None = None,
        replayed: Message | None = None,
    ) -> "View":
        settings = settings.fitted_to_context(self.tokenizer.context)
        return View(self, chat, history, settings, message, progress, recall_for, replayed)

    @cached_property
    def indexer(self) -> "BranchIndexer":
        from ctxchat.memory.search.branch import BranchIndexer

        return BranchIndexer(self.db)

    @cached_property
    def graphs(self) -> "Graphs":
        from ctxchat.memory.graph.online import Graphs

        return Graphs()

    def embeddings(self, settings: Settings, chat: str) -> "Embeddings | None":
        """Each chat has its own, which holds the vectors of its last branch."""
        from ctxchat.memory.search.embeddings import Embeddings

        if not (embedder := self._embedders(settings.embedder)):
            return None
        kept = self._embeddings.get(chat)
        if not kept or kept.embedder is not embedder:
            kept = self._embeddings[chat] = Embeddings(self.db, embedder)
        return kept

    def keep_only(self, chats: Collection[str]) -> None:
        """Let go of the vectors of every other chat."""
        self._embeddings = {c: kept for c, kept in self._embeddings.copy().items() if c in chats}


@dataclass(frozen=True)
class View:
    """All that a strategy may read. Reading fills caches, and never changes the chat.

    A branch, a preview and a one-off setting are therefore just other views.
    """

    _memory: Memory
    chat: str
    history: Sequence[Message]
    settings: Settings
    message: str
    """The new message, which is not in `history`."""
    progress: Progress
    recall_for: str | None
    """In a preview between two pauses in typing, the draft as it was at the first of them."""
    replayed: Message | None
    """In a replay, the message that came next. Nothing that was done after it is known."""

    @property
    def today(self) -> date:
        return self.replayed.day if self.replayed else date.today()

    @property
    def asked(self) -> str:
        """The text to recall for, which in a preview can be an earlier form of the message."""
        return self.message if self.recall_for is None else self.recall_for

    @cached_property
    def branches(self) -> list[ChatBranch]:
        """This chat's branch, and then those of the other chats in its project."""
        projects = self._memory.extractors.pins.projects
        return projects.branches(self.chat, self.history, self.replayed)

    # Tokens and summaries

    @property
    def tokenizer(self) -> Tokenizer:
        return self._memory.tokenizer

    def tokens_of(self, message: Message) -> int:
        """Return what the message costs in a prompt, with the template around it."""
        return self._memory.counts.count(message)

    @cached_property
    def token_counts(self) -> Sequence[int]:
        """The `tokens_of` each message of the history."""
        counts, is_replay = self._memory.counts, bool(self.replayed)
        return counts.count_all(self.chat, self.history, self.progress, is_replay=is_replay)

    @cached_property
    def node_plan(self) -> Plan:
        """Which old messages a few summary nodes cover."""
        return self._memory.planner.nodes(self._scope, self.token_counts)

    @cached_property
    def chain_plan(self) -> Plan:
        """The plan for one recursive summary of all messages."""
        return self._memory.planner.chain(self._scope, self.token_counts)

    @cached_property
    def summaries(self) -> Summaries:
        if self.settings.strategy == "summary":  # It sends no pins.
            return Summaries(self._scope)
        reader = self._memory.extractors.pins.fact_fold.readings.version
        return Summaries(self._scope, PinnedWords(reader, partial(_pinned_words, self.facts)))

    def summary_quality(self, span: Span, text: str) -> Quality:
        """Measure a summary against the messages themselves, even if it is made of summaries.

        What it leaves to the pins counts as kept.
        """
        messages = self.history[span.first - 1 : span.last]
        original = worth_keeping(self.facts, messages, span.tokens, self.today)
        pinned = self.summaries.left_to_pins(messages)
        return measure("\n".join([text, *pinned]), self.tokenizer.count(text), original)

    # Facts and cards

    @cached_property
    def facts(self) -> Facts:
        fact_fold = self._memory.extractors.pins.fact_fold
        return fact_fold.fold(self.branches, self.replayed, self.progress)

    @cached_property
    def dictionary(self) -> Dictionary:
        return self._memory.extractors.pins.dictionary_from(self.facts, self.branches, self.today)

    @cached_property
    def marks(self) -> Marks:
        return Marks(self.facts, self.branches[0])

    @cached_property
    def cards(self) -> ScoredCards:
        return self._memory.extractors.cards(
            self.branches, self.settings, self.progress, self.replayed
        )

    @cached_property
    def card_edits(self) -> Sequence[CardEdit]:
        return self.card_edits_of(self.chat)

    def card_edits_of(self, chat: str) -> Sequence[CardEdit]:
        return CardEdits(self._memory.db).read(chat, self.replayed)

    # Code

    @cached_property
    def anchors(self) -> list[Anchor]:
        anchors = self._memory.extractors.anchors
        return anchors.in_branch(self.chat, self.history, self.progress, self.replayed)

    @cached_property
    def equivalents(self) -> EquivalentQueries:
        return EquivalentQueries(self._memory.db, self.anchors)

    @cached_property
    def attachment(self) -> Attachment | None:
        return Attachments(self._memory.db).read(self.chat, self.replayed)

    # Search

    @cached_property
    def embeddings(self) -> "Embeddings | None":
        self._memory.keep_only([branch.chat for branch in self.branches])
        return self.embeddings_of(self.chat)

    def embeddings_of(self, chat: str) -> "Embeddings | None":
        return self._memory.embeddings(self.settings, chat)

    @cached_property
    def search_index(self) -> "BranchIndex":
        return self._memory.indexer.index(self._scope)

    def find(self, queries: Sequence[Query], out_of_view: int) -> "RecallResult":
        """Search the history for what the turn needs; see `finder.find`."""
        from ctxchat.memory.search.finder import find

        scope, branch = self._scope, self.search_index
        return find(scope, branch, queries, out_of_view, self.embeddings, self.facts, self.today)

    # The graph

    @cached_property
    def graph_source(self) -> "GraphSource":
        from ctxchat.memory.graph.source import GraphSource

        return GraphSource(
            self._scope, self.anchors, self.equivalents, self.dictionary, self.embeddings
        )

    @cached_property
    def graph(self) -> "Graph":
        return self._memory.graphs.update(self.graph_source)

    @cached_property
    def keyword_graph(self) -> "Graph":
        """The graph without the embedder, which does as well between queries."""
        return self._memory.graphs.update(replace(self.graph_source, embeddings=None))

    @cached_property
    def graph_texts(self) -> "GraphTexts":
        from ctxchat.memory.graph.texts import GraphTexts

        return GraphTexts(self._scope, self.anchors)

    @cached_property
    def _scope(self) -> Scope:
        memory = self._memory
        return Scope(
            memory.db,
            self.chat,
            self.history,
            self.settings,
            memory.tokenizer,
            memory.counts,
            self.progress,
            self.replayed,
        )


def _pinned_words(facts: Facts, message: Message) -> list[str]:
    stated = facts.by_message.get(message.id, ())
    return [fact.statement.value for fact in stated if deserves_pin(fact)]
