"""Changes that the user makes to pins. They belong to the whole chat, on every branch."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from ctxchat.memory.errors import CtxchatError
from ctxchat.memory.messages import Message
from ctxchat.memory.pins.pin import Change, Pin, find, free_key
from ctxchat.memory.store.database import Database, now
from ctxchat.memory.store.log import Log

MAX_KEY = 200
MAX_VALUE = 100_000


class Edit(msgspec.Struct, frozen=True):
    """One action of the user's, which one undo takes back."""

    after: int
    """The chat's newest message id at the time, which places the edit among the messages."""
    at: str
    changes: list[Change]
    order: list[str] | None = None
    """The keys that come first from now on, if the edit changes that."""


class PinEdits:
    def __init__(self, db: Database) -> None:
        self._db = db

    def of(self, chat: str) -> list[Edit]:
        rows = self._db.rows("SELECT edit FROM pin_edits WHERE chat = ? ORDER BY id", chat)
        return [msgspec.json.decode(edit, type=Edit) for (edit,) in rows]

    def set(
        self,
        chat: str,
        key: str,
        value: str,
        replacing: Pin | None = None,
        source: Message | None = None,
    ) -> Pin:
        """`source` is the message that the value was selected from."""
        pin = typed_pin(key, value, replacing)
        if source and pin.value in source.content:
            pin = replace(pin, quote=pin.value, message=source.position, message_id=source.id)
        self.record(chat, [Change((replacing or pin).key, pin)])
        return pin

    def lock(self, chat: str, pin: Pin, locked: bool = True) -> None:
        """A locked pin stays as it is. An unlocked one follows later messages again."""
        self.record(chat, [Change(pin.key, replace(pin, locked=locked))])

    def restore(self, chat: str, version: Pin, current: Pin | None) -> None:
        """Put a version from the history, or from a conflict, in place of the current one."""
        pin = replace(version, locked=True) if version.value else None
        self.record(chat, [Change((current or version).key, pin)])

    def remove(self, chat: str, pin: Pin) -> None:
        self.record(chat, [Change(pin.key, None)])

    def copy(self, chat: str, pins: Sequence[Pin], there: Sequence[Pin]) -> list[Pin]:
        """Copy pins into a chat that has `there`, and return those copied. Its locked pins win.

        The quotes stay behind, so that deleting a chat leaves none of its messages elsewhere.
        """
        copies: list[Pin] = []
        for pin in pins:
            other, key = find(there, pin.key), pin.key
            if other and other.form != "attribute" and other.reads != pin.reads:
                key = free_key(key, [*there, *pins, *copies])  # A second allergy, say.
            elif other and (other.locked or other.reads == pin.reads):
                continue
            copies.append(
                replace(pin, key=key, quote=None, message=None, message_id=None, was=None)
            )
        self.record(chat, [Change(pin.key, pin) for pin in copies])
        return copies

    def undo(self, chat: str) -> str:
        """Take back the latest edit, and say what it had changed."""
        with self._db.write() as db:
            if not (edits := self.of(chat)):
                raise CtxchatError("there is nothing to undo: no pin was changed by hand")
            latest = "SELECT max(id) FROM pin_edits WHERE chat = ?"
            db.execute(f"DELETE FROM pin_edits WHERE id = ({latest})", (chat,))
        return ", ".join(change.key for change in edits[-1].changes) or "the order"

    def record(self, chat: str, changes: Sequence[Change], order: list[str] | None = None) -> None:
        if changes or order is not None:
            with self._db.write():
                self.add(chat, Edit(Log(self._db).newest(chat), now(), list(changes), order))

    def add(self, chat: str, edit: Edit) -> None:
        with self._db.write() as db:
            packed = msgspec.json.encode(edit).decode()
            db.execute("INSERT INTO pin_edits (chat, edit) VALUES (?, ?)", (chat, packed))


def typed_pin(key: str, value: str, replacing: Pin | None = None) -> Pin:
    key, value = " ".join(key.split()), value.strip()
    for name, text, limit in (("key", key, MAX_KEY), ("value", value, MAX_VALUE)):
        if not text:
            raise CtxchatError(f"a pin needs a {name}; type one")
        if len(text) > limit:
            raise CtxchatError(f"a pin's {name} can have {limit:,} characters; shorten it")
    pin = Pin(key, value, locked=True)
    if old := replacing:  # It is still about the same thing, so later messages are set against it.
        return replace(
            pin, kind=old.kind, form=old.form, subject=old.subject, slot=old.slot, topic=old.topic
        )
    return pin
