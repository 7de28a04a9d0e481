"""A pruned graph as the blocks of a prompt."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ctxchat.memory.causal.prune import Piece, Pruned
from ctxchat.memory.causal.texts import Texts
from ctxchat.memory.messages import Message
from ctxchat.memory.prompt import Block, runs_at
from ctxchat.memory.sql.anchors import Anchor
from ctxchat.memory.strategies import parts
from ctxchat.memory.view import View

ENTITIES = "Earlier subjects: "


def blocks_of(view: View, pruned: Pruned) -> list[Block]:
    """Constraints, themes and entities, and then the exchanges in time order."""
    kept = sorted((p for p in pruned.pieces if p.node.id in pruned.kept), key=lambda p: -p.need)
    stated = {piece.text for piece in kept if piece.node.kind == "constraint"}
    pins = [pin for pin in view.dictionary.pins if pin.entry in stated]
    notes = parts.listed(view.dictionary.with_later(pins), "constraints in the graph", "Also:")
    for piece in (piece for piece in kept if piece.node.id in pruned.graph.revision.members):
        messages = Texts(view).messages(piece.node, pruned.graph)
        runs = runs_at(message.position for message in messages)
        text = parts.summary_text(runs, view.marks.apply(messages, piece.text))
        notes.append(Block("summary", text, _why(piece, pruned), messages=runs))
    if names := [piece.text for piece in kept if piece.node.kind == "entity"]:
        notes.append(Block("entities", ENTITIES + ", ".join(names), "entities in the graph"))
    intents = [p for p in kept if p.node.kind == "intent" and p.node.id in pruned.graph.index]
    return [
        *(replace(block, fit="whole", rank=parts.Rank.SUMMARY) for block in notes),
        *sorted(_exchanges(view, pruned, intents), key=lambda block: block.messages),
    ]


def _exchanges(view: View, pruned: Pruned, intents: Sequence[Piece]) -> Iterator[Block]:
    """Room that is left over goes to giving messages in full, the most needed first."""
    texts, count = Texts(view), view.memory.tokenizer.count
    spare, anchors = pruned.room - pruned.tokens, defaultdict[int, list[Anchor]](list)
    for anchor in view.anchors:
        anchors[anchor.message.position].append(anchor)

    def text_of(message: Message) -> str:
        nonlocal spare
        own = anchors[message.position]
        code = [a.fenced if a.id in pruned.kept else f"[{a.name} {a.code.about}]" for a in own]
        short = "\n".join(filter(None, [texts.gist(message), *code]))
        more = view.memory.counts.of(message) - view.memory.tokenizer.turn_tokens - count(short)
        if more > spare or any(a.is_repaired or a.id not in pruned.kept for a in own):
            return short
        spare -= max(more, 0)
        return message.text

    for rank, piece in enumerate(intents, start=parts.Rank.RECENT):
        step = pruned.graph.steps[pruned.graph.index[piece.node.id]]
        for message in step.messages(view.history):
            for block in parts.verbatim([message], _why(piece, pruned), "whole"):
                said = view.marks.apply([message], text_of(message))
                text = block.text.removesuffix(message.text) + said
                yield from [replace(block, kind="recall", text=text, rank=rank)] * bool(said)


def _why(piece: Piece, pruned: Pruned) -> str:
    return f"needed {piece.need:.2f}, kept with the chance {pruned.chances[piece.node.id]:.2f}"
