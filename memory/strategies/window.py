from ctxchat.memory.assembly.assembler import NO_ROOM
from ctxchat.memory.assembly.selection import Selection
from ctxchat.memory.blocks.messages import new_message, preamble, verbatim
from ctxchat.memory.core.prompt import LeftOut
from ctxchat.memory.view import View


def choose(view: View) -> Selection:
    """The newest messages that fit."""
    # Offer a little more than the budget; the assembler finds the exact edge.
    start, offered = len(view.history), 0
    while start and offered <= view.settings.budget:
        start -= 1
        offered += view.tokens_of(view.history[start])
    blocks = [
        *preamble(view),
        *verbatim(view.history[start:], "inside the window", "whole"),
        new_message(view),
    ]
    return Selection(blocks, left_out=[LeftOut("recent", NO_ROOM, ((1, start),))] if start else [])
