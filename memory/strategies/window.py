from ctxchat.memory.assembler import NO_ROOM, Selection
from ctxchat.memory.prompt import LeftOut
from ctxchat.memory.strategies import parts
from ctxchat.memory.view import View


def choose(view: View) -> Selection:
    """The newest messages that fit."""
    # Offer a little more than the budget; the assembler finds the exact edge.
    start, offered = len(view.history), 0
    while start and offered <= view.settings.budget:
        start -= 1
        offered += view.memory.counts.of(view.history[start])
    blocks = [
        *parts.preamble(view),
        *parts.verbatim(view.history[start:], "inside the window", "whole"),
        parts.new_message(view),
    ]
    return Selection(blocks, left_out=[LeftOut("recent", NO_ROOM, ((1, start),))] if start else [])
