"""The user's yes or no to what the dictionary could not decide."""

from msgspec.structs import replace

from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.pin import Pin
from ctxchat.memory.facts.pins.dictionary import Dictionary
from ctxchat.memory.facts.pins.edits import PinEdits


def settle(
    edits: PinEdits, chat: str, dictionary: Dictionary, pin: Pin, is_yes: bool
) -> Pin | None:
    """Apply the user's answer, and return the pin that won, or None for a refused near miss.

    "Yes" accepts the later value for a pin, or pins a near miss.
    """
    if pin in dictionary.near_misses:
        if not is_yes:
            edits.remove(chat, pin)
            return None
        edits.lock(chat, pin)
        return replace(pin, locked=True)
    if conflict := dictionary.conflicts.get(pin.key):
        winner = conflict if is_yes else pin
        edits.restore(chat, winner, pin)
        return replace(winner, locked=True)
    if later := dictionary.doubts.get(pin.key):
        if not is_yes:
            edits.lock(chat, pin, pin.locked)  # Any edit of the pin ends the doubt.
            return pin
        offered = (near for near in dictionary.near_misses if near.origin == later.origin)
        edits.retire(chat, pin, next(offered, None))
        return later
    raise CtxchatError(f"no message contradicts {pin.key!r}; `pins list` shows conflicts")
