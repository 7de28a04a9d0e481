"""The values that pins once had, and the messages that still state them."""

import re
from collections.abc import Iterator

from ctxchat.memory.messages import Message
from ctxchat.memory.pins.dictionary import Dictionary
from ctxchat.memory.pins.focus import NEARBY
from ctxchat.memory.pins.pin import Pin, fold_key
from ctxchat.memory.store.keywords import query_terms
from ctxchat.memory.text import shorten


class Outdated:
    def __init__(self, dictionary: Dictionary) -> None:
        versions: dict[str, list[Pin]] = {}
        days: dict[str, str] = {}
        self._replaced: list[tuple[Pin, Pin | None]] = []
        self._by_source: dict[int | None, list[Pin]] = {}
        for event in dictionary.events:
            earlier = versions.pop(fold_key(event.key), [])
            if event.pin:
                versions[fold_key(event.pin.key)] = [*earlier, event.pin]
            elif not event.by_hand:  # A pin that is deleted by hand may be true, but unwanted.
                self._replaced += ((old, None) for old in earlier)
            day = days.pop(fold_key(event.key), "")
            days[fold_key((event.pin or event).key)] = event.at[:10]
            if earlier and _corrects(event.pin, earlier[-1], event.by_hand, day == event.at[:10]):
                self._by_source.setdefault(earlier[-1].message_id, []).append(earlier[-1])
        for *earlier, now in versions.values():
            self._replaced += ((old, now) for old in earlier if old.reads != now.reads)

    def notes(self, message: Message, text: str) -> Iterator[str]:
        """What has changed of that which this text of the message says."""
        for old, now in self._replaced:
            if _states(message, text, old) and not (now and _states(message, text, now)):
                yield f"now {shorten(now.entry, 120)}" if now else f"{old.key} no longer applies"

    def values(self, message: Message, text: str) -> list[str]:
        """Those that were read from this text of the message, and corrected since."""
        return [pin.value for pin in self._by_source.get(message.id, ()) if pin.value in text]


def _corrects(new: Pin | None, old: Pin, by_hand: bool, is_same_day: bool) -> bool:
    """Long after, a request's date or place is that of another request, and both are true."""
    if not new:
        return not by_hand
    is_near = new.changed_at - old.changed_at <= NEARBY and is_same_day and new.topic == old.topic
    return new.reads != old.reads and (by_hand or is_near or old.form != "detail")


def _states(message: Message, text: str, pin: Pin) -> bool:
    """The value alone could be about anything, unless this is its source or the reply to that."""
    value = re.escape(pin.value)
    if not re.search(rf"(?<![A-Za-z\d])(?<!\d[.,]){value}(?![A-Za-z\d]|[.,]\d)", text, re.I):
        return False
    is_source = pin.message_id is not None and pin.message_id in (message.id, message.parent)
    return is_source or not set(query_terms(pin.key)).isdisjoint(query_terms(text))
