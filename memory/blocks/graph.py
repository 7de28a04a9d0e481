"""The blocks that are made of a pruned graph."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ctxchat.memory.assembly.assembler import estimate
from ctxchat.memory.blocks.messages import Rank, new_message, preamble, verbatim
from ctxchat.memory.blocks.pins import dictionary_blocks, mentioned_pin_blocks, pin_blocks
from ctxchat.memory.blocks.summaries import summary_text
from ctxchat.memory.core.messages import EXCHANGE, Message
from ctxchat.memory.core.prompt import Block, LeftOut, runs_at
from ctxchat.memory.graph.prune import Piece, Pruned, prune
from ctxchat.memory.sql.anchors import Anchor
from ctxchat.memory.view import View

MIN_SHARE = 0.4
"""The subgraph gets this share of the budget, even if a long last reply must be cut for it."""
ENTITIES_HEADING = "Earlier subjects: "


class GraphLayout(NamedTuple):
    start: list[Block]
    """The blocks that come before the subgraph."""
    pruned: Pruned
    end: list[Block]
    left_out: list[LeftOut]


def graph_layout(view: View) -> GraphLayout:
    """Choose the blocks around the subgraph, and prune the graph to the room between them."""
    # A rule is always sent. The details of one request are sent only if the graph keeps them.
    details = [pin for pin in view.dictionary.pins if pin.is_temporary]
    dictionary, waiting = dictionary_blocks(view, without={pin.key for pin in details})
    start = [*preamble(view), *dictionary]
    from_user = (m.position for m in reversed(view.history) if m.role == "user")
    verbatim_from = next(from_user, max(len(view.history) - EXCHANGE + 1, 1))
    last_exchange = view.history[verbatim_from - 1 :]
    mentioned, left_out = mentioned_pin_blocks(view, waiting)
    end = [*verbatim(last_exchange, "the last exchange", "clip"), *mentioned, new_message(view)]
    budget, tokenizer = view.settings.budget, view.tokenizer
    least_room = min(int(budget * MIN_SHARE), budget - estimate([*start, end[-1]], tokenizer))
    room = max(budget - estimate([*start, *end], tokenizer), least_room, 0)
    mentioned_keys = {key for block in mentioned for key in block.pins}
    optional = {pin.entry for pin in (*details, *waiting) if pin.key not in mentioned_keys}
    pruned = prune(view.graph_source, view.graph, view.asked, room, verbatim_from, optional)
    return GraphLayout(start, pruned, end, left_out)


def subgraph_blocks(view: View, pruned: Pruned) -> list[Block]:
    """Return the kept constraints, themes and entities, and then the exchanges in time order."""
    kept = sorted((p for p in pruned.pieces if p.node.id in pruned.kept), key=lambda p: -p.need)
    stated = {piece.text for piece in kept if piece.node.kind == "constraint"}
    pins = [pin for pin in view.dictionary.pins if pin.entry in stated]
    notes = pin_blocks(
        view.dictionary.with_doubting_pins(pins), "constraints in the graph", "Also:"
    )
    for piece in (piece for piece in kept if piece.node.id in pruned.graph.revision.members):
        messages = view.graph_texts.messages(piece.node, pruned.graph)
        runs = runs_at(message.position for message in messages)
        text = summary_text(runs, view.marks.apply(messages, piece.text))
        notes.append(Block("summary", text, _why(piece, pruned), messages=runs))
    if names := [piece.text for piece in kept if piece.node.kind == "entity"]:
        notes.append(
            Block("entities", ENTITIES_HEADING + ", ".join(names), "entities in the graph")
        )
    intents = [p for p in kept if p.node.kind == "intent" and p.node.id in pruned.graph.index]
    return [
        *(replace(block, fit="whole", rank=Rank.SUMMARY) for block in notes),
        *sorted(_exchanges(view, pruned, intents), key=lambda block: block.messages),
    ]


def _exchanges(view: View, pruned: Pruned, intents: Sequence[Piece]) -> Iterator[Block]:
    """Yield the messages of the kept exchanges as gists, or in full while there is spare room."""
    texts, count = view.graph_texts, view.tokenizer.count
    spare, anchors = pruned.room - pruned.tokens, defaultdict[int, list[Anchor]](list)
    for anchor in view.anchors:
        anchors[anchor.message.position].append(anchor)

    def text_of(message: Message) -> str:
        nonlocal spare
        its_anchors = anchors[message.position]
        code = [
            a.fenced if a.id in pruned.kept else f"[{a.name} {a.code.about}]" for a in its_anchors
        ]
        short = "\n".join(filter(None, [texts.gist(message), *code]))
        extra_tokens = view.tokens_of(message) - view.tokenizer.turn_tokens - count(short)
        if extra_tokens > spare or any(
            a.is_repaired or a.id not in pruned.kept for a in its_anchors
        ):
            return short
        spare -= max(extra_tokens, 0)
        return message.text

    for rank, piece in enumerate(intents, start=Rank.RECENT):
        step = pruned.graph.steps[pruned.graph.index[piece.node.id]]
        for message in step.messages(view.history):
            for block in verbatim([message], _why(piece, pruned), "whole"):
                marked = view.marks.apply([message], text_of(message))
                if marked:
                    text = block.text.removesuffix(message.text) + marked
                    yield replace(block, kind="recall", text=text, rank=rank)


def _why(piece: Piece, pruned: Pruned) -> str:
    probability = pruned.keep_probabilities[piece.node.id]
    return f"needed {piece.need:.2f}, kept with the chance {probability:.2f}"
