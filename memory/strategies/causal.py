from ctxchat.memory.assembly.selection import Selection
from ctxchat.memory.blocks.messages import HAND_SET_REMEDY, messages_left_out
from ctxchat.memory.core.prompt import LeftOut
from ctxchat.memory.view import View


def choose(view: View) -> Selection:
    """The earlier exchanges that the message depends on, from a graph pruned to the budget."""
    from ctxchat.memory.blocks.graph import graph_layout, subgraph_blocks  # It needs NumPy.

    start, pruned, end, unsent_pins = graph_layout(view)
    blocks = [*start, *subgraph_blocks(view, pruned), *end]
    left_out = messages_left_out(view, blocks, "pruned from the graph")
    for piece in pruned.pieces:
        node = piece.node
        if node.kind == "anchor" and piece.need == 1 and node.id not in pruned.kept:
            why = f"its {piece.tokens:,} tokens go whole or not at all"
            left_out.append(LeftOut("anchor", why, ((node.message, node.message),)))
    steps = [
        ("link", f"{len(pruned.graph.nodes):,} nodes, of which {len(pruned.pieces)} may be needed"),
        ("prune", f"{len(pruned.kept)} kept, in {pruned.tokens:,} of {pruned.room:,} tokens"),
    ]
    return Selection(blocks, HAND_SET_REMEDY, [*left_out, *unsent_pins], steps=steps)
