from ctxchat.memory.assembler import Selection
from ctxchat.memory.strategies import parts
from ctxchat.memory.view import View

REMEDY = "shorten the system text or the summaries that were edited by hand, or raise budget"


def choose(view: View) -> Selection:
    """One recursive summary of all that came before."""
    plan = view.memory.planner.chain(view.history, view.settings, view.progress)
    blocks = [
        *parts.preamble(view),
        *parts.summary_nodes(view, plan.spans, is_marked=False),
        parts.new_message(view),
    ]
    return Selection(blocks, REMEDY, plan=plan)
