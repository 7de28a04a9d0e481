"""The dependency graph of one branch. Every edge points forward in time, so it has no cycle."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Literal

import msgspec
import numpy as np

from ctxchat.memory.core.messages import Message
from ctxchat.memory.core.protocols import Vectors
from ctxchat.memory.search.query import numbers_in

Kind = Literal["intent", "anchor", "entity", "constraint"]


class Node(msgspec.Struct, frozen=True):
    id: str
    kind: Kind
    message: int
    text: str


class Edge(msgspec.Struct, frozen=True):
    source: str
    target: str
    weight: float
    why: str
    correlation: float | None = None
    """Of the two exchanges, if the weight rests on it."""


class Step(msgspec.Struct, frozen=True, dict=True):
    """What one exchange adds: its nodes in order, the intent first, and the edges into them."""

    first: int
    last: int
    last_id: int
    nodes: list[Node]
    edges: list[Edge]
    entities: list[str]
    """All that it mentions. Only a first mention makes a node."""

    @property
    def intent(self) -> Node:
        return self.nodes[0]

    def messages(self, history: Sequence[Message]) -> list[Message]:
        return [message for message in history[self.first - 1 : self.last] if message.text]

    @cached_property
    def sources(self) -> list[tuple[Node, set[str]]]:
        """Each node with the ids of those that it depends on, the last node first."""
        return [(n, {e.source for e in self.edges if e.target == n.id}) for n in self.nodes[::-1]]

    @cached_property
    def parents(self) -> dict[str, float]:
        """The weights of the edges from earlier intents into its own."""
        own = (edge for edge in self.edges if edge.target == self.intent.id)
        return {edge.source: edge.weight for edge in own if edge.source.startswith("intent:")}


class Revision(msgspec.Struct, frozen=True):
    """What consolidation made of the graph as far as one message."""

    last: int = 0
    last_id: int = 0
    merged: dict[str, str] = {}
    """For each redundant node, the earlier one that stands for it."""
    weights: dict[str, dict[str, float]] = {}
    """By target and source."""
    themes: list[Node] = []
    """Higher-level intents, each over one line of exchanges."""
    members: dict[str, list[str]] = {}


THEME_WEIGHT = 0.1


@dataclass(frozen=True)
class Graph:
    steps: Sequence[Step] = ()
    vectors: Vectors = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    """A row for each step."""
    revision: Revision = field(default_factory=Revision)

    @cached_property
    def index(self) -> dict[str, int]:
        """By a node's id, its step."""
        return {node.id: index for index, step in enumerate(self.steps) for node in step.nodes}

    @cached_property
    def nodes(self) -> dict[str, Node]:
        """Each after all that it depends on."""
        found = [*(node for step in self.steps for node in step.nodes), *self.revision.themes]
        return {node.id: node for node in found if node.id not in self.revision.merged}

    @cached_property
    def edges(self) -> list[Edge]:
        """A merged node hands its dependents to the one that stands for it."""
        merged, strongest = self.revision.merged, dict[tuple[str, str], Edge]()
        themed = (
            Edge(member, theme, THEME_WEIGHT, "part of it")
            for theme, members in self.revision.members.items()
            for member in members
        )
        for edge in (*(edge for step in self.steps for edge in self._into(step)), *themed):
            ends = (merged.get(edge.source, edge.source), edge.target)
            if edge.target not in merged and edge.weight > getattr(
                strongest.get(ends), "weight", 0
            ):
                strongest[ends] = Edge(*ends, edge.weight, edge.why)
        return list(strongest.values())

    @cached_property
    def importance(self) -> dict[str, float]:
        """Each node's number of paths to later intents, over the largest such number.

        The counts double with every few turns, so they are Python's unbounded integers.
        """
        merged, paths = self.revision.merged, dict.fromkeys(self.nodes, 0)
        themes = [(theme, set(self.revision.members[theme.id])) for theme in self.revision.themes]
        for node, sources in chain(themes, *(step.sources for step in reversed(self.steps))):
            if node.id not in merged:
                through = paths[node.id] + (node.kind == "intent")
                for source in {merged.get(id_, id_) for id_ in sources} if merged else sources:
                    paths[source] += through
        most = max(paths.values(), default=0) or 1
        return {id_: count / most for id_, count in paths.items()}

    @cached_property
    def links(self) -> list[dict[int, float]]:
        """For each step, the weights of the steps that it depends on or that depend on it."""
        found: list[dict[int, float]] = [{} for _ in self.steps]
        for index, step in enumerate(self.steps):
            again = self.revision.weights.get(step.intent.id, {})
            for source, weight in step.parents.items():
                other = self.index[source]
                found[index][other] = found[other][index] = again.get(source, weight)
        return found

    def _into(self, step: Step) -> Iterator[Edge]:
        """A step's edges, as last weighed."""
        for edge in step.edges:
            weight = self.revision.weights.get(edge.target, {}).get(edge.source)
            yield edge if weight is None else Edge(edge.source, edge.target, weight, edge.why)


def steps_named_in(message: str, steps: Sequence[Step]) -> list[int]:
    """The indexes of those whose messages or anchors it gives by number."""
    positions = (int(number[1:].split(".")[0]) for number in numbers_in(message))
    found = ((at, bisect_left(steps, at, key=lambda step: step.last)) for at in positions)
    return [index for at, index in found if index < len(steps) and steps[index].first <= at]
