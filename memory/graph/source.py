"""What the graph of a branch is built from."""

from collections.abc import Sequence
from dataclasses import dataclass

from ctxchat.memory.facts.pins.dictionary import Dictionary
from ctxchat.memory.facts.reader.readings import reader_version
from ctxchat.memory.graph.store import GraphStore
from ctxchat.memory.search.embeddings import Embeddings
from ctxchat.memory.sql.anchors import Anchor
from ctxchat.memory.sql.equivalent_queries import EquivalentQueries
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

    def store(self) -> GraphStore:
        embedder = self.embeddings.embedder.id if self.embeddings else "keywords"
        variant = f"{self.dictionary.has_reader} {embedder}"
        return GraphStore(self.scope.db, self.scope.chat, f"{VERSION} {reader_version()}", variant)
