"""A pruned graph as the blocks of a prompt."""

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

LEAST_SHARE = 0.4
"""Of the budget, for the subgraph, even if a long last reply must be cut for it."""
ENTITIES = "Earlier subjects: "


class GraphLayout(NamedTuple):
    start: list[Block]
    """The blocks that come before the subgraph."""
    pruned: Pruned
    end: list[Block]
    left_out: list[LeftOut]


def graph_layout(view: View) -> GraphLayout:
    """Choose the blocks around the subgraph, and prune the graph to the room between them."""
    # A rule holds whatever the subject. Only the details of a request belong to one line.
    details = [pin for pin in view.dictionary.pins if pin.is_passing]
    dictionary, waiting = dictionary_blocks(view, without={pin.key for pin in details})
    start = [*preamble(view), *dictionary]
    asked = (m.position for m in reversed(view.history) if m.role == "user")
    last = view.history[next(asked, max(len(view.history) - EXCHANGE + 1, 1)) - 1 :]
    recalled, outside = mentioned_pin_blocks(view, waiting)
    end = [*verbatim(last, "the last exchange", "clip"), *recalled, new_message(view)]
    budget, tokenizer = view.settings.budget, view.tokenizer
    least = min(int(budget * LEAST_SHARE), budget - estimate([*start, end[-1]], tokenizer))
    room = max(budget - estimate([*start, *end], tokenizer), least, 0)
    first = len(view.history) - len(last) + 1
    back = {key for block in recalled for key in block.pins}
    optional = {pin.entry for pin in (*details, *waiting) if pin.key not in back}
    pruned = prune(view.graph_source, view.graph, view.asked, room, first, optional)
    return GraphLayout(start, pruned, end, outside)


def subgraph_blocks(view: View, pruned: Pruned) -> list[Block]:
    """Constraints, themes and entities, and then the exchanges in time order."""
    kept = sorted((p for p in pruned.pieces if p.node.id in pruned.kept), key=lambda p: -p.need)
    stated = {piece.text for piece in kept if piece.node.kind == "constraint"}
    pins = [pin for pin in view.dictionary.pins if pin.entry in stated]
    notes = pin_blocks(view.dictionary.with_later(pins), "constraints in the graph", "Also:")
    for piece in (piece for piece in kept if piece.node.id in pruned.graph.revision.members):
        messages = view.graph_texts.messages(piece.node, pruned.graph)
        runs = runs_at(message.position for message in messages)
        text = summary_text(runs, view.marks.apply(messages, piece.text))
        notes.append(Block("summary", text, _why(piece, pruned), messages=runs))
    if names := [piece.text for piece in kept if piece.node.kind == "entity"]:
        notes.append(Block("entities", ENTITIES + ", ".join(names), "entities in the graph"))
    intents = [p for p in kept if p.node.kind == "intent" and p.node.id in pruned.graph.index]
    return [
        *(replace(block, fit="whole", rank=Rank.SUMMARY) for block in notes),
        *sorted(_exchanges(view, pruned, intents), key=lambda block: block.messages),
    ]


def _exchanges(view: View, pruned: Pruned, intents: Sequence[Piece]) -> Iterator[Block]:
    """Room that is left over goes to giving messages in full, the most needed first."""
    texts, count = view.graph_texts, view.tokenizer.count
    spare, anchors = pruned.room - pruned.tokens, defaultdict[int, list[Anchor]](list)
    for anchor in view.anchors:
        anchors[anchor.message.position].append(anchor)

    def text_of(message: Message) -> str:
        nonlocal spare
        own = anchors[message.position]
        code = [a.fenced if a.id in pruned.kept else f"[{a.name} {a.code.about}]" for a in own]
        short = "\n".join(filter(None, [texts.gist(message), *code]))
        more = view.tokens_of(message) - view.tokenizer.turn_tokens - count(short)
        if more > spare or any(a.is_repaired or a.id not in pruned.kept for a in own):
            return short
        spare -= max(more, 0)
        return message.text

    for rank, piece in enumerate(intents, start=Rank.RECENT):
        step = pruned.graph.steps[pruned.graph.index[piece.node.id]]
        for message in step.messages(view.history):
            for block in verbatim([message], _why(piece, pruned), "whole"):
                said = view.marks.apply([message], text_of(message))
                text = block.text.removesuffix(message.text) + said
                yield from [replace(block, kind="recall", text=text, rank=rank)] * bool(said)


def _why(piece: Piece, pruned: Pruned) -> str:
    return f"needed {piece.need:.2f}, kept with the chance {pruned.chances[piece.node.id]:.2f}"
