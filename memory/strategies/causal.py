from ctxchat.memory.assembly.selection import Selection
from ctxchat.memory.blocks.messages import HAND_SET_REMEDY, not_recalled
from ctxchat.memory.core.prompt import LeftOut
from ctxchat.memory.view import View


def choose(view: View) -> Selection:
    """The earlier exchanges that the message depends on, from a graph pruned to the budget."""
    from ctxchat.memory.blocks.graph import graph_layout, subgraph_blocks  # It needs NumPy.

    start, pruned, end, outside = graph_layout(view)
    blocks = [*start, *subgraph_blocks(view, pruned), *end]
    left_out = not_recalled(view, blocks, "pruned from the graph")
    left_out += (
        LeftOut(
            "anchor", f"its {p.tokens:,} tokens go whole or not at all", ((p.node.message,) * 2,)
        )
        for p in pruned.pieces
        if p.node.kind == "anchor" and p.need == 1 and p.node.id not in pruned.kept
    )
    steps = [
        ("link", f"{len(pruned.graph.nodes):,} nodes, of which {len(pruned.pieces)} may be needed"),
        ("prune", f"{len(pruned.kept)} kept, in {pruned.tokens:,} of {pruned.room:,} tokens"),
    ]
    return Selection(blocks, HAND_SET_REMEDY, [*left_out, *outside], steps=steps)
