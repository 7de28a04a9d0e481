from ctxchat.memory.assembly.selection import Selection
from ctxchat.memory.blocks.messages import new_message, preamble, verbatim
from ctxchat.memory.view import View

REMEDY = "`full` sends the whole chat or nothing, so raise budget or choose another strategy"


def choose(view: View) -> Selection:
    """Everything, until it no longer fits."""
    blocks = [
        *preamble(view),
        *verbatim(view.history, "everything is sent", "required"),
        new_message(view, "required"),
    ]
    return Selection(blocks, REMEDY)
