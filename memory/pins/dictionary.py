"""The dictionary: a fold of changes, from the messages on a branch and from the user's hand."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from ctxchat.memory.messages import Message, on_path
from ctxchat.memory.pins.edits import Edit, PinEdits
from ctxchat.memory.pins.extract import VERSION, extract
from ctxchat.memory.pins.pin import Change, Pin, fold_key
from ctxchat.memory.progress import UNWATCHED, Progress
from ctxchat.memory.store.database import Database


@dataclass(frozen=True)
class Event:
    """A change that took effect."""

    key: str
    pin: Pin | None
    by_hand: bool
    at: str


@dataclass
class _Fold:
    """The dictionary just after one message."""

    edits: list[Edit]
    last: Message | None = None
    pins: dict[str, Pin] = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)

    def copy(self) -> "_Fold":
        return _Fold(self.edits, self.last, dict(self.pins), list(self.events))

    def apply(self, changes: Sequence[Change], at: str, *, by_hand: bool) -> None:
        for change in changes:
            key = fold_key(change.key)
            old = self.pins.get(key)
            if old and old.locked and not by_hand:
                continue
            if change.pin:
                self.pins[key] = change.pin
            else:
                self.pins.pop(key, None)
            self.events.append(Event(change.key, change.pin, by_hand, at))

    def apply_edits(self, before: float) -> None:
        """Apply the hand edits made between the last message and the one with this id."""
        since = self.last.id if self.last else 0
        for edit in self.edits:
            if since <= edit.after < before:
                self.apply(edit.changes, edit.at, by_hand=True)


class Pins:
    def __init__(self, db: Database) -> None:
        self._db = db
        self.edits = PinEdits(db)
        self._kept = _Fold([])  # So that the next turn folds only what is new.

    def current(
        self, chat: str, history: Sequence[Message], progress: Progress = UNWATCHED
    ) -> list[Pin]:
        """The pins in force after `history`. A message that was not yet read is read now."""
        pins = self._fold(chat, history, progress).pins.values()
        seen = (_seen_from(history, pin) for pin in pins)
        # Once unlocked, a pin belongs to its message's branch again.
        return [pin for pin in seen if pin.locked or pin.message or not pin.quote]

    def events(self, chat: str, history: Sequence[Message]) -> list[Event]:
        """How the dictionary came to be, oldest first."""
        return self._fold(chat, history, UNWATCHED).events

    def _fold(self, chat: str, history: Sequence[Message], progress: Progress) -> _Fold:
        edits, kept = self.edits.of(chat), self._kept
        start = kept.last.position if kept.last else 0
        if kept.last and kept.edits == edits and on_path(history, start, kept.last.id):
            fold = kept.copy()
        else:
            fold, start = _Fold(edits), 0
        for message in history[start:]:
            progress.report("Reading messages", message.position, len(history))
            fold.apply_edits(before=message.id)
            fold.apply(self._read(message), message.created_at, by_hand=False)
            fold.last = message
        self._kept = fold.copy()
        fold.apply_edits(before=float("inf"))
        return fold

    def _read(self, message: Message) -> list[Change]:
        if message.role != "user":
            return []
        key = (message.id, VERSION)
        sql = "SELECT changes FROM extractions WHERE message = ? AND extractor = ?"
        if row := self._db.row(sql, *key):
            return msgspec.json.decode(row[0], type=list[Change])
        changes = extract(message)
        with self._db.write(derived=True) as db:
            packed = msgspec.json.encode(changes).decode()
            db.execute("INSERT OR IGNORE INTO extractions VALUES (?, ?, ?)", (*key, packed))
        return changes


def _seen_from(history: Sequence[Message], pin: Pin) -> Pin:
    """A pin that was locked on another branch has no position on this one."""
    if pin.message and pin.message_id and not on_path(history, pin.message, pin.message_id):
        return replace(pin, message=None)
    return pin
