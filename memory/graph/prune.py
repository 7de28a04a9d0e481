"""Prunes the graph to the subgraph that best serves the new message within a number of tokens."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from ctxchat.memory.graph.bottleneck import Bottleneck, Numbers
from ctxchat.memory.graph.dependencies import needed_steps, parent_steps
from ctxchat.memory.graph.graph import Graph, Node
from ctxchat.memory.graph.source import GraphSource
from ctxchat.memory.graph.texts import GraphTexts
from ctxchat.memory.language.terms import terms_of
from ctxchat.memory.search.anchors import anchors_by_order

MIN_PRIOR, MAX_PRIOR = 0.02, 0.05
"""The prior probability of being kept, for the least and for the most important node."""
MENTION_NEED = 0.5
"""An entity or a constraint is needed this much, relative to the exchange that mentions it."""
MAX_COVERED_BY_WORDS = 0.5
"""A node that has every term of an intent or a constraint still conveys only this share of it."""
COVERED_BY_THEME = 0.3
"""A theme conveys at least this share of each of its exchanges."""


class Piece(NamedTuple):
    """A node that may go into the prompt, with the text that it would have there."""

    node: Node
    text: str
    tokens: int
    need: float
    requires: str
    """The id of the node that must be kept with this one, or its own id."""


@dataclass(frozen=True)
class Pruned:
    graph: Graph
    pieces: Sequence[Piece]
    """The nodes that the message may need. No other node is considered."""
    keep_probabilities: Mapping[str, float]
    """By the id of each piece's node, its probability of being kept."""
    kept: Collection[str]
    room: int
    verbatim_from: int
    """The messages from this position on are sent whatever the graph says."""
    standing: Collection[str]
    """The entries of the pins that are sent whatever the graph says."""

    def fate(self, node: Node) -> Literal["kept", "sent", "pruned"]:
        """Return whether the node is sent in any case, was kept by the pruning, or was pruned.

        A node has the best fate of those that were merged into it.
        """
        also_kept, also_sent = self._stand_ins
        is_standing = node.kind == "constraint" and node.text in self.standing
        is_last = node.message >= self.verbatim_from and node.id in self.graph.index
        if is_standing or is_last or node.id in also_sent:
            return "sent"
        return "kept" if node.id in self.kept or node.id in also_kept else "pruned"

    @cached_property
    def _stand_ins(self) -> tuple[set[str], set[str]]:
        """The ids of the nodes that stand for kept ones, and for those of the last exchange."""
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
    """Choose the nodes to send for the message, in at most `room` tokens.

    The messages from the position `verbatim_from` on are sent in any case, and so are the pins
    whose entries are not in `optional_pins`.
    """
    standing = {pin.entry for pin in source.dictionary.pins}.difference(optional_pins)
    parents = parent_steps(message, graph, source.embeddings, source.scope.progress)
    first_or_last = (
        graph.index.get(match.anchor.id) for match in anchors_by_order(message, source.anchors)
    )
    parents = {index: 1.0 for index in first_or_last if index is not None} or parents
    by_id: dict[str, Piece] = {}
    for piece in _pieces(source, graph, needed_steps(parents, graph)):
        # A constraint that was since changed or withdrawn is not among the pins at all.
        is_optional = piece.node.kind != "constraint" or piece.text in optional_pins
        if is_optional and piece.node.message < verbatim_from:
            by_id.setdefault(piece.node.id, piece)
    pieces, places = list(by_id.values()), {id_: place for place, id_ in enumerate(by_id)}
    importance = np.array([graph.importance.get(id_, 0) for id_ in by_id])
    bottleneck = Bottleneck(
        np.array([piece.need for piece in pieces]),
        _coverage(pieces, graph, source.equivalents.canonical_nodes),
        MIN_PRIOR + (MAX_PRIOR - MIN_PRIOR) * importance / (importance.max(initial=0) or 1),
        np.array([float(piece.tokens) for piece in pieces]),
        [places[piece.requires] for piece in pieces],
        room,
    )
    keep = bottleneck.keep_probabilities()
    kept = {pieces[place].node.id for place in bottleneck.kept_nodes(keep)}
    probabilities = dict(zip(by_id, keep.tolist(), strict=True))
    return Pruned(graph, pieces, probabilities, kept, room, verbatim_from, standing)


def _pieces(source: GraphSource, graph: Graph, needs: Mapping[int, float]) -> Iterator[Piece]:
    """Yield the candidates from the needed steps and from their themes. Some may come twice."""
    texts, tokenizer = GraphTexts(source.scope, source.anchors), source.scope.tokenizer
    anchors = {anchor.id: anchor for anchor in source.anchors}

    def piece(node: Node, text: str, need: float, requires: Node, overhead: int = 2) -> Piece:
        return Piece(node, text, tokenizer.count(text) + overhead, need, requires.id)

    for index, need in needs.items():
        step = graph.steps[index]
        messages = step.messages(source.scope.history)
        turn_tokens = len(messages) * tokenizer.turn_tokens
        yield piece(
            step.intent, "\n".join(map(texts.gist, messages)), need, step.intent, turn_tokens
        )
        for node in step.nodes:
            if node.id in anchors:
                yield piece(node, anchors[node.id].fenced, need, step.intent)
        mentioned = [graph.nodes.get(edge.source) for edge in step.edges]
        for other in (*step.nodes, *mentioned):
            if other and other.kind in ("entity", "constraint"):
                yield piece(other, other.text, need * MENTION_NEED, other)
    for theme in graph.revision.themes:
        is_needed = any(graph.index[member] in needs for member in graph.revision.members[theme.id])
        if is_needed and (text := texts.theme(theme, graph)):
            yield piece(theme, text, 0, theme, 20)


def _coverage(pieces: Sequence[Piece], graph: Graph, equivalents: Mapping[str, str]) -> Numbers:
    """Return the matrix of how much of each column's piece is conveyed by each row's piece.

    It goes by shared terms, except that only an equivalent query conveys an anchor.
    """
    terms = [terms_of(piece.text) for piece in pieces]
    vocabulary = {term: n for n, term in enumerate(sorted(set[str]().union(*terms)))}
    has = np.zeros((len(pieces), len(vocabulary)))
    for row, piece_terms in enumerate(terms):
        has[row, [vocabulary[term] for term in piece_terms]] = 1
    shares = (has @ has.T / has.sum(axis=1).clip(1)) ** 2
    most = {
        "intent": MAX_COVERED_BY_WORDS,
        "anchor": 0,
        "entity": 1,
        "constraint": MAX_COVERED_BY_WORDS,
    }
    covers: Numbers = shares * np.array([most[piece.node.kind] for piece in pieces])
    ids = [piece.node.id for piece in pieces]
    for row, id_ in enumerate(ids):
        if members := graph.revision.members.get(id_):
            covers[row] = np.maximum(covers[row], COVERED_BY_THEME * np.isin(ids, members))
    canonical = {**equivalents, **graph.revision.merged}
    canonical_ids = np.array([canonical.get(id_, id_) for id_ in ids])
    covers[canonical_ids[:, None] == canonical_ids] = 1
    return covers
