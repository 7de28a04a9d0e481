"""The graph's second stage, run in idle time. Unlike the online step, it sees the whole graph."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping

from ctxchat.memory.core.progress import Progress
from ctxchat.memory.graph.graph import Graph, Node, Revision
from ctxchat.memory.graph.independence import residuals
from ctxchat.memory.graph.linker import WEIGHTS, common_component
from ctxchat.memory.graph.source import GraphSource
from ctxchat.memory.language.terms import keywords

MIN_THEME_LINK = 0.5
SMALLEST_THEME, LARGEST_THEME = 3, 8


def consolidate(source: GraphSource, graph: Graph) -> None:
    """Store a revision of the graph, unless it is up to date. It can be cancelled at any point."""
    if not graph.steps or graph.revision.last_id == graph.steps[-1].last_id:
        return
    progress = source.scope.progress
    source.equivalents.prove(progress)
    last, weights = graph.steps[-1], _revised_weights(graph, progress)
    reweighed = Graph(graph.steps, graph.vectors, Revision(weights=weights))
    themes = dict(_themes(reweighed))
    members = {theme.id: ids for theme, ids in themes.items()}
    merged = _redundant(graph, source)
    revision = Revision(last.last, last.last_id, merged, weights, list(themes), members)
    progress.check()
    source.store().revise(revision, graph.revision)


def _revised_weights(graph: Graph, progress: Progress) -> dict[str, dict[str, float]]:
    """Return the edges' weights by target and source, with their correlations taken again.

    When an edge was made, only the exchanges before it could show what the chat has in common.
    """
    rows = residuals(graph.vectors, common_component(graph.vectors))
    weights: dict[str, dict[str, float]] = {}
    for index, step in enumerate(progress.each("Weighing the graph", graph.steps)):
        weights[step.intent.id] = by_source = {}
        for edge in step.edges:
            if edge.correlation is not None and edge.weight < 1:
                correlation = float(rows[graph.index[edge.source]] @ rows[index])
                by_source[edge.source] = _adjusted(edge.weight, correlation - edge.correlation)
    return weights


def _adjusted(weight: float, change_in_correlation: float) -> float:
    odds = weight / (1 - weight) * math.exp(WEIGHTS.correlation * change_in_correlation)
    return round(odds / (1 + odds), 3)


def _redundant(graph: Graph, source: GraphSource) -> dict[str, str]:
    """Map the id of each redundant node to that of the first node which says the same.

    These are equivalent queries, two forms of one name, and exchanges that were repeated.
    """
    merged = dict(source.equivalents.canonical_nodes)
    first_ids: dict[object, str] = {}
    for step in graph.steps:
        source.scope.progress.check()
        texts = tuple(m.text.strip() for m in source.scope.history[step.first - 1 : step.last])
        for node in step.nodes:
            key = {"intent": texts, "entity": tuple(keywords(node.text))}.get(node.kind)
            if key and (first := first_ids.setdefault((node.kind, key), node.id)) != node.id:
                merged[node.id] = first
    return {id_: first for id_, first in merged.items() if id_ in graph.index}


def _themes(graph: Graph) -> Iterator[tuple[Node, list[str]]]:
    """Yield each theme's node, with the ids of its exchanges' intents.

    Each exchange joins the group of its strongest parent, and a large enough group is a theme.
    """
    groups: dict[int, list[int]] = defaultdict(list)
    group_of: dict[int, int] = {}
    for index in range(len(graph.steps)):
        parents: Mapping[int, float] = {i: w for i, w in graph.links[index].items() if i < index}
        parent = max(parents, key=parents.__getitem__, default=index)
        joins = (
            parents.get(parent, 0) >= MIN_THEME_LINK
            and len(groups[group_of[parent]]) < LARGEST_THEME
        )
        group_of[index] = group_of[parent] if joins else index
        groups[group_of[index]].append(index)
    for group in (group for group in groups.values() if len(group) >= SMALLEST_THEME):
        steps = [graph.steps[index] for index in group]
        text = f"Theme: {steps[0].intent.text}"
        theme = Node(f"theme:{steps[0].first}", "intent", steps[-1].last, text)
        yield theme, [step.intent.id for step in steps]
