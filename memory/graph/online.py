"""Brings a branch's graph up to date. It links only what is neither in memory nor stored."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ctxchat.memory.core.messages import Message, on_path
from ctxchat.memory.core.protocols import Vectors
from ctxchat.memory.graph.exchanges import Exchange, exchange_vector, group_by_exchange
from ctxchat.memory.graph.graph import Graph, Revision, Step
from ctxchat.memory.graph.linker import Linker
from ctxchat.memory.graph.source import GraphSource
from ctxchat.memory.graph.store import GraphStore

BATCH = 32
"""This many exchanges are linked and stored together, so an interruption loses no more."""


class Graphs:
    def __init__(self) -> None:
        self._last: dict[object, Graph] = {}

    def update(self, source: GraphSource) -> Graph:
        """Return the graph of the source's branch."""
        history, store = source.scope.history, source.store()
        key = (source.scope.chat, source.variant)
        if history and history[-1].status == "partial":  # A reply is linked once it is finished.
            history = history[:-1]
        last = self._last.get(key, Graph())
        graph = _shared_prefix(last, history)
        linked = graph.steps[-1].last if graph.steps else 0
        if groups := list(group_by_exchange(history[linked:])):
            graph = _grown(graph, groups, store, source)
        # A replayed turn must not use what was consolidated after it.
        last_id = 0 if source.scope.replayed else store.revised_at(history, graph.steps)
        revision = last.revision if last.revision.last_id == last_id else store.revision(last_id)
        if graph.revision is not revision:
            graph = Graph(graph.steps, graph.vectors, revision)
        self._last = {key: graph}
        return graph


def _shared_prefix(graph: Graph, history: Sequence[Message]) -> Graph:
    """Return the graph cut down to the steps whose exchanges are unchanged in this history."""

    def is_stale(step: Step) -> bool:
        following = (m for m in history[step.last :] if m.text)
        is_over = next((m.role == "user" for m in following), True)
        return not (on_path(history, step.last, step.last_id) and is_over)

    shared = bisect_left(graph.steps, True, key=is_stale)
    if shared == len(graph.steps):
        return graph
    return Graph(graph.steps[:shared], graph.vectors[:shared], Revision())


def _grown(
    graph: Graph,
    groups: Sequence[Sequence[Message]],
    store: GraphStore,
    source: GraphSource,
) -> Graph:
    """Add a step for each group of messages: the stored one, or else one that is linked now."""
    stored = store.steps(since=groups[0][-1].id)
    known = next((n for n, group in enumerate(groups) if group[-1].id not in stored), len(groups))
    if known:
        steps, vectors = zip(*(stored[group[-1].id] for group in groups[:known]), strict=True)
        rows = (graph.vectors, *vectors) if graph.steps else vectors
        graph = Graph([*graph.steps, *steps], np.vstack(rows))
    if known == len(groups):
        return graph
    if not graph.steps:
        store.drop_old_versions()
    linker, exchanges = Linker(graph), _exchanges(groups[known:], source)
    for start in range(0, len(exchanges), BATCH):
        source.scope.progress.report("Linking the graph", start, len(exchanges))
        batch = exchanges[start : start + BATCH]
        pairs = zip(batch, _vectors(batch, source), strict=True)
        store.add([(linker.add(exchange, vector), vector) for exchange, vector in pairs])
    return Graph(linker.steps, linker.vectors)


def _exchanges(groups: Sequence[Sequence[Message]], source: GraphSource) -> list[Exchange]:
    anchors, pins, first = defaultdict(list), defaultdict(list), groups[0][0].position
    for anchor in source.anchors:
        anchors[anchor.message.position].append(anchor)
    for event in source.dictionary.events:
        if event.pin and not event.by_hand and event.pin.changed_at >= first:
            pins[event.pin.changed_at].append(event.pin)
    return [
        Exchange(group, [a for m in group for a in anchors[m.position]], pins[group[0].position])
        for group in groups
    ]


def _vectors(exchanges: Sequence[Exchange], source: GraphSource) -> list[Vectors]:
    messages = [message for exchange in exchanges for message in exchange.messages]
    embeddings = source.embeddings
    rows = embeddings.vectors(messages, source.scope.progress.quiet()) if embeddings else {}
    return [
        exchange_vector([m.text for m in e.messages], [rows[m.id] for m in e.messages if rows])
        for e in exchanges
    ]
