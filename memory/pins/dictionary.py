"""A chat's dictionary: the fold of the messages on a branch and of the user's edits."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import get_args

import msgspec
from msgspec.structs import replace

from ctxchat.memory.messages import Message, on_path
from ctxchat.memory.pins.edits import Edit, PinEdits
from ctxchat.memory.pins.fold import Event, Fold
from ctxchat.memory.pins.pin import Kind, Pin, find, fold_key
from ctxchat.memory.pins.reading.reader import read_message, version
from ctxchat.memory.pins.reading.statement import Statement
from ctxchat.memory.pins.shared import pooled
from ctxchat.memory.progress import UNWATCHED, Progress
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.projects import Projects, Strand

_KIND_RANKS = {kind: rank for rank, kind in enumerate(get_args(Kind))}


@dataclass(frozen=True)
class Dictionary:
    pins: Sequence[Pin] = ()
    """As the prompt lists them: those put in order by hand, then the oldest key first."""
    by_priority: Sequence[Pin] = ()
    """Those put in order by hand, then locked pins, hard constraints, and the newest."""
    conflicts: dict[str, Pin] = field(default_factory=dict)
    """By a locked pin's key, what a later message said instead."""
    events: Sequence[Event] = ()
    placed: int = 0
    """How many pins were put in order by hand."""
    latest: int = 0
    """The position of the user's latest message."""

    def is_fresh(self, pin: Pin) -> bool:
        return pin.changed_at == self.latest and pin.message is not None and not pin.locked

    def history_of(self, key: str) -> list[Event]:
        """A pin's changes, newest first, followed back through any change of key."""
        found = []
        for event in reversed(self.events):
            if fold_key((event.pin or event).key) == fold_key(key):
                found.append(event)
                key = event.key
        return found

    def successor(self, event: Event) -> Pin | None:
        """The current pin that this version grew into, or that now has its key."""
        grown = (pin for pin in self.pins if event in self.history_of(pin.key))
        return next(grown, None) or find(self.pins, (event.pin or event).key)

    def removed(self) -> list[Event]:
        """The last version of each pin that is gone, newest first."""
        gone = {fold_key(e.key): e.key for e in reversed(self.events) if not e.pin}
        versions = (self.history_of(key) for key in gone.values() if not find(self.pins, key))
        return [event for events in versions for event in [e for e in events if e.pin][:1]]


class Pins:
    def __init__(self, db: Database) -> None:
        self._db = db
        self.edits = PinEdits(db)
        self.projects = Projects(db)
        self._kept: dict[str, Fold] = {}  # So that the next turn folds only what is new.

    def of(
        self,
        chat: str,
        history: Sequence[Message],
        progress: Progress = UNWATCHED,
        before: Message | None = None,
        *,
        shared: bool = True,
    ) -> Dictionary:
        """The dictionary after `history`, with all hand edits or those made `before` a message.

        A message that was not yet read is read now. The project's pins are in if `shared`.
        """
        strands = self.projects.strands(chat, history, before)[: None if shared else 1]
        folds = {strand.chat: self._fold(strand, before, progress) for strand in strands}
        self._kept = {chat: kept for chat, (kept, _) in folds.items()}
        holdings = [(strand, folds[strand.chat][1]) for strand in strands]
        fold = holdings[0][1]
        pins = _standing(fold, history)
        conflicts = {fold.pins[key].key: pin for key, pin in fold.conflicts.items()}
        if len(strands) > 1:
            pins, across = pooled([(s, f, _standing(f, s.history)) for s, f in holdings])
            conflicts = {key: pin for key, pin in (across | conflicts).items() if find(pins, key)}
        ranked = sorted(pins, key=lambda p: (not p.locked, _rank(p), -p.confidence, -p.changed_at))
        if places := {fold_key(key): place for place, key in enumerate(fold.order)}:
            for listing in (pins, ranked):
                listing.sort(key=lambda pin: places.get(fold_key(pin.key), len(places)))
        placed = sum(fold_key(pin.key) in places for pin in pins) if places else 0
        latest = next((m.position for m in reversed(history) if m.role == "user"), 0)
        return Dictionary(pins, ranked, conflicts, fold.events, placed, latest)

    def _fold(
        self, strand: Strand, before: Message | None, progress: Progress
    ) -> tuple[Fold, Fold]:
        """As of the last message, and with the edits since."""
        edits = [e for e in self.edits.of(strand.chat) if not before or e.after < before.id]
        kept, history = self._kept.get(strand.chat), strand.history
        fold = kept.copy() if kept and _leads_to(kept, edits, history) else Fold()
        pending = edits[len(fold.edits) :]
        for message in history[fold.last.position if fold.last else 0 :]:
            progress.report("Reading messages", message.position, len(history))
            while pending and pending[0].after < message.id:
                fold.edit(pending.pop(0))
            fold.hear(message, self.statements(message, history))
        kept = fold.copy()
        for edit in pending:
            fold.edit(edit)
        return kept, fold

    def statements(self, message: Message, history: Sequence[Message]) -> list[Statement]:
        if message.role != "user":
            return []
        key = (message.id, version())
        sql = "SELECT statements FROM readings WHERE message = ? AND reader = ?"
        if row := self._db.row(sql, *key):
            return msgspec.json.decode(row[0], type=list[Statement])
        statements = read_message(
            message, history[message.position - 2] if message.parent else None
        )
        with self._db.write(derived=True) as db:
            packed = msgspec.json.encode(statements).decode()
            db.execute("INSERT OR IGNORE INTO readings VALUES (?, ?, ?)", (*key, packed))
        return statements


def _rank(pin: Pin) -> int:
    """What was stated outright goes ahead of the details of a request, unless one is a ban."""
    is_passing = pin.form == "detail" and pin.kind == "preference"
    return len(_KIND_RANKS) if is_passing else _KIND_RANKS[pin.kind]


def _leads_to(fold: Fold, edits: list[Edit], history: Sequence[Message]) -> bool:
    if not fold.last or not on_path(history, fold.last.position, fold.last.id):
        return False
    return fold.edits == tuple(edit for edit in edits if edit.after < fold.last.id)


def _standing(fold: Fold, history: Sequence[Message]) -> list[Pin]:
    """Once unlocked, a pin belongs to its message's branch again."""
    seen = (_seen_from(history, pin) for pin in fold.pins.values())
    return [pin for pin in seen if pin.locked or pin.message or not pin.quote]


def _seen_from(history: Sequence[Message], pin: Pin) -> Pin:
    """A pin that was locked on another branch has no position on this one."""
    if not pin.message_id:
        return pin
    at = bisect_left(history, pin.message_id, key=lambda message: message.id) + 1
    position = at if on_path(history, at, pin.message_id) else None
    return pin if position == pin.message else replace(pin, message=position)
