import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from ctxchat.memory.assembly.assembler import estimate, fits
from ctxchat.memory.assembly.plan import Plan
from ctxchat.memory.assembly.selection import Selection
from ctxchat.memory.blocks.code import code_references, named_tables
from ctxchat.memory.blocks.messages import (
    HAND_SET_REMEDY,
    new_message,
    preamble,
    today_blocks,
    verbatim,
)
from ctxchat.memory.blocks.pins import (
    dictionary_blocks,
    new_pin_blocks,
    pins_left_out,
    pins_since_compaction,
)
from ctxchat.memory.blocks.summaries import summary_blocks
from ctxchat.memory.blocks.work import work_blocks
from ctxchat.memory.core.messages import EXCHANGE
from ctxchat.memory.core.pin import Pin
from ctxchat.memory.core.prompt import Block, LeftOut
from ctxchat.memory.view import View

if TYPE_CHECKING:
    from ctxchat.memory.blocks.recall import Recall

MADE_ROOM = "made room for recalled messages"
MIN_RECALL_SHARE = 0.25
"""Recall may take this share of the budget, even if summaries and the last reply must give way."""


class _Layout(NamedTuple):
    past: list[Block]
    """The blocks that come before the recalled messages."""
    recalled: list[Block]
    displaced: Sequence[Block] = ()
    """The recent messages that were dropped for recall."""


def choose(view: View) -> Selection:
    """The whole chat while it fits; then pins, summaries, recent messages and recall."""
    return _whole_chat(view) or _selection_for(view, view.node_plan)


def _whole_chat(view: View) -> Selection | None:
    """Select the whole chat, or return None if it does not fit or is past the user's threshold."""
    settings, tokens = view.settings, sum(view.token_counts)
    # Stored counts allow a full turn of the template for each message, which is an upper bound.
    most_tokens = settings.compact_after_tokens or 2 * settings.budget
    most_messages = settings.compact_after_messages or len(view.history)
    if tokens > most_tokens or len(view.history) > most_messages:
        return None
    selection = _selection_for(view, Plan(waits_for_overflow=True))

    def is_needed(block: Block) -> bool:
        """Reminders of what the chat itself says are sent only if there is room to spare."""
        is_reminder = (
            block.kind in ("pins", "actions", "latest", "date") and block.fit != "required"
        )
        return (
            not is_reminder
            or bool(block.source_chats)
            or (bool(view.card_edits) and block.kind not in ("pins", "date"))
        )

    if not fits([*filter(is_needed, selection.blocks)], view.tokenizer, settings.budget):
        return None
    blocks = [replace(b, fit="required") if is_needed(b) else b for b in selection.blocks]
    return dataclasses.replace(selection, blocks=blocks)


def _selection_for(view: View, plan: Plan) -> Selection:
    """Select the blocks for this plan of summaries, in an order that keeps the KV cache valid."""
    from ctxchat.memory.blocks.recall import Recall  # Keeps NumPy out of start-up.

    # Between two compactions, the prefix and the recent messages only grow at their end. All that
    # varies from turn to turn comes after them.
    new_pins = pins_since_compaction(view, plan)
    dictionary, waiting = dictionary_blocks(view, without={pin.key for pin in new_pins})
    start = preamble(view)
    prefix = [
        *start,
        *dictionary,
        *summary_blocks(view, plan.spans),
        *code_references(view, plan.covered),
    ]
    recent = [
        replace(
            block, pins=tuple(pin.key for pin in new_pins if pin.message == block.messages[0][0])
        )
        for block in verbatim(view.history[plan.covered :], "not yet summarised", "clip")
    ]
    recalled = Recall(view, plan.covered)
    work, unlisted = work_blocks(view, plan.covered)
    tables = named_tables(view, start)
    end = [*tables, *recalled.pins(), *work, *today_blocks(view), new_message(view)]
    if plan.waits_for_overflow:
        layout = _Layout([*prefix, *recent], recalled.best_within(recent, view.settings.budget))
    else:
        layout = _lay_out(view, recalled, prefix, new_pins, recent, end)

    blocks = [*layout.past, *layout.recalled, *end]
    sent = {key for block in blocks for key in block.pins}
    left_out = [
        *recalled.left_out(blocks),
        *unlisted,
        *(LeftOut("recent", MADE_ROOM, block.messages) for block in layout.displaced),
        *pins_left_out(sum(pin.key not in sent for pin in (*waiting, *new_pins))),
    ]
    return Selection(blocks, HAND_SET_REMEDY, left_out, plan)


def _lay_out(
    view: View,
    recalled: "Recall",
    prefix: list[Block],
    new_pins: Sequence[Pin],
    recent: list[Block],
    end: list[Block],
) -> _Layout:
    """Put recall in the free room, or else drop the recent messages before the last exchange."""

    def room_beside(blocks: Sequence[Block]) -> int:
        return view.settings.budget - estimate([*blocks, *end], view.tokenizer)

    past = [*prefix, *recent]
    room = room_beside(past)
    blocks = recalled.all_within(past, room)
    if blocks is not None:
        if room < 0:  # The assembler may drop the messages that state the new pins.
            past = [*prefix, *new_pin_blocks(view, new_pins), *recent]
        return _Layout(past, blocks)

    past = [*prefix, *new_pin_blocks(view, new_pins), *recent[-EXCHANGE:]]
    required = [block for block in past if block.fit == "required"]
    room = room_beside(past)
    least_room = max(int(view.settings.budget * MIN_RECALL_SHARE), recalled.least_room())
    least_room = min(least_room, room_beside(required))
    # A summary that may be dropped cannot stand in for the messages that it quotes.
    in_view = past if room >= least_room else [block for block in past if block.kind != "summary"]
    blocks = recalled.best_within(in_view, max(room, least_room))
    return _Layout(past, blocks, recent[:-EXCHANGE])
