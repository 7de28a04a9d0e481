"""A pin drawn as a row, in detail, and as a version in its history."""

from textual.content import Content

from ctxchat.app.tui.text import MUTED, one_line, plain
from ctxchat.memory.core.pin import Pin
from ctxchat.memory.facts.pins.dictionary import Dictionary
from ctxchat.memory.facts.state import Event
from ctxchat.memory.language.text import shorten


def row(pin: Pin, dictionary: Dictionary, is_waiting: bool, key_width: int) -> Content:
    conflict, is_fresh = dictionary.conflicts.get(pin.key), dictionary.is_fresh(pin)
    is_near_miss, doubts = pin in dictionary.near_misses, dictionary.doubts
    is_waiting = is_waiting or is_near_miss
    colour = "$text-error" if conflict else MUTED if is_waiting else "$text-warning"
    mark = "!" if conflict else "○" if is_waiting else "■" if pin.locked else "●"
    if conflict:
        remark = one_line(conflict.objection, "$text-error")
    elif is_near_miss:
        mark, remark = "·", plain("pin it?", MUTED)
    elif later := doubts.get(pin.key):
        is_paired = later in dictionary.pins
        mark, remark = "┌" if is_paired else "?", plain("still true?", "$text-accent")
    elif pin in doubts.values():
        mark, remark = "└", plain("")
    elif pin.was:
        remark = one_line(f"was {shorten(pin.was, 60)}", MUTED)
    else:
        remark = plain("new" * is_fresh, "$text-success")
    source = f"#{pin.message}" if pin.message else "proj" if pin.source_chat else "you"
    value_style = MUTED if is_waiting else "bold $text-success" if is_fresh else ""
    return Content.assemble(
        (f"{mark} ", colour),
        (f"{source:<4} ", MUTED),
        one_line(pin.key, f"bold {colour}").truncate(key_width, ellipsis=True, pad=True),
        "  ",
        one_line(shorten(pin.reads, 200), value_style),
        "  ",
        remark,
    )


def detail(pin: Pin, dictionary: Dictionary, is_waiting: bool) -> Content:
    if conflict := dictionary.conflicts.get(pin.key):
        return plain(f"y takes this, n keeps yours: “{conflict.quote}”", "$text-error")
    if later := dictionary.doubts.get(pin.key):
        return plain(f"y: this replaced it, n: both hold. “{later.quote}”", "$text-accent")
    if pin in dictionary.near_misses:
        return plain(f"Not sent. y pins it, n dismisses it. “{pin.quote}”"[:600], MUTED)
    facts = [pin.kind, pin.source]
    if pin.quote and not pin.locked:
        facts.append(f"confidence {pin.confidence:.1f}")
    if is_waiting:
        facts.append("outside the prompt")
    return plain(f"{', '.join(facts)}\n{f'“{pin.quote}”' if pin.quote else pin.reads}"[:600])


def version(event: Event, *, is_removed: bool) -> Content:
    assert event.pin
    return Content.assemble(
        (f"{'removed' if is_removed else event.source:<12} ", MUTED),
        one_line(event.pin.key, "bold $text-warning"),
        "  ",
        one_line(shorten(event.pin.reads, 200)),
    )
