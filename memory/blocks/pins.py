"""The blocks that list pins."""

from collections.abc import Collection, Sequence
from itertools import takewhile

from ctxchat.memory.assembly.plan import Plan
from ctxchat.memory.assembly.room import Room
from ctxchat.memory.blocks.messages import beside_message
from ctxchat.memory.core.pin import Pin
from ctxchat.memory.core.prompt import Block, LeftOut, runs_at
from ctxchat.memory.search.pins import pins_mentioned
from ctxchat.memory.view import View

PINS_HEADING = "What the user has told you. It still applies:"
PINS_SHARE = 0.25
"""Automatic pins get this share of the room that the system text and the locked pins leave."""
NEW_PINS_HEADING = "Lately, the user has also told you:"
NEW_PINS_SHARE = 0.1


def dictionary_blocks(view: View, without: Collection[str] = ()) -> tuple[list[Block], list[Pin]]:
    """Return the block that lists the pins, and the waiting pins, which found no room in it.

    Locked pins are always listed. The others get a share of the budget by priority, except for
    those whose keys are in `without`.
    """
    count, with_doubting_pins = view.tokenizer.count, view.dictionary.with_doubting_pins
    locked = [pin for pin in view.dictionary.pins if pin.locked]
    room = Room(view.settings.budget - count(view.settings.system), count)
    room.reserve(*(pin.line for pin in locked))
    room.left *= PINS_SHARE
    listed_keys = {pin.key for pin in locked}
    for pin in view.dictionary.by_priority:
        if not pin.locked and pin.key not in without:
            added = (p for p in with_doubting_pins([pin]) if p.key not in listed_keys or p is pin)
            if not room.take(*(p.line for p in added)):
                break
            listed_keys.add(pin.key)
    shown = with_doubting_pins(pin for pin in view.dictionary.pins if pin.key in listed_keys)
    waiting = [p for p in view.dictionary.pins if p.key not in listed_keys and p.key not in without]
    return pin_blocks(shown, "the dictionary"), waiting


def pin_blocks(pins: Sequence[Pin], why: str, heading: str = PINS_HEADING) -> list[Block]:
    text = "\n".join([heading, *(pin.line for pin in pins)])
    keys = tuple(pin.key for pin in pins)
    source_chats = tuple(dict.fromkeys(pin.source_chat.chat for pin in pins if pin.source_chat))
    sources = runs_at(pin.message for pin in pins if pin.message)
    block = Block("pins", text, why, messages=sources, pins=keys, source_chats=source_chats)
    return [block] if pins else []


def pins_left_out(waiting: int) -> list[LeftOut]:
    why = f"{waiting} wait outside, as the dictionary's share is full"
    return [LeftOut("pins", why)] if waiting else []


def mentioned_pin_blocks(view: View, waiting: Sequence[Pin]) -> tuple[list[Block], list[LeftOut]]:
    """Bring back the waiting pins that the new message mentions, and report the rest."""
    pins = pins_mentioned(view.message, waiting)
    blocks = pin_blocks(
        view.dictionary.with_doubting_pins(pins), "waiting pins that the message mentions"
    )
    return beside_message(blocks, "recall"), pins_left_out(len(waiting) - len(pins))


def pins_since_compaction(view: View, plan: Plan) -> list[Pin]:
    """Return the automatic pins that were first stated since the last compaction.

    Their messages are still in view, so these pins can stay out of the prompt's prefix until the
    next compaction, which invalidates the KV cache anyway. A correction or an edit cannot wait,
    since the prefix would go on stating the old value.
    """
    since, dictionary = plan.compacted_at.position if plan.compacted_at else 0, view.dictionary
    earlier = {pin.key for pin in dictionary.pins if (pin.message or 0) <= since}
    doubting = {later.key for key, later in dictionary.doubts.items() if key in earlier}
    return [
        pin
        for pin in dictionary.pins
        if (pin.message or 0) > since
        # The dictionary would otherwise go on stating the pin that this one may have replaced.
        and pin.key not in doubting
        and all(
            not event.by_hand and (not event.pin or event.pin.changed_at > since)
            for event in dictionary.history_of(pin.key)
        )
    ]


def new_pin_blocks(view: View, new_pins: Sequence[Pin]) -> list[Block]:
    """Return a block of new pins, by priority and within a share, as there can be any number."""
    keys = {pin.key for pin in new_pins}
    room = Room(view.settings.budget * NEW_PINS_SHARE, view.tokenizer.count)
    ranked = (pin for pin in view.dictionary.by_priority if pin.key in keys)
    kept = view.dictionary.with_doubting_pins(takewhile(lambda pin: room.take(pin.line), ranked))
    return pin_blocks(kept, "new pins, whose sources may be out of view", NEW_PINS_HEADING)
