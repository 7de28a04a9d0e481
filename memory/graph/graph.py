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
from ctxchat.memory.search.query import message_numbers_in

Kind = Literal["intent", "anchor", "entity", "constraint"]


class Node(msgspec.Struct, frozen=True):
    id: str
    kind: Kind
    message: int
    """The position of the message that the node comes from."""
    text: str


class Edge(msgspec.Struct, frozen=True):
    source: str
    target: str
    weight: float
    why: str
    correlation: float | None = None
    """The correlation of the two exchanges, if the weight was computed from it."""


class Step(msgspec.Struct, frozen=True, dict=True):
    """What one exchange adds to the graph: its nodes, the intent first, and the edges into them.

    `first` and `last` are the positions of its messages, and `last_id` is the id of the last.
    """

    first: int
    last: int
    last_id: int
    nodes: list[Node]
    edges: list[Edge]
    entities: list[str]
    """Every entity that the exchange mentions. Only a chat's first mention makes a node."""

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
        """The weights of the edges from earlier intents into this step's intent, by source."""
        incoming = (edge for edge in self.edges if edge.target == self.intent.id)
        return {edge.source: edge.weight for edge in incoming if edge.source.startswith("intent:")}


class Revision(msgspec.Struct, frozen=True):
    """The result of consolidating the graph up to the message at the position `last`."""

    last: int = 0
    last_id: int = 0
    merged: dict[str, str] = {}
    """By the id of each redundant node, the id of the earlier node that stands for it."""
    weights: dict[str, dict[str, float]] = {}
    """The revised weights of edges, by target and then by source."""
    themes: list[Node] = []
    """Higher-level intents, each over a group of exchanges that depend on one another."""
    members: dict[str, list[str]] = {}
    """By the id of each theme, the ids of its exchanges' intents."""


THEME_WEIGHT = 0.1


@dataclass(frozen=True)
class Graph:
    steps: Sequence[Step] = ()
    vectors: Vectors = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    """The vector of each step's exchange."""
    revision: Revision = field(default_factory=Revision)

    @cached_property
    def index(self) -> dict[str, int]:
        """By a node's id, the index of its step."""
        return {node.id: index for index, step in enumerate(self.steps) for node in step.nodes}

    @cached_property
    def nodes(self) -> dict[str, Node]:
        """The nodes that were not merged, by id. Each comes after all that it depends on."""
        nodes = [*(node for step in self.steps for node in step.nodes), *self.revision.themes]
        return {node.id: node for node in nodes if node.id not in self.revision.merged}

    @cached_property
    def edges(self) -> list[Edge]:
        """The edges after consolidation. Those from a merged node start at its replacement."""
        merged, strongest = self.revision.merged, dict[tuple[str, str], Edge]()
        themed = (
            Edge(member, theme, THEME_WEIGHT, "part of it")
            for theme, members in self.revision.members.items()
            for member in members
        )
        for edge in (*(edge for step in self.steps for edge in self._revised_edges(step)), *themed):
            ends = (merged.get(edge.source, edge.source), edge.target)
            to_beat = strongest[ends].weight if ends in strongest else 0
            if edge.target not in merged and edge.weight > to_beat:
                strongest[ends] = Edge(*ends, edge.weight, edge.why)
        return list(strongest.values())

    @cached_property
    def importance(self) -> dict[str, float]:
        """Each node's number of paths to later intents, divided by the largest such number.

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
        links: list[dict[int, float]] = [{} for _ in self.steps]
        for index, step in enumerate(self.steps):
            revised = self.revision.weights.get(step.intent.id, {})
            for source, weight in step.parents.items():
                other = self.index[source]
                links[index][other] = links[other][index] = revised.get(source, weight)
        return links

    def _revised_edges(self, step: Step) -> Iterator[Edge]:
        """Yield a step's edges, with the revised weight wherever there is one."""
        for edge in step.edges:
            weight = self.revision.weights.get(edge.target, {}).get(edge.source)
            yield edge if weight is None else Edge(edge.source, edge.target, weight, edge.why)


def steps_named_in(message: str, steps: Sequence[Step]) -> list[int]:
    """Return the indexes of the steps whose messages or anchors the message names by number."""
    indexes = []
    for number in message_numbers_in(message):
        position = int(number[1:].split(".")[0])
        index = bisect_left(steps, position, key=lambda step: step.last)
        if index < len(steps) and steps[index].first <= position:
            indexes.append(index)
    return indexes
