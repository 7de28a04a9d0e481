from ctxchat.memory.assembler import Selection
from ctxchat.memory.strategies import parts
from ctxchat.memory.view import View


def choose(view: View) -> Selection:
    """Pinned constraints, summaries of old messages, and recent ones word for word."""
    # The pins come first, so that no message is summarised before it has been read for them.
    dictionary, waiting = parts.dictionary(view)
    recalled, left_out = parts.recall_pins(view, waiting)
    plan = view.memory.planner.nodes(view.history, view.settings, view.progress)
    blocks = [
        *parts.preamble(view),
        *dictionary,
        *parts.summary_nodes(view, plan.spans),
        *parts.verbatim(view.history[plan.covered :], "not yet summarised", "clip"),
        *recalled,
        parts.new_message(view),
    ]
    return Selection(blocks, parts.HAND_SET_REMEDY, left_out, plan)
