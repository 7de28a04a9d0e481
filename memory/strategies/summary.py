from ctxchat.memory.assembly.selection import Selection
from ctxchat.memory.blocks.messages import new_message, preamble
from ctxchat.memory.blocks.summaries import summary_blocks
from ctxchat.memory.view import View

REMEDY = "shorten the system text or the summaries that were edited by hand, or raise budget"


def choose(view: View) -> Selection:
    """One recursive summary of all that came before."""
    plan = view.chain_plan
    blocks = [
        *preamble(view),
        *summary_blocks(view, plan.spans, is_marked=False),
        new_message(view),
    ]
    return Selection(blocks, REMEDY, plan=plan)
