import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from ctxchat.memory.assembly.assembler import estimate, fits
from ctxchat.memory.assembly.plan import Plan
from ctxchat.memory.assembly.selection import Selection
from ctxchat.memory.blocks.code import code_references, named_tables
from ctxchat.memory.blocks.messages import HAND_SET_REMEDY, new_message, preamble, verbatim
from ctxchat.memory.blocks.pins import dictionary_blocks, fresh_pin_blocks, fresh_pins, waiting_pins
from ctxchat.memory.blocks.summaries import summary_blocks
from ctxchat.memory.blocks.work import work_blocks
from ctxchat.memory.core.messages import EXCHANGE
from ctxchat.memory.core.pin import Pin
from ctxchat.memory.core.prompt import Block, LeftOut
from ctxchat.memory.view import View

if TYPE_CHECKING:
    from ctxchat.memory.blocks.recall import Recalled

MADE_ROOM = "made room for recalled messages"
LEAST_RECALL_SHARE = 0.25
"""Of the budget. Recall may take this much even if summaries and the last reply must give way."""


class _Layout(NamedTuple):
    past: list[Block]
    recalled: list[Block]
    gave_way: list[Block] | None = None
    """The recent messages that made room, if room had to be made."""


def choose(view: View) -> Selection:
    """The whole chat while it fits; then pins, summaries, recent messages and recall."""
    return _whole_chat(view) or _following(view, view.node_plan)


def _whole_chat(view: View) -> Selection | None:
    """None if the chat does not fit, or has passed a threshold that the user set."""
    settings, tokens = view.settings, sum(view.token_counts)
    # Stored counts allow a full turn of the template for each message, which is an upper bound.
    if tokens > (settings.compact_after_tokens or 2 * settings.budget) or len(view.history) > (
        settings.compact_after_messages or len(view.history)
    ):
        return None
    selection = _following(view, Plan(waits_for_overflow=True))

    def is_needed(block: Block) -> bool:
        """Reminders of what the chat itself says are sent only if there is room to spare."""
        is_reminder = block.kind in ("pins", "actions", "latest") and block.fit != "required"
        return (
            not is_reminder
            or bool(block.source_chats)
            or (view.has_card_edits and block.kind != "pins")
        )

    if not fits([*filter(is_needed, selection.blocks)], view.tokenizer, settings.budget):
        return None
    blocks = [replace(b, fit="required") if is_needed(b) else b for b in selection.blocks]
    return dataclasses.replace(selection, blocks=blocks)


def _following(view: View, plan: Plan) -> Selection:
    """The blocks for this plan of summaries, laid out to keep the model's cache."""
    from ctxchat.memory.blocks.recall import Recalled  # Keeps NumPy out of start-up.

    # Between two compactions this much only grows at its end. All that varies comes after it.
    fresh = fresh_pins(view, plan)
    dictionary, waiting = dictionary_blocks(view, without={pin.key for pin in fresh})
    start = preamble(view)
    prefix = [
        *start,
        *dictionary,
        *summary_blocks(view, plan.spans),
        *code_references(view, plan.covered),
    ]
    recent = [
        replace(block, pins=tuple(pin.key for pin in fresh if pin.message == block.messages[0][0]))
        for block in verbatim(view.history[plan.covered :], "not yet summarised", "clip")
    ]
    recalled = Recalled(view, plan.covered)
    work, unlisted = work_blocks(view, plan.covered)
    tables = named_tables(view, start)
    end = [*tables, *recalled.pins(), *work, new_message(view)]
    if plan.waits_for_overflow:
        layout = _Layout([*prefix, *recent], recalled.best_within(recent, view.settings.budget))
    else:
        layout = _lay_out(view, recalled, prefix, fresh, recent, end)

    blocks = [*layout.past, *layout.recalled, *end]
    sent = {key for block in blocks for key in block.pins}
    left_out = [
        *recalled.left_out(blocks),
        *unlisted,
        *(LeftOut("recent", MADE_ROOM, block.messages) for block in layout.gave_way or ()),
        *waiting_pins(sum(pin.key not in sent for pin in (*waiting, *fresh))),
    ]
    made_room = layout.gave_way is not None
    return Selection(blocks, HAND_SET_REMEDY, left_out, plan, made_room=made_room)


def _lay_out(
    view: View,
    recalled: "Recalled",
    prefix: list[Block],
    fresh: Sequence[Pin],
    recent: list[Block],
    end: list[Block],
) -> _Layout:
    """Recall goes in the free room if it fits, or else in that of all but the last exchange."""

    def room_beside(blocks: Sequence[Block]) -> int:
        return view.settings.budget - estimate([*blocks, *end], view.tokenizer)

    past = [*prefix, *recent]
    blocks = recalled.all_within(past, room := room_beside(past))
    # Going back to the roomy layout would throw away what the model has read for the draft.
    is_read = any(block.messages[0][0] in view.prefill.recalled for block in blocks or ())
    if blocks is not None and not (view.prefill.made_room and is_read):
        return _Layout(
            past if room >= 0 else [*prefix, *fresh_pin_blocks(view, fresh), *recent], blocks
        )

    past = [*prefix, *fresh_pin_blocks(view, fresh), *recent[-EXCHANGE:]]
    certain = [block for block in past if block.fit == "required"]
    room = room_beside(past)
    least = max(int(view.settings.budget * LEAST_RECALL_SHARE), recalled.least_room())
    least = min(least, room_beside(certain))
    # A summary that may have to go cannot stand in for the messages that it quotes.
    in_view = past if room >= least else [block for block in past if block.kind != "summary"]
    blocks = recalled.best_within(in_view, max(room, least))
    back = {block.messages for block in blocks}
    return _Layout(past, blocks, [b for b in recent[:-EXCHANGE] if b.messages not in back])
