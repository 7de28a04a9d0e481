"""Which exchanges the new message depends on, directly and through the graph."""

import heapq
import re
from collections.abc import Mapping

import numpy as np

from ctxchat.memory.core.progress import Progress
from ctxchat.memory.graph.exchanges import LONGEST_READ, vector_of
from ctxchat.memory.graph.graph import Graph, steps_named_in
from ctxchat.memory.graph.independence import residuals, thinned
from ctxchat.memory.graph.linker import common_of
from ctxchat.memory.search.embeddings import Embeddings
from ctxchat.memory.search.query import RETURNS, goes_on, quoted

CANDIDATES = 6
SHARPNESS = 2
"""How fast a parent's weight falls as its correlation does, against the best one's."""
LEAST_NEED, MOST_STEPS = 0.1, 60
A_STEP_AWAY, FORWARD = 0.97, 0.9
"""What is left of the need over one edge, and again if that leads to a later exchange."""
OVERVIEW_NEED = 0.5
_OVERVIEW = re.compile(
    r"\b(?:summari[sz]e|summary|recap|overview|what have we)\b.{0,40}"
    r"\b(?:so far|everything we|(?:whole|this|our) (?:chat|conversation))"
    "|总结.{0,8}(?:对话|全部|所有)",
    re.I,
)


def parents_of(
    message: str, graph: Graph, embeddings: Embeddings | None, progress: Progress
) -> dict[int, float]:
    """By step, how likely the message is to carry on from it."""
    if not graph.steps:
        return {}
    message, previous = message[:LONGEST_READ], len(graph.steps) - 1
    if named := steps_named_in(message, graph.steps):
        return dict.fromkeys(named, 1.0)
    if repeated := quoted(message, [step.intent.text for step in graph.steps]):
        return dict.fromkeys(repeated, 1.0)
    if _OVERVIEW.search(message):
        spread = np.linspace(0, previous, MOST_STEPS).round().astype(int)
        return dict.fromkeys(spread.tolist(), OVERVIEW_NEED)
    about, returns = RETURNS.subn(" ", message)
    if not about.strip():
        return {previous: 1.0}
    embedded = [embeddings.embed([about], progress)] if embeddings else []
    common = common_of(graph.vectors)
    own = residuals(vector_of([about], embedded)[None], common)[0]
    nearest = np.argsort(-(graph.vectors @ own), kind="stable")[:CANDIDATES].tolist()
    indexes = list(dict.fromkeys([*nearest, previous]))
    rows = residuals(graph.vectors[indexes], common)
    left = {indexes[place]: float(rows[place] @ own) for place in thinned(own, rows)}
    found = {index: (r / max(left.values())) ** SHARPNESS for index, r in left.items()}
    return found | ({previous: 1.0} if not left or (goes_on(message) and not returns) else {})


def line_of(parents: Mapping[int, float], graph: Graph) -> dict[int, float]:
    """By step, the chance that it is needed: that of the strongest path to it, the best first."""
    needs: dict[int, float] = {}
    queue = sorted((-need, -index) for index, need in parents.items())
    while queue and len(needs) < MOST_STEPS:
        need, index = (-part for part in heapq.heappop(queue))
        if need >= LEAST_NEED and index not in needs:
            needs[int(index)] = need
            for other, weight in graph.links[int(index)].items():
                further = need * weight * A_STEP_AWAY * (FORWARD if other > index else 1)
                heapq.heappush(queue, (-further, -other))
    return needs
