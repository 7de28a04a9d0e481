"""Changes that the user makes to pins. They belong to the whole chat, on every branch."""

from collections.abc import Sequence

from msgspec.structs import replace

from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.messages import Message
from ctxchat.memory.core.pin import Change, Pin, find_pin, free_key
from ctxchat.memory.store.database import now
from ctxchat.memory.store.edit_log import EditLog
from ctxchat.memory.store.edits import PIN_EDIT_VERSION, PinEdit

MAX_KEY = 200
MAX_VALUE = 100_000


class PinEdits(EditLog[PinEdit]):
    kind, stored_as = "pin", PinEdit

    def set(
        self,
        chat: str,
        key: str,
        value: str,
        replacing: Pin | None = None,
        source: Message | None = None,
    ) -> Pin:
        """Store a pin that the user typed, or selected from the message `source`."""
        pin = typed_pin(key, value, replacing)
        if source and pin.value in source.content:
            pin = replace(pin, quote=pin.value, message=source.position, message_id=source.id)
        self.record(
            chat, [Change((replacing or pin).key, pin)], among=[replacing] if replacing else []
        )
        return pin

    def lock(self, chat: str, pin: Pin, locked: bool = True) -> None:
        """Lock a pin against automatic changes, or unlock it so that later messages change it."""
        if source_chat := pin.source_chat:
            chat, pin = source_chat.chat, replace(pin, key=source_chat.key, source_chat=None)
        self.record(chat, [Change(pin.key, replace(pin, locked=locked))], among=[pin])

    def retire(self, chat: str, pin: Pin, near_miss: Pin | None = None) -> None:
        """Remove a pin that later words have ended. If those were a near miss, pin them."""
        changes, among = [Change(pin.key, None, is_outdated=True)], [pin]
        if near_miss:
            changes.append(Change(near_miss.key, replace(near_miss, locked=True)))
            among.append(near_miss)
        self.record(chat, changes, among=among)

    def restore(self, chat: str, version: Pin, current: Pin | None) -> None:
        """Put a version from the history, or from a conflict, in place of the current one."""
        pin = _detached(version) if version.source_chat else version
        pin = replace(pin, locked=True, replaces=(current or version).shared_pin)
        change = Change(
            (current or version).key, pin if pin.value else None, is_outdated=not pin.value
        )
        self.record(chat, [change], among=[current] if current else [])

    def remove(self, chat: str, pin: Pin) -> None:
        self.record(chat, [Change(pin.key, None)], among=[pin])

    def copy(self, chat: str, pins: Sequence[Pin], existing: Sequence[Pin]) -> list[Pin]:
        """Copy pins into a chat, and return those copied. Locked attributes in `existing` win.

        The quotes stay behind, so that deleting a chat leaves none of its messages elsewhere.
        """
        copies: list[Pin] = []
        for pin in pins:
            other, key = find_pin(existing, pin.key), pin.key
            if other and other.form != "attribute" and other.full_value != pin.full_value:
                key = free_key(key, [*existing, *pins, *copies])  # Both hold, as two allergies do.
            elif other and (other.locked or other.full_value == pin.full_value):
                continue
            copies.append(replace(_detached(pin), key=key))
        self.record(chat, [Change(pin.key, pin) for pin in copies])
        return copies

    def undo(self, chat: str) -> str:
        """Take back the latest edit in the chat or its project, and say what it had changed."""
        if not (undone := self.undo_latest(chat)):
            raise CtxchatError("there is nothing to undo: no pin was changed by hand")
        edit, place = undone
        return (", ".join(change.key for change in edit.changes) or "the order") + place

    def record(
        self,
        chat: str,
        changes: Sequence[Change],
        order: list[str] | None = None,
        among: Sequence[Pin] = (),
    ) -> None:
        """Store the changes and any new order of keys as one edit for each chat that they affect.

        `among` has the pins that are changed or ordered, so that their sources are stored. A shared
        pin is removed from the chat that it belongs to.
        """
        by_chat: dict[str, list[Change]] = {} if order is None else {chat: []}
        for change in changes:
            owner, old = chat, find_pin(among, change.key)
            if old and old.source_chat and not change.pin:
                owner = old.source_chat.chat
                old = replace(old, key=old.source_chat.key, source_chat=None)
                change = replace(change, key=old.key)
            pin = change.pin and replace(change.pin, was=None)
            by_chat.setdefault(owner, []).append(
                replace(change, pin=pin, source=old and old.origin)
            )
        sources = {pin.key: pin.origin for pin in among if pin.origin and pin.key in (order or ())}
        with self._db.write():
            for owner, its_changes in by_chat.items():
                edit = PinEdit(
                    self.newest_message(owner), now(), its_changes, version=PIN_EDIT_VERSION
                )
                if owner == chat and order is not None:
                    edit = replace(edit, order=order, order_sources=sources)
                self.add(owner, edit)


def typed_pin(key: str, value: str, replacing: Pin | None = None) -> Pin:
    key, value = " ".join(key.split()), value.strip()
    for name, text, limit in (("key", key, MAX_KEY), ("value", value, MAX_VALUE)):
        if not text:
            raise CtxchatError(f"a pin needs a {name}; type one")
        if len(text) > limit:
            raise CtxchatError(f"a pin's {name} can have {limit:,} characters; shorten it")
    pin = Pin(key, value, locked=True)
    if old := replacing:  # The pin keeps its subject, so that later messages can still match it.
        return replace(
            pin,
            kind=old.kind,
            form=old.form,
            subject=old.subject,
            topic=old.topic,
            replaces=old.shared_pin,
        )
    return pin


def _detached(pin: Pin) -> Pin:
    """Return the pin without anything that ties it to the chat that it is from."""
    ties = ("quote", "message", "message_id", "was", "source_chat", "replaces")
    return replace(pin, **dict.fromkeys(ties))
