import dataclasses
from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from ctxchat.memory.assembler import Selection, estimate, fits
from ctxchat.memory.messages import EXCHANGE
from ctxchat.memory.pins.pin import Pin
from ctxchat.memory.prompt import Block, LeftOut
from ctxchat.memory.strategies import anchored, parts, tracked
from ctxchat.memory.summaries.plan import Plan
from ctxchat.memory.tiers.edits import CardEdits
from ctxchat.memory.view import View

if TYPE_CHECKING:
    from ctxchat.memory.strategies.recalled import Recalled

NEW_PINS = "Lately, the user has also told you:"
NEW_PINS_SHARE = 0.1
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
    plan = view.memory.planner.nodes(view.history, view.settings, view.progress)
    selection = _whole_chat(view) or _following(view, plan)
    # Recall is prepared from the time that the chat is half full, so that it is ready on overflow.
    return dataclasses.replace(
        selection,
        embeds=plan.covered > 0 or len(view.strands) > 1,
        reads_ahead=True,
        chores=[lambda _: anchored.prepare(view)] if plan.covered else [],
    )


def _whole_chat(view: View) -> Selection | None:
    """None if the chat does not fit, or has passed a threshold that the user set."""
    settings, tokens = view.settings, view.memory.counts.total(view.history, view.progress)
    # Stored counts allow a full turn of the template for each message, which is an upper bound.
    if tokens > (settings.compact_after_tokens or 2 * settings.budget) or len(view.history) > (
        settings.compact_after_messages or len(view.history)
    ):
        return None
    selection = _following(view, Plan(waits_for_overflow=True))
    has_edits = bool(CardEdits(view.memory.db).of(view.chat))

    def is_needed(block: Block) -> bool:
        """Reminders of what the chat itself says are sent only if there is room to spare."""
        is_reminder = block.kind in ("pins", "actions", "latest") and block.fit != "required"
        return not is_reminder or bool(block.lenders) or (has_edits and block.kind != "pins")

    if not fits([*filter(is_needed, selection.blocks)], view.memory.tokenizer, settings.budget):
        return None
    blocks = [replace(b, fit="required") if is_needed(b) else b for b in selection.blocks]
    return dataclasses.replace(selection, blocks=blocks)


def _following(view: View, plan: Plan) -> Selection:
    """The blocks for this plan of summaries, laid out to keep the model's cache."""
    from ctxchat.memory.strategies.recalled import Recalled  # Keeps NumPy out of start-up.

    # Between two compactions this much only grows at its end. All that varies comes after it.
    fresh = _fresh_pins(view, plan)
    dictionary, waiting = parts.dictionary(view, without={pin.key for pin in fresh})
    preamble = parts.preamble(view)
    prefix = [
        *preamble,
        *dictionary,
        *parts.summary_nodes(view, plan.spans),
        *anchored.references(view, plan.covered),
    ]
    recent = [
        replace(block, pins=tuple(pin.key for pin in fresh if pin.message == block.messages[0][0]))
        for block in parts.verbatim(view.history[plan.covered :], "not yet summarised", "clip")
    ]
    recalled = Recalled(view, plan.covered)
    work, unlisted = tracked.for_message(view, plan.covered)
    tables = anchored.named_tables(view, preamble)
    end = [*tables, *recalled.pins(), *work, parts.new_message(view)]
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
        *parts.outside(sum(pin.key not in sent for pin in (*waiting, *fresh))),
    ]
    made_room = layout.gave_way is not None
    return Selection(blocks, parts.HAND_SET_REMEDY, left_out, plan, made_room=made_room)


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
        return view.settings.budget - estimate([*blocks, *end], view.memory.tokenizer)

    past = [*prefix, *recent]
    blocks = recalled.all_within(past, room := room_beside(past))
    # Going back to the roomy layout would throw away what the model has read for the draft.
    is_read = any(block.messages[0][0] in view.ahead.recalled for block in blocks or ())
    if blocks is not None and not (view.ahead.made_room and is_read):
        return _Layout(past if room >= 0 else [*prefix, *_listed(view, fresh), *recent], blocks)

    past = [*prefix, *_listed(view, fresh), *recent[-EXCHANGE:]]
    certain = [block for block in past if block.fit == "required"]
    room = room_beside(past)
    least = max(int(view.settings.budget * LEAST_RECALL_SHARE), recalled.least_room())
    least = min(least, room_beside(certain))
    # A summary that may have to go cannot stand in for the messages that it quotes.
    in_view = past if room >= least else [block for block in past if block.kind != "summary"]
    blocks = recalled.best_within(in_view, max(room, least))
    back = {block.messages for block in blocks}
    return _Layout(past, blocks, [b for b in recent[:-EXCHANGE] if b.messages not in back])


def _listed(view: View, fresh: Sequence[Pin]) -> list[Block]:
    """By priority and within a share, since one long message can state any number of them."""
    keys = {pin.key for pin in fresh}
    ranked = [pin for pin in view.dictionary.by_priority if pin.key in keys]
    sizes = accumulate(view.memory.tokenizer.count(pin.line) + 1 for pin in ranked)
    most = view.settings.budget * NEW_PINS_SHARE
    kept = [pin for pin, size in zip(ranked, sizes, strict=True) if size <= most]
    kept = view.dictionary.with_later(kept)
    return parts.listed(kept, "new pins, whose sources may be out of view", NEW_PINS)


def _fresh_pins(view: View, plan: Plan) -> list[Pin]:
    """Automatic pins that were first stated since the last compaction.

    Their sources are still in view, so they can wait for the next one, which changes the prefix
    anyway. A correction or an edit cannot wait: the prefix would go on stating the old value.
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
