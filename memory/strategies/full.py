from ctxchat.memory.assembler import Selection
from ctxchat.memory.strategies import parts
from ctxchat.memory.view import View

REMEDY = "`full` sends the whole chat or nothing, so raise budget or choose another strategy"


def choose(view: View) -> Selection:
    """Everything, until it no longer fits."""
    blocks = [
        *parts.preamble(view),
        *parts.verbatim(view.history, "everything is sent", "required"),
        parts.new_message(view, "required"),
    ]
    return Selection(blocks, REMEDY)
