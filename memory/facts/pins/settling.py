"""The user's yes or no to what the dictionary could not decide."""

from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.pin import Pin
from ctxchat.memory.facts.pins.dictionary import Dictionary
from ctxchat.memory.facts.pins.edits import PinEdits


def settle(edits: PinEdits, chat: str, dictionary: Dictionary, pin: Pin, is_yes: bool) -> None:
    """Apply the user's answer. "Yes" accepts the later value for a pin, or pins a near miss."""
    if pin in dictionary.near_misses and is_yes:
        edits.lock(chat, pin)
    elif pin in dictionary.near_misses:
        edits.remove(chat, pin)
    elif conflict := dictionary.conflicts.get(pin.key):
        edits.restore(chat, conflict if is_yes else pin, pin)
    elif pin.key in dictionary.doubts:
        edits.settle(chat, pin, is_outdated=is_yes)
    else:
        raise CtxchatError(f"no message contradicts {pin.key!r}; `pins list` shows conflicts")
