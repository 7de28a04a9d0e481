"""The online step: an exchange's nodes, and its edges from the exchanges that it depends on."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ctxchat.memory.core.protocols import Vectors
from ctxchat.memory.graph.exchanges import Exchange
from ctxchat.memory.graph.graph import Edge, Graph, Node, Step, steps_named_in
from ctxchat.memory.graph.independence import residuals, thinned
from ctxchat.memory.language.terms import terms_of
from ctxchat.memory.language.text import shorten
from ctxchat.memory.search.query import RETURNS, Query, goes_on, quoted
from ctxchat.memory.sql.anchors import node_id
from ctxchat.memory.sql.tokens import names_in

RECALLED, MENTIONS, MOST_CANDIDATES = 3, 2, 9
TEXT_WIDTH = 400
NEAR = 6
SLIGHT = 0.05
LEAST_WEIGHT = 0.05
MENTION_WEIGHT = 0.04
UNSEEN = 4
"""A few exchanges say little of what a chat has in common, so their mean is not taken out.

Their correlations are then too high, and count half.
"""


class Signs(NamedTuple):
    """That an exchange carries on from an earlier one."""

    correlation: float
    has_other_tables: float
    likeness: float
    """Of their queries: the share of names and values that both have."""
    goes_on: float
    """It is worded as a next step."""
    is_prose: float
    rivals: float
    """The log of how many exchanges since could be meant instead, to judge by their tables."""


# Log odds, fitted by `benchmarks/graph.py --fit`.
BIAS, WEIGHTS = 1.9, Signs(3.8, -4.8, -0.4, 0.6, 1.4, -2.7)


def weight_of(signs: Signs) -> float:
    odds = BIAS + sum(weight * sign for weight, sign in zip(WEIGHTS, signs, strict=True))
    return round(1 / (1 + math.exp(-odds)), 3)


def common_of(vectors: Vectors) -> Vectors:
    common: Vectors = vectors.mean(axis=0) * (len(vectors) > UNSEEN)
    return common


class Linker:
    """Grows a graph by one exchange at a time. It knows of no later message."""

    def __init__(self, graph: Graph) -> None:
        self.steps = list(graph.steps)
        self.vectors = graph.vectors
        self._mentions: dict[str, list[int]] = defaultdict(list)
        self._constraints: dict[str, Node] = {}
        self._anchors: dict[str, int] = {}
        for index, step in enumerate(self.steps):
            self._note(index, step)

    def add(self, exchange: Exchange, vector: Vectors) -> Step:
        first, last = exchange.messages[0], exchange.messages[-1]
        text = shorten(exchange.question.strip(), TEXT_WIDTH)
        intent = Node(f"intent:{first.position}", "intent", first.position, text)
        nodes, edges = [intent], list(self._into(intent, exchange, vector))
        for node, source in self._made_by(exchange, intent):
            nodes.append(node)
            edges.append(Edge(source, node.id, 1, "its own exchange"))
        edges += (
            Edge(node_id(anchor.parent), anchor.id, 0.5, "lineage")
            for anchor in exchange.anchors
            if anchor.parent
        )
        step = Step(first.position, last.position, last.id, nodes, edges, list(exchange.entities))
        self._note(len(self.steps), step)
        self.vectors = np.vstack([self.vectors, vector]) if self.steps else vector[None]
        self.steps.append(step)
        return step

    def parents(self, exchange: Exchange, vector: Vectors) -> dict[int, tuple[Signs, list[str]]]:
        """The candidates that the independence tests leave, and those that it refers to."""
        if not self.steps:
            return {}
        common = common_of(self.vectors)
        own = residuals(vector[None], common)[0]
        reasons = self._candidates(exchange, own)
        indexes = list(reasons)
        rows = residuals(self.vectors[indexes], common)
        left = set(thinned(own, rows))
        # Talk mostly answers what was just said, so there a slight likeness is enough.
        previous = indexes.index(len(self.steps) - 1)
        if not exchange.tables and rows[previous] @ own > SLIGHT:
            left.add(previous)
        return {
            index: (self._signs(exchange, index, float(rows[place] @ own)), reasons[index])
            for place, index in enumerate(indexes)
            if place in left or {"named", "follows", "lineage"}.intersection(reasons[index])
        }

    def _candidates(self, exchange: Exchange, own: Vectors) -> dict[int, list[str]]:
        reasons: dict[int, list[str]] = defaultdict(list)
        follows = goes_on(exchange.question) or Query(exchange.question).is_small_talk
        if RETURNS.search(exchange.question):
            follows = False
            for index in quoted(exchange.question, [step.intent.text for step in self.steps]):
                reasons[index].append("named")
        reasons[len(self.steps) - 1].append("follows" if follows else "previous")
        for index in steps_named_in(exchange.question, self.steps):
            reasons[index].append("named")
        for index in sorted(self._lineage(exchange)):
            reasons[index].append("lineage")
        for index in np.argsort(-(self.vectors @ own), kind="stable")[:RECALLED].tolist():
            reasons[index].append("recall")
        shared = [(i, e) for e in exchange.entities for i in self._mentions.get(e, [])[-MENTIONS:]]
        for index, entity in sorted(shared, reverse=True):
            if index in reasons or len(reasons) < MOST_CANDIDATES:
                reasons[index].append(f"shares “{entity}”")
        return reasons

    def _signs(self, exchange: Exchange, index: int, correlation: float) -> Signs:
        def has_other_tables(step: Step) -> bool:
            has_code = exchange.tables and any(node.kind == "anchor" for node in step.nodes)
            return bool(has_code) and set(step.entities).isdisjoint(exchange.entities)

        step, since = self.steps[index], self.steps[index + 1 :]
        rivals = len(since) - sum(map(has_other_tables, since[:NEAR]))
        ours = {name for anchor in exchange.anchors for name in anchor.names}
        theirs = {name for n in step.nodes if n.kind == "anchor" for name in names_in(n.text)}
        return Signs(
            correlation if len(self.steps) > UNSEEN else correlation / 2,
            has_other_tables(step),
            len(ours & theirs) / (len(ours | theirs) or 1),
            goes_on(exchange.question),
            not ours,
            # One that says it goes back is as likely to mean an old exchange as a new one.
            1 if RETURNS.search(exchange.question) else math.log1p(rivals + len(since) / NEAR),
        )

    def _lineage(self, exchange: Exchange) -> set[int]:
        parents = (node_id(anchor.parent) for anchor in exchange.anchors if anchor.parent)
        return {self._anchors[parent] for parent in parents if parent in self._anchors}

    def _into(self, intent: Node, exchange: Exchange, vector: Vectors) -> Iterator[Edge]:
        for index, (signs, reasons) in self.parents(exchange, vector).items():
            weight = 1 if "named" in reasons else weight_of(signs)
            step, why = self.steps[index], ", ".join(reasons)
            for node in (step.intent, *[n for n in step.nodes if n.kind == "anchor"][-1:]):
                if weight >= LEAST_WEIGHT:
                    yield Edge(node.id, intent.id, weight, why, signs.correlation)
        for entity in exchange.entities:
            if entity in self._mentions:
                yield Edge(f"entity:{entity}", intent.id, MENTION_WEIGHT, "mentioned")
        stated = (self._constraints.get(term) for term in terms_of(exchange.question))
        for id_ in dict.fromkeys(node.id for node in stated if node):
            yield Edge(id_, intent.id, MENTION_WEIGHT, "mentioned")

    def _made_by(self, exchange: Exchange, intent: Node) -> Iterator[tuple[Node, str]]:
        """Its other nodes, each with the one that it comes from."""
        for number, pin in enumerate(exchange.pins, start=1):
            id_ = f"constraint:{intent.message}.{number}"
            yield Node(id_, "constraint", intent.message, pin.entry), intent.id
        sources: dict[str, Node] = {}
        for anchor in exchange.anchors:
            position, text = anchor.message.position, shorten(anchor.original, TEXT_WIDTH)
            yield (node := Node(anchor.id, "anchor", position, text)), intent.id
            sources = dict.fromkeys(anchor.code.tables, node) | sources
        for entity in exchange.entities:
            if entity not in self._mentions:
                source = sources.get(entity, intent)
                said = (m.position for m in exchange.messages if entity in m.text.casefold())
                position = max(next(said, 0), source.message)
                yield (
                    Node(f"entity:{entity}", "entity", position, exchange.entities[entity]),
                    source.id,
                )

    def _note(self, index: int, step: Step) -> None:
        for entity in step.entities:
            self._mentions[entity].append(index)
        for node in step.nodes:
            if node.kind == "anchor":
                self._anchors[node.id] = index
            elif node.kind == "constraint":
                self._constraints |= dict.fromkeys(terms_of(node.text), node)
