"""Prunes the graph to the subgraph that tells most about the coming intent within a room."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from ctxchat.memory.graph.bottleneck import Bottleneck, Numbers
from ctxchat.memory.graph.dependencies import line_of, parents_of
from ctxchat.memory.graph.graph import Graph, Node
from ctxchat.memory.graph.source import GraphSource
from ctxchat.memory.graph.texts import GraphTexts
from ctxchat.memory.language.terms import terms_of
from ctxchat.memory.search.anchors import by_place

LEAST_PRIOR, MOST_PRIOR = 0.02, 0.05
"""Of being kept, for the least and for the most important node."""
MENTIONED = 0.5
"""The need for an entity or a constraint, against that for the exchange which has it."""
IN_OTHER_WORDS, IN_THEME = 0.5, 0.3
"""The most that a node tells of an intent which is not itself."""


class Piece(NamedTuple):
    """A node, as a prompt would have it."""

    node: Node
    text: str
    tokens: int
    need: float
    requires: str


@dataclass(frozen=True)
class Pruned:
    graph: Graph
    pieces: Sequence[Piece]
    """The nodes that it may need. The rest are pruned without more ado."""
    chances: Mapping[str, float]
    kept: Collection[str]
    room: int
    verbatim_from: int
    standing: Collection[str]
    """The pins that are sent whatever the graph says."""

    def fate(self, node: Node) -> Literal["kept", "sent", "pruned"]:
        """A node has the best fate of those that were merged into it."""
        is_standing = node.kind == "constraint" and node.text in self.standing
        is_last = node.message >= self.verbatim_from and node.id in self.graph.index
        if is_standing or is_last or node.id in self._stand_ins[1]:
            return "sent"
        return "kept" if node.id in self.kept or node.id in self._stand_ins[0] else "pruned"

    @cached_property
    def _stand_ins(self) -> tuple[set[str], set[str]]:
        """For merged nodes that are kept, and for those of the last exchange."""
        merged, steps = self.graph.revision.merged, self.graph.steps[-1:]
        last = [
            node.id for step in steps for node in step.nodes if node.message >= self.verbatim_from
        ]
        kept, sent = ({merged[id_] for id_ in ids if id_ in merged} for ids in (self.kept, last))
        return kept, sent

    @property
    def tokens(self) -> int:
        return sum(piece.tokens for piece in self.pieces if piece.node.id in self.kept)


def prune(
    source: GraphSource,
    graph: Graph,
    message: str,
    room: int,
    verbatim_from: int,
    optional_pins: Collection[str],
) -> Pruned:
    """Messages from the position `verbatim_from` on are sent anyway, as are the other pins."""
    standing = {pin.entry for pin in source.dictionary.pins}.difference(optional_pins)
    parents = parents_of(message, graph, source.embeddings, source.scope.progress)
    placed = (graph.index.get(match.anchor.id) for match in by_place(message, source.anchors))
    parents = {index: 1.0 for index in placed if index is not None} or parents
    found: dict[str, Piece] = {}
    for piece in _pieces(source, graph, line_of(parents, graph)):
        # A constraint that was since changed or withdrawn is not among the pins at all.
        is_open = piece.node.kind != "constraint" or piece.text in optional_pins
        if is_open and piece.node.message < verbatim_from:
            found.setdefault(piece.node.id, piece)
    pieces, places = list(found.values()), {id_: place for place, id_ in enumerate(found)}
    importance = np.array([graph.importance.get(id_, 0) for id_ in found])
    bottleneck = Bottleneck(
        np.array([piece.need for piece in pieces]),
        _tells(pieces, graph, source.equivalents.canonical_nodes),
        LEAST_PRIOR + (MOST_PRIOR - LEAST_PRIOR) * importance / (importance.max(initial=0) or 1),
        np.array([float(piece.tokens) for piece in pieces]),
        [places[piece.requires] for piece in pieces],
        room,
    )
    chances = bottleneck.chances()
    kept = {pieces[place].node.id for place in bottleneck.rounded(chances)}
    by_id = dict(zip(found, chances.tolist(), strict=True))
    return Pruned(graph, pieces, by_id, kept, room, verbatim_from, standing)


def _pieces(source: GraphSource, graph: Graph, needs: Mapping[int, float]) -> Iterator[Piece]:
    texts, tokenizer = GraphTexts(source.scope, source.anchors), source.scope.tokenizer
    anchors = {anchor.id: anchor for anchor in source.anchors}

    def piece(node: Node, text: str, need: float, requires: Node, frame: int = 2) -> Piece:
        return Piece(node, text, tokenizer.count(text) + frame, need, requires.id)

    for index, need in needs.items():
        step = graph.steps[index]
        messages = step.messages(source.scope.history)
        frames = len(messages) * tokenizer.turn_tokens
        yield piece(step.intent, "\n".join(map(texts.gist, messages)), need, step.intent, frames)
        for node in step.nodes:
            if node.id in anchors:
                yield piece(node, anchors[node.id].fenced, need, step.intent)
        mentioned = [graph.nodes.get(edge.source) for edge in step.edges]
        for other in (*step.nodes, *mentioned):
            if other and other.kind in ("entity", "constraint"):
                yield piece(other, other.text, need * MENTIONED, other)
    for theme in graph.revision.themes:
        is_needed = any(graph.index[member] in needs for member in graph.revision.members[theme.id])
        if is_needed and (text := texts.theme(theme, graph)):
            yield piece(theme, text, 0, theme, 20)


def _tells(pieces: Sequence[Piece], graph: Graph, equivalents: Mapping[str, str]) -> Numbers:
    """How much of each column's node its row's node tells. Only an equivalent tells an anchor."""
    words = [terms_of(piece.text) for piece in pieces]
    vocabulary = {word: n for n, word in enumerate(sorted(set[str]().union(*words)))}
    has = np.zeros((len(pieces), len(vocabulary)))
    for row, own in enumerate(words):
        has[row, [vocabulary[word] for word in own]] = 1
    shares = (has @ has.T / has.sum(axis=1).clip(1)) ** 2
    most = {"intent": IN_OTHER_WORDS, "anchor": 0, "entity": 1, "constraint": IN_OTHER_WORDS}
    tells: Numbers = shares * np.array([most[piece.node.kind] for piece in pieces])
    ids = [piece.node.id for piece in pieces]
    for row, id_ in enumerate(ids):
        if members := graph.revision.members.get(id_):
            tells[row] = np.maximum(tells[row], IN_THEME * np.isin(ids, members))
    firsts = {**equivalents, **graph.revision.merged}
    same = np.array([firsts.get(id_, id_) for id_ in ids])
    tells[same[:, None] == same] = 1
    return tells
