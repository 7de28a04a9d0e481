from collections.abc import Sequence

from msgspec.structs import replace

from ctxchat.memory.assembler import Selection, estimate
from ctxchat.memory.messages import EXCHANGE
from ctxchat.memory.pins.pin import Pin
from ctxchat.memory.prompt import Block, LeftOut
from ctxchat.memory.strategies import parts
from ctxchat.memory.summaries.plan import Plan
from ctxchat.memory.view import View

NEW_PINS = "Lately, the user has also told you:"
MADE_ROOM = "made room for recalled messages"
LEAST_RECALL_SHARE = 0.25
"""Of the budget. Recall may take this much even if summaries and the last reply must give way."""


def choose(view: View) -> Selection:
    """Pins, summaries, recent messages and recall, laid out to keep the model's cache."""
    from ctxchat.memory.strategies.recalled import Recalled  # Keeps NumPy out of start-up.

    # Between two compactions this much only grows at its end. All that varies comes after it.
    plan = view.memory.planner.nodes(view.history, view.settings, view.progress)
    fresh = _fresh_pins(view, plan)
    dictionary, waiting = parts.dictionary(view, without={pin.key for pin in fresh})
    prefix = [*parts.system_text(view), *dictionary, *parts.summary_nodes(view, plan.spans)]
    recent = [
        replace(block, pins=tuple(pin.key for pin in fresh if pin.message == block.messages[0][0]))
        for block in parts.verbatim(view.history[plan.covered :], "not yet summarised", "clip")
    ]
    recalled, message = Recalled(view, plan.covered), parts.new_message(view)

    def room_beside(blocks: Sequence[Block]) -> int:
        return view.settings.budget - estimate([*blocks, message], view.memory.tokenizer)

    pins, left_out = recalled.pins(), recalled.left_out()
    room = room_beside([*prefix, *recent, *pins])
    passages = recalled.passages([*prefix, *recent], room)
    made_room = passages.lacked_room or (view.ahead.made_room and bool(view.message))
    if room < 0 or made_room:
        prefix += parts.listed(fresh, "new pins, whose sources may be out of view", NEW_PINS)
    if made_room:
        older, recent = recent[:-EXCHANGE], recent[-EXCHANGE:]
        required = [block for block in prefix if block.fit == "required"]
        least = min(int(view.settings.budget * LEAST_RECALL_SHARE), room_beside([*required, *pins]))
        room = max(room_beside([*prefix, *recent, *pins]), least)
        passages = recalled.passages([*prefix, *recent], room)
        back = {block.messages for block in passages.blocks}
        gone = (block.messages for block in older if block.messages not in back)
        left_out += (LeftOut("recent", MADE_ROOM, messages) for messages in gone)
    sent = {key for block in pins for key in block.pins}
    left_out += parts.outside(sum(pin.key not in sent for pin in waiting))
    blocks = [*prefix, *recent, *passages.blocks, *pins, message]
    return Selection(
        blocks,
        parts.HAND_SET_REMEDY,
        left_out,
        plan,
        embeds=plan.covered > 0,
        reads_ahead=True,
        made_room=made_room,
    )


def _fresh_pins(view: View, plan: Plan) -> list[Pin]:
    """Automatic pins that were first stated since the last compaction.

    Their sources are still in view, so they can wait for the next one, which changes the prefix
    anyway. A correction or an edit cannot wait: the prefix would go on stating the old value.
    """
    since, dictionary = plan.compacted_at.position if plan.compacted_at else 0, view.dictionary
    return [
        pin
        for pin in dictionary.pins
        if (pin.message or 0) > since
        and all(
            not event.by_hand and (not event.pin or event.pin.changed_at > since)
            for event in dictionary.history_of(pin.key)
        )
    ]
