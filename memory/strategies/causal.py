from typing import TYPE_CHECKING

from ctxchat.memory.assembler import Selection, estimate
from ctxchat.memory.messages import EXCHANGE
from ctxchat.memory.prompt import Block, LeftOut
from ctxchat.memory.strategies import parts
from ctxchat.memory.view import View

if TYPE_CHECKING:
    from ctxchat.memory.causal.prune import Pruned

LEAST_SHARE = 0.4
"""Of the budget, for the subgraph, even if a long last reply must be cut for it."""


def choose(view: View) -> Selection:
    """The earlier exchanges that the message depends on, from a graph pruned to the budget."""
    # These keep NumPy out of start-up.
    from ctxchat.memory.causal.subgraph import blocks_of
    from ctxchat.memory.causal.texts import Texts

    start, pruned, end, outside = _around(view)
    blocks = [*start, *blocks_of(view, pruned), *end]
    left_out = parts.not_recalled(view, blocks, "pruned from the graph")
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
    return Selection(
        blocks,
        parts.HAND_SET_REMEDY,
        [*left_out, *outside],
        embeds=True,
        steps=steps,
        chores=[lambda _: view.twins.prove(view.progress), Texts(view).write_gists],
        consolidates=True,
    )


def pruned_for(view: View) -> "Pruned":
    return _around(view)[1]


def _around(view: View) -> tuple[list[Block], "Pruned", list[Block], list[LeftOut]]:
    """What comes before the subgraph, the subgraph, what follows, and the pins that wait."""
    from ctxchat.memory.causal.prune import prune

    # A rule holds whatever the subject. Only the details of a request belong to one line.
    details = [pin for pin in view.dictionary.pins if pin.is_passing]
    dictionary, waiting = parts.dictionary(view, without={pin.key for pin in details})
    start = [*parts.preamble(view), *dictionary]
    asked = (m.position for m in reversed(view.history) if m.role == "user")
    last = view.history[next(asked, max(len(view.history) - EXCHANGE + 1, 1)) - 1 :]
    recalled, outside = parts.recall_pins(view, waiting)
    end = [*parts.verbatim(last, "the last exchange", "clip"), *recalled, parts.new_message(view)]
    budget, tokenizer = view.settings.budget, view.memory.tokenizer
    least = min(int(budget * LEAST_SHARE), budget - estimate([*start, end[-1]], tokenizer))
    room = max(budget - estimate([*start, *end], tokenizer), least, 0)
    first = len(view.history) - len(last) + 1
    back = {key for block in recalled for key in block.pins}
    optional = {pin.entry for pin in (*details, *waiting) if pin.key not in back}
    return start, prune(view, room, first, optional), end, outside
