"""The second stage, for idle time: it looks at the whole graph, which the online step cannot."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping

from ctxchat.memory.core.progress import Progress
from ctxchat.memory.graph.graph import Graph, Node, Revision
from ctxchat.memory.graph.independence import residuals
from ctxchat.memory.graph.linker import WEIGHTS, common_of
from ctxchat.memory.graph.source import GraphSource
from ctxchat.memory.language.terms import keywords

SAME_LINE = 0.5
SMALLEST_THEME, LARGEST_THEME = 3, 8


def consolidate(source: GraphSource, graph: Graph) -> None:
    """Store a revision of the graph, unless it is up to date. It can be cancelled at any point."""
    if not graph.steps or graph.revision.last_id == graph.steps[-1].last_id:
        return
    progress = source.scope.progress
    source.equivalents.prove(progress)
    last, weights = graph.steps[-1], _weighed_again(graph, progress)
    reweighed = Graph(graph.steps, graph.vectors, Revision(weights=weights))
    lines = dict(_lines(reweighed))
    members = {theme.id: ids for theme, ids in lines.items()}
    merged = _redundant(graph, source)
    revision = Revision(last.last, last.last_id, merged, weights, list(lines), members)
    progress.check()
    source.store().revise(revision, graph.revision)


def _weighed_again(graph: Graph, progress: Progress) -> dict[str, dict[str, float]]:
    """With each correlation taken given all that the chat has in common, as known by now."""
    now, weights = residuals(graph.vectors, common_of(graph.vectors)), {}
    for index, step in enumerate(graph.steps):
        progress.report("Weighing the graph", index, len(graph.steps))
        weights[step.intent.id] = {
            edge.source: _moved(edge.weight, float(now[graph.index[edge.source]] @ now[index]) - r)
            for edge in step.edges
            if (r := edge.correlation) is not None and edge.weight < 1
        }
    return weights


def _moved(weight: float, by_correlation: float) -> float:
    odds = weight / (1 - weight) * math.exp(WEIGHTS.correlation * by_correlation)
    return round(odds / (1 + odds), 3)


def _redundant(graph: Graph, source: GraphSource) -> dict[str, str]:
    """Equivalent queries, one name in two forms, and an exchange that was had twice."""
    merged = dict(source.equivalents.canonical_nodes)
    firsts: dict[object, str] = {}
    for step in graph.steps:
        source.scope.progress.check()
        said = tuple(m.text.strip() for m in source.scope.history[step.first - 1 : step.last])
        for node in step.nodes:
            key = {"intent": said, "entity": tuple(keywords(node.text))}.get(node.kind)
            if key and (first := firsts.setdefault((node.kind, key), node.id)) != node.id:
                merged[node.id] = first
    return {id_: first for id_, first in merged.items() if id_ in graph.index}


def _lines(graph: Graph) -> Iterator[tuple[Node, list[str]]]:
    """Each exchange joins the line of its strongest parent. A long enough line is a theme."""
    lines: dict[int, list[int]] = defaultdict(list)
    starts: dict[int, int] = {}
    for index in range(len(graph.steps)):
        parents: Mapping[int, float] = {i: w for i, w in graph.links[index].items() if i < index}
        parent = max(parents, key=parents.__getitem__, default=index)
        joins = parents.get(parent, 0) >= SAME_LINE and len(lines[starts[parent]]) < LARGEST_THEME
        starts[index] = starts[parent] if joins else index
        lines[starts[index]].append(index)
    for line in (line for line in lines.values() if len(line) >= SMALLEST_THEME):
        steps = [graph.steps[index] for index in line]
        text = f"Theme: {steps[0].intent.text}"
        theme = Node(f"theme:{steps[0].first}", "intent", steps[-1].last, text)
        yield theme, [step.intent.id for step in steps]
