"""Finds the exchanges that the new message depends on, directly and through the graph."""

import heapq
import re
from collections.abc import Mapping

import numpy as np

from ctxchat.memory.core.progress import Progress
from ctxchat.memory.graph.exchanges import LONGEST_READ, exchange_vector
from ctxchat.memory.graph.graph import Graph, steps_named_in
from ctxchat.memory.graph.independence import direct_dependencies, residuals
from ctxchat.memory.graph.linker import common_component
from ctxchat.memory.search.embeddings import Embeddings
from ctxchat.memory.search.query import GOES_BACK, is_continuation, quoted_questions

CANDIDATES = 6
SHARPNESS = 2
"""A parent's weight is its correlation relative to the best parent's, raised to this power."""
MIN_NEED, MAX_STEPS = 0.1, 60
EDGE_DECAY, FORWARD_DECAY = 0.97, 0.9
"""The need shrinks by the first factor over each edge, and by both towards a later exchange."""
OVERVIEW_NEED = 0.5
_OVERVIEW = re.compile(
    r"\b(?:summari[sz]e|summary|recap|overview|what have we)\b.{0,40}"
    r"\b(?:so far|everything we|(?:whole|this|our) (?:chat|conversation))"
    "|总结.{0,8}(?:对话|全部|所有)",
    re.I,
)


def parent_steps(
    message: str, graph: Graph, embeddings: Embeddings | None, progress: Progress
) -> dict[int, float]:
    """Return, by the index of a step, how likely the message is to continue from that step."""
    if not graph.steps:
        return {}
    message, previous = message[:LONGEST_READ], len(graph.steps) - 1
    if named := steps_named_in(message, graph.steps):
        return dict.fromkeys(named, 1.0)
    if repeated := quoted_questions(message, [step.intent.text for step in graph.steps]):
        return dict.fromkeys(repeated, 1.0)
    if _OVERVIEW.search(message):
        spread = np.linspace(0, previous, MAX_STEPS).round().astype(int)
        return dict.fromkeys(spread.tolist(), OVERVIEW_NEED)
    subject, goes_back = GOES_BACK.subn(" ", message)
    if not subject.strip():
        return {previous: 1.0}
    embedded = [embeddings.embed([subject], progress)] if embeddings else []
    common = common_component(graph.vectors)
    residual = residuals(exchange_vector([subject], embedded)[None], common)[0]
    nearest = np.argsort(-(graph.vectors @ residual), kind="stable")[:CANDIDATES].tolist()
    indexes = list(dict.fromkeys([*nearest, previous]))
    rows = residuals(graph.vectors[indexes], common)
    correlations = {
        indexes[place]: float(rows[place] @ residual)
        for place in direct_dependencies(residual, rows)
    }
    weights = {
        index: (r / max(correlations.values())) ** SHARPNESS for index, r in correlations.items()
    }
    if not correlations or (is_continuation(message) and not goes_back):
        weights[previous] = 1.0
    return weights


def needed_steps(parents: Mapping[int, float], graph: Graph) -> dict[int, float]:
    """Return, by the index of a step, the probability that it is needed, the highest first.

    That is the weight of the strongest path to it from the `parents`, by Dijkstra's algorithm.
    """
    needs: dict[int, float] = {}
    queue = sorted((-need, -index) for index, need in parents.items())
    while queue and len(needs) < MAX_STEPS:
        need, index = (-part for part in heapq.heappop(queue))
        if need >= MIN_NEED and index not in needs:
            needs[int(index)] = need
            for other, weight in graph.links[int(index)].items():
                further = need * weight * EDGE_DECAY * (FORWARD_DECAY if other > index else 1)
                heapq.heappush(queue, (-further, -other))
    return needs
