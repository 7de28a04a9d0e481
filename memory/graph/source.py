"""What the graph of a branch is built from."""

from collections.abc import Sequence
from dataclasses import dataclass

from ctxchat.memory.core.hashing import stable_hash
from ctxchat.memory.facts.pins.dictionary import Dictionary
from ctxchat.memory.facts.reader.readings import reader_version
from ctxchat.memory.graph.store import GraphStore
from ctxchat.memory.search.embeddings import Embeddings
from ctxchat.memory.sql.anchors import Anchor
from ctxchat.memory.sql.equivalent_queries import EquivalentQueries
from ctxchat.memory.store.chats import Chats
from ctxchat.memory.store.scope import Scope

VERSION = 2
"""Raise this when a change of code would give another graph for the same chat."""


@dataclass(frozen=True)
class GraphSource:
    scope: Scope
    anchors: Sequence[Anchor]
    equivalents: EquivalentQueries
    dictionary: Dictionary
    embeddings: Embeddings | None
    """If there are none, exchanges are compared by their keywords alone."""

    @property
    def variant(self) -> str:
        """A name for all that the graph depends on, besides the messages and the code."""
        embedder = self.embeddings.embedder.id if self.embeddings else "keywords"
        repairs = [(anchor.id, anchor.text) for anchor in self.anchors if anchor.is_repaired]
        others = sorted(chat.id for chat in Chats(self.scope.db).others_in_project(self.scope.chat))
        return stable_hash(self.dictionary.has_reader, embedder, repairs, others)

    def store(self) -> GraphStore:
        version = f"{VERSION} {reader_version()}"
        return GraphStore(self.scope.db, self.scope.chat, version, self.variant)
