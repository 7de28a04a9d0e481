"""The dictionary as it stands after some messages and edits, and how each one changes it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from msgspec.structs import replace as with_fields

from ctxchat.memory.messages import Message
from ctxchat.memory.pins.compare import same_value
from ctxchat.memory.pins.edits import Edit
from ctxchat.memory.pins.focus import Focus
from ctxchat.memory.pins.pin import Change, Pin, fold_key
from ctxchat.memory.pins.reading.statement import Statement
from ctxchat.memory.pins.revise import revise, sourced


@dataclass(frozen=True)
class Event:
    """A change that took effect. `key` is the pin's key before it."""

    key: str
    pin: Pin | None
    by_hand: bool
    at: str

    @property
    def source(self) -> str:
        return self.pin.source if self.pin else "by hand" if self.by_hand else "withdrawn"


@dataclass
class Fold:
    last: Message | None = None
    edits: tuple[Edit, ...] = ()
    """Those that have been applied."""
    pins: dict[str, Pin] = field(default_factory=dict)
    conflicts: dict[str, Pin] = field(default_factory=dict)
    """What a message would have made of a locked pin. An empty value is a withdrawal."""
    events: tuple[Event, ...] = ()
    order: Sequence[str] = ()
    focus: Focus = field(default_factory=Focus)
    withdrawals: tuple[tuple[str, Statement], ...] = ()
    """With their times. They may be meant for a pin of another chat in the project."""

    def copy(self) -> "Fold":
        return replace(self, pins=dict(self.pins), conflicts=dict(self.conflicts))

    def hear(self, message: Message, statements: Sequence[Statement]) -> None:
        self.last = message
        for statement in statements:
            if statement.in_passing and not self.focus.in_request(message.position):
                continue
            self.focus = self.focus.after(statement, message.position)
            if statement.form in ("topic", "aside"):
                continue
            if statement.form == "withdrawal":
                self.withdrawals += ((message.created_at, statement),)
            # In a conflict, the next message goes on from what the last one said.
            pins = self.pins | {key: pin for key, pin in self.conflicts.items() if pin.value}
            for change in revise(self.focus.resolve(statement), pins, self.focus):
                old = self.pins.get(fold_key(change.key))
                if old and old.locked:
                    self._contradict(old, change.pin or sourced(Pin(old.key, ""), statement))
                else:
                    self._apply(change, message.created_at, by_hand=False)
        if message.role == "user":
            self.focus = with_fields(self.focus, spoke_at=message.position)

    def edit(self, edit: Edit) -> None:
        self.edits += (edit,)
        self.order = self.order if edit.order is None else edit.order
        for change in edit.changes:
            self.conflicts.pop(fold_key(change.key), None)
            self._apply(change, edit.at, by_hand=True)

    def _contradict(self, locked: Pin, said: Pin) -> None:
        if same_value(locked.reads, said.reads):
            self.conflicts.pop(fold_key(locked.key), None)
        else:
            at = self.last.position if self.last else 0
            self.conflicts[fold_key(locked.key)] = with_fields(said, key=locked.key, changed_at=at)

    def _apply(self, change: Change, at: str, *, by_hand: bool) -> None:
        key, pin = fold_key(change.key), change.pin
        old = self.pins.get(key)
        if pin:
            was = old and (old.reads if old.reads != pin.reads else old.was)
            pin = with_fields(pin, was=was, changed_at=self.last.position if self.last else 0)
        if not pin or fold_key(pin.key) != key:
            self.pins.pop(key, None)
        if pin:
            self.pins[fold_key(pin.key)] = pin
        self.events += (Event(change.key, pin, by_hand, at),)
