"""Changes that the user makes to pins. They belong to the whole chat, on every branch."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from ctxchat.memory.errors import CtxchatError
from ctxchat.memory.pins.pin import Change, Pin, fold_key
from ctxchat.memory.store.database import Database, now

MAX_KEY = 200
MAX_VALUE = 100_000


class Edit(msgspec.Struct, frozen=True):
    after: int
    """The chat's newest message id at the time, which places the edit among the messages."""
    changes: list[Change]
    at: str


class PinEdits:
    def __init__(self, db: Database) -> None:
        self._db = db

    def of(self, chat: str) -> list[Edit]:
        sql = "SELECT after, changes, created_at FROM pin_edits WHERE chat = ? ORDER BY id"
        return [
            Edit(after, msgspec.json.decode(changes, type=list[Change]), at)
            for after, changes, at in self._db.rows(sql, chat)
        ]

    def set(self, chat: str, key: str, value: str, replacing: Pin | None = None) -> Pin:
        pin = typed_pin(key, value)
        changes = [Change(pin.key, pin)]
        if replacing and fold_key(replacing.key) != fold_key(pin.key):
            changes.insert(0, Change(replacing.key, None))
        self._record(chat, changes)
        return pin

    def lock(self, chat: str, pin: Pin, locked: bool) -> None:
        """A locked pin stays as it is. An unlocked one follows later messages again."""
        self._record(chat, [Change(pin.key, replace(pin, locked=locked))])

    def remove(self, chat: str, pin: Pin) -> None:
        self._record(chat, [Change(pin.key, None)])

    def undo(self, chat: str) -> list[str]:
        """Take back the latest edit, and return the keys that it touched."""
        with self._db.write() as db:
            if not (edits := self.of(chat)):
                raise CtxchatError("there is nothing to undo: no pin was changed by hand")
            latest = "SELECT max(id) FROM pin_edits WHERE chat = ?"
            db.execute(f"DELETE FROM pin_edits WHERE id = ({latest})", (chat,))
        return [change.key for change in edits[-1].changes]

    def add(self, chat: str, edit: Edit) -> None:
        with self._db.write() as db:
            db.execute(
                "INSERT INTO pin_edits (chat, after, changes, created_at) VALUES (?, ?, ?, ?)",
                (chat, edit.after, msgspec.json.encode(edit.changes).decode(), edit.at),
            )

    def _record(self, chat: str, changes: Sequence[Change]) -> None:
        with self._db.write():
            (newest,) = self._db.row("SELECT max(id) FROM messages WHERE chat = ?", chat)
            self.add(chat, Edit(newest or 0, list(changes), now()))


def typed_pin(key: str, value: str) -> Pin:
    key, value = " ".join(key.split()), value.strip()
    for name, text, limit in (("key", key, MAX_KEY), ("value", value, MAX_VALUE)):
        if not text:
            raise CtxchatError(f"a pin needs a {name}; type one")
        if len(text) > limit:
            raise CtxchatError(f"a pin's {name} can have {limit:,} characters; shorten it")
    return Pin(key, value, locked=True)
