"""A pin drawn as a row, in detail, and as a version in its history."""

from textual.content import Content

from ctxchat.app.tui.text import MUTED, one_line, plain
from ctxchat.memory.core.pin import Pin
from ctxchat.memory.facts.pins.dictionary import Dictionary
from ctxchat.memory.facts.state import Event
from ctxchat.memory.language.text import shorten

MAX_DETAIL_CHARACTERS = 600


def row(pin: Pin, dictionary: Dictionary, is_left_out: bool, key_width: int) -> Content:
    is_unsent = is_left_out or pin in dictionary.near_misses
    if pin.key in dictionary.conflicts:
        colour = "$text-error"
    else:
        colour = MUTED if is_unsent else "$text-warning"
    if is_unsent:
        value_style = MUTED
    elif dictionary.is_fresh(pin):
        value_style = "bold $text-success"
    else:
        value_style = ""
    if pin.message:
        source = f"#{pin.message}"
    elif pin.source_chat:
        source = "proj"
    else:
        source = "you"
    mark, remark = _mark_and_remark(pin, dictionary, is_left_out)
    return Content.assemble(
        (f"{mark} ", colour),
        (f"{source:<4} ", MUTED),
        one_line(pin.key, f"bold {colour}").truncate(key_width, ellipsis=True, pad=True),
        "  ",
        one_line(shorten(pin.full_value, 200), value_style),
        "  ",
        remark,
    )


def _mark_and_remark(pin: Pin, dictionary: Dictionary, is_left_out: bool) -> tuple[str, Content]:
    """Return the symbol that starts a pin's row, and the words that end it."""
    if conflict := dictionary.conflicts.get(pin.key):
        return "!", one_line(conflict.conflict_text, "$text-error")
    if pin in dictionary.near_misses:
        return "·", plain("pin it?", MUTED)
    if later := dictionary.doubts.get(pin.key):
        return "┌" if later in dictionary.pins else "?", plain("outdated?", "$text-accent")
    if pin in dictionary.doubts.values():
        return "└", plain("")
    mark = "○" if is_left_out else "■" if pin.locked else "●"
    if pin.was:
        return mark, one_line(f"was {shorten(pin.was, 60)}", MUTED)
    return mark, plain("new" if dictionary.is_fresh(pin) else "", "$text-success")


def detail(pin: Pin, dictionary: Dictionary, is_left_out: bool) -> Content:
    if conflict := dictionary.conflicts.get(pin.key):
        return plain(f"y takes this, n keeps yours: “{conflict.quote}”", "$text-error")
    if later := dictionary.doubts.get(pin.key):
        return plain(f"y: outdated by this, n: both hold. “{later.quote}”", "$text-accent")
    if pin in dictionary.near_misses:
        text = f"Not sent. y pins it, n dismisses it. “{pin.quote}”"
        return plain(text[:MAX_DETAIL_CHARACTERS], MUTED)
    facts = [pin.kind, pin.source_label]
    if pin.quote and not pin.locked:
        facts.append(f"confidence {pin.confidence:.1f}")
    if is_left_out:
        facts.append("outside the prompt")
    words = f"“{pin.quote}”" if pin.quote else pin.full_value
    return plain(f"{', '.join(facts)}\n{words}"[:MAX_DETAIL_CHARACTERS])


def version(event: Event, *, is_removed: bool) -> Content:
    assert event.pin
    return Content.assemble(
        (f"{'removed' if is_removed else event.source:<12} ", MUTED),
        one_line(event.pin.key, "bold $text-warning"),
        "  ",
        one_line(shorten(event.pin.full_value, 200)),
    )
