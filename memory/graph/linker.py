"""The online step: makes an exchange's nodes, and its edges from those that it depends on."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ctxchat.memory.core.protocols import Vectors
from ctxchat.memory.graph.exchanges import Exchange
from ctxchat.memory.graph.graph import Edge, Graph, Node, Step, steps_named_in
from ctxchat.memory.graph.independence import direct_dependencies, residuals
from ctxchat.memory.language.terms import terms_of
from ctxchat.memory.language.text import shorten
from ctxchat.memory.search.query import GOES_BACK, Query, is_continuation, quoted_questions
from ctxchat.memory.sql.anchors import node_id
from ctxchat.memory.sql.tokens import names_in

MAX_SIMILAR, MAX_MENTIONS, MAX_CANDIDATES = 3, 2, 9
TEXT_WIDTH = 400
RIVAL_WINDOW = 6
SLIGHT_CORRELATION = 0.05
MIN_WEIGHT = 0.05
MENTION_WEIGHT = 0.04
FEW_EXCHANGES = 4
"""Up to this many exchanges say little of what a chat has in common, so none is regressed out.

Their correlations are then too high, and count half.
"""


class EdgeFeatures(NamedTuple):
    """The features from which the weight of an edge from an earlier exchange is predicted."""

    correlation: float
    has_other_tables: float
    """Both exchanges have code, and they share no table or other entity."""
    likeness: float
    """The Jaccard similarity of the names and values in the two exchanges' code."""
    is_continuation: float
    """The new exchange is worded as a next step."""
    is_prose: float
    """The new exchange has no code."""
    rivals: float
    """The log of how many exchanges in between could be meant instead, judging by their tables."""


# These weights of a logistic regression were fitted by `training/fit_edges.py`.
BIAS, WEIGHTS = 1.9, EdgeFeatures(3.8, -4.8, -0.4, 0.6, 1.4, -2.7)


def edge_weight(features: EdgeFeatures) -> float:
    log_odds = BIAS + sum(weight * value for weight, value in zip(WEIGHTS, features, strict=True))
    return round(1 / (1 + math.exp(-log_odds)), 3)


def common_component(vectors: Vectors) -> Vectors:
    """Return what the exchanges have in common: their mean, or zeros if they are too few."""
    mean: Vectors = vectors.mean(axis=0)
    return mean if len(vectors) > FEW_EXCHANGES else np.zeros_like(mean)


class Linker:
    """Grows a graph by one exchange at a time, without looking at any later message."""

    def __init__(self, graph: Graph) -> None:
        self.steps = list(graph.steps)
        self.vectors = graph.vectors
        self._mentions: dict[str, list[int]] = defaultdict(list)
        self._constraints: dict[str, Node] = {}
        self._anchors: dict[str, int] = {}
        for index, step in enumerate(self.steps):
            self._index_step(index, step)

    def add(self, exchange: Exchange, vector: Vectors) -> Step:
        first, last = exchange.messages[0], exchange.messages[-1]
        text = shorten(exchange.question.strip(), TEXT_WIDTH)
        intent = Node(f"intent:{first.position}", "intent", first.position, text)
        nodes, edges = [intent], list(self._edges_into(intent, exchange, vector))
        for node, source in self._other_nodes(exchange, intent):
            nodes.append(node)
            edges.append(Edge(source, node.id, 1, "its own exchange"))
        edges += (
            Edge(node_id(anchor.parent), anchor.id, 0.5, "lineage")
            for anchor in exchange.anchors
            if anchor.parent
        )
        step = Step(first.position, last.position, last.id, nodes, edges, list(exchange.entities))
        self._index_step(len(self.steps), step)
        self.vectors = np.vstack([self.vectors, vector]) if self.steps else vector[None]
        self.steps.append(step)
        return step

    def parents(
        self, exchange: Exchange, vector: Vectors
    ) -> dict[int, tuple[EdgeFeatures, list[str]]]:
        """Return the steps that the exchange depends on, each with its features and the reasons.

        They are the candidates that pass the independence tests, and those that the exchange refers
        to outright.
        """
        if not self.steps:
            return {}
        common = common_component(self.vectors)
        residual = residuals(vector[None], common)[0]
        reasons = self._candidates(exchange, residual)
        indexes = list(reasons)
        rows = residuals(self.vectors[indexes], common)
        dependent = set(direct_dependencies(residual, rows))
        # Prose mostly answers what was just said, so there a slight correlation is enough.
        previous = indexes.index(len(self.steps) - 1)
        if not exchange.tables and rows[previous] @ residual > SLIGHT_CORRELATION:
            dependent.add(previous)
        return {
            index: (self._features(exchange, index, float(rows[place] @ residual)), reasons[index])
            for place, index in enumerate(indexes)
            if place in dependent or {"named", "follows", "lineage"}.intersection(reasons[index])
        }

    def _candidates(self, exchange: Exchange, residual: Vectors) -> dict[int, list[str]]:
        """Return the earlier steps that are worth testing, each with the reasons for it."""
        reasons: dict[int, list[str]] = defaultdict(list)
        follows = is_continuation(exchange.question) or Query(exchange.question).is_small_talk
        if GOES_BACK.search(exchange.question):
            follows = False
            for index in quoted_questions(
                exchange.question, [step.intent.text for step in self.steps]
            ):
                reasons[index].append("named")
        reasons[len(self.steps) - 1].append("follows" if follows else "previous")
        for index in steps_named_in(exchange.question, self.steps):
            reasons[index].append("named")
        for index in sorted(self._lineage(exchange)):
            reasons[index].append("lineage")
        for index in np.argsort(-(self.vectors @ residual), kind="stable")[:MAX_SIMILAR].tolist():
            reasons[index].append("recall")
        shared = [
            (i, e) for e in exchange.entities for i in self._mentions.get(e, [])[-MAX_MENTIONS:]
        ]
        for index, entity in sorted(shared, reverse=True):
            if index in reasons or len(reasons) < MAX_CANDIDATES:
                reasons[index].append(f"shares “{entity}”")
        return reasons

    def _features(self, exchange: Exchange, index: int, correlation: float) -> EdgeFeatures:
        def has_other_tables(step: Step) -> bool:
            has_code = exchange.tables and any(node.kind == "anchor" for node in step.nodes)
            return bool(has_code) and set(step.entities).isdisjoint(exchange.entities)

        step, since = self.steps[index], self.steps[index + 1 :]
        rivals = len(since) - sum(map(has_other_tables, since[:RIVAL_WINDOW]))
        new_names = {name for anchor in exchange.anchors for name in anchor.names}
        old_names = {name for n in step.nodes if n.kind == "anchor" for name in names_in(n.text)}
        return EdgeFeatures(
            correlation if len(self.steps) > FEW_EXCHANGES else correlation / 2,
            has_other_tables(step),
            len(new_names & old_names) / (len(new_names | old_names) or 1),
            is_continuation(exchange.question),
            not new_names,
            # A message that says "go back to" is as likely to mean an old exchange as a new one.
            1
            if GOES_BACK.search(exchange.question)
            else math.log1p(rivals + len(since) / RIVAL_WINDOW),
        )

    def _lineage(self, exchange: Exchange) -> set[int]:
        """Return the indexes of the steps with the queries that the exchange's own grew out of."""
        parents = (node_id(anchor.parent) for anchor in exchange.anchors if anchor.parent)
        return {self._anchors[parent] for parent in parents if parent in self._anchors}

    def _edges_into(self, intent: Node, exchange: Exchange, vector: Vectors) -> Iterator[Edge]:
        for index, (features, reasons) in self.parents(exchange, vector).items():
            weight = 1 if "named" in reasons else edge_weight(features)
            step, why = self.steps[index], ", ".join(reasons)
            last_anchor = [node for node in step.nodes if node.kind == "anchor"][-1:]
            if weight >= MIN_WEIGHT:
                for node in (step.intent, *last_anchor):
                    yield Edge(node.id, intent.id, weight, why, features.correlation)
        for entity in exchange.entities:
            if entity in self._mentions:
                yield Edge(f"entity:{entity}", intent.id, MENTION_WEIGHT, "mentioned")
        stated = (self._constraints.get(term) for term in terms_of(exchange.question))
        for id_ in dict.fromkeys(node.id for node in stated if node):
            yield Edge(id_, intent.id, MENTION_WEIGHT, "mentioned")

    def _other_nodes(self, exchange: Exchange, intent: Node) -> Iterator[tuple[Node, str]]:
        """Yield the exchange's constraints, anchors and new entities, each with its source's id."""
        for number, pin in enumerate(exchange.pins, start=1):
            id_ = f"constraint:{intent.message}.{number}"
            yield Node(id_, "constraint", intent.message, pin.entry), intent.id
        anchor_of_table: dict[str, Node] = {}
        for anchor in exchange.anchors:
            position, text = anchor.message.position, shorten(anchor.original, TEXT_WIDTH)
            node = Node(anchor.id, "anchor", position, text)
            yield node, intent.id
            anchor_of_table = dict.fromkeys(anchor.code.tables, node) | anchor_of_table
        for entity in exchange.entities:
            if entity not in self._mentions:
                source = anchor_of_table.get(entity, intent)
                mentions = (m.position for m in exchange.messages if entity in m.text.casefold())
                position = max(next(mentions, 0), source.message)
                node = Node(f"entity:{entity}", "entity", position, exchange.entities[entity])
                yield node, source.id

    def _index_step(self, index: int, step: Step) -> None:
        for entity in step.entities:
            self._mentions[entity].append(index)
        for node in step.nodes:
            if node.kind == "anchor":
                self._anchors[node.id] = index
            elif node.kind == "constraint":
                self._constraints |= dict.fromkeys(terms_of(node.text), node)
