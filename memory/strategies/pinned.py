from ctxchat.memory.assembly.selection import Selection
from ctxchat.memory.blocks.messages import HAND_SET_REMEDY, new_message, preamble, verbatim
from ctxchat.memory.blocks.pins import dictionary_blocks, mentioned_pin_blocks
from ctxchat.memory.blocks.summaries import summary_blocks
from ctxchat.memory.view import View


def choose(view: View) -> Selection:
    """Pinned constraints, summaries of old messages, and recent ones word for word."""
    # The pins come first, so that no message is summarised before it has been read for them.
    dictionary, waiting = dictionary_blocks(view)
    recalled, left_out = mentioned_pin_blocks(view, waiting)
    plan = view.node_plan
    blocks = [
        *preamble(view),
        *dictionary,
        *summary_blocks(view, plan.spans),
        *verbatim(view.history[plan.covered :], "not yet summarised", "clip"),
        *recalled,
        new_message(view),
    ]
    return Selection(blocks, HAND_SET_REMEDY, left_out, plan)
