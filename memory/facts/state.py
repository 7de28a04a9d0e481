"""What is known of a project after some of its messages and hand edits.

Pins, open actions, cards, the graph and the marks on outdated text all read this one value.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from msgspec.structs import replace as with_fields

from ctxchat.memory.core.pin import Pin, normalise_key, numbered
from ctxchat.memory.facts.actions import Action
from ctxchat.memory.facts.fact import Ending, Fact, FactId
from ctxchat.memory.facts.index import FactIndex


@dataclass(frozen=True)
class Event:
    """A change to a pin. `key` is the pin's key before it."""

    chain: FactId
    chat: str
    key: str
    pin: Pin | None
    by_hand: bool
    at: str

    @property
    def source(self) -> str:
        if self.pin:
            return self.pin.source_label
        return "by hand" if self.by_hand else "withdrawn"


class Conflict(NamedTuple):
    """The pin that a later fact would have put in place of a locked one.

    If the pin's value is empty, the fact withdraws the locked pin.
    """

    pin: Pin
    fact: Fact


@dataclass
class Facts:
    """Facts that replace one another form a chain, which has one pin and one action at most."""

    by_message: dict[int, tuple[Fact, ...]] = field(default_factory=dict)
    """By a message's id, a fact for each of its statements."""
    current: dict[FactId, Fact] = field(default_factory=dict)
    """By chain, the fact that holds now."""
    versions: dict[FactId, tuple[Fact, ...]] = field(default_factory=dict)
    """By chain, all of its facts and their repeats, oldest first."""
    endings: dict[FactId, Ending] = field(default_factory=dict)
    """By a fact's own id, and not its chain, how the fact ended."""
    doubts: dict[FactId, Fact] = field(default_factory=dict)
    """By chain, a later fact that may have ended the chain's current fact."""
    actions: dict[FactId, Action] = field(default_factory=dict)
    pins: dict[FactId, Pin] = field(default_factory=dict)
    keys: dict[tuple[str, str], FactId] = field(default_factory=dict)
    """By chat and folded key, the chain of each pin."""
    numbers: dict[tuple[str, str], int] = field(default_factory=dict)
    """By chat and folded key, the last number that was used to make it unique, as in "rule (2)"."""
    owners: dict[FactId, str] = field(default_factory=dict)
    """By chain, the chat that its pin belongs to."""
    conflicts: dict[FactId, Conflict] = field(default_factory=dict)
    dismissed: set[FactId] = field(default_factory=set)
    """The facts whose pins were deleted by hand. They may well be true, but are not wanted."""
    orders: dict[str, Sequence[FactId]] = field(default_factory=dict)
    """By chat, the pins that were put first by hand."""
    events: list[Event] = field(default_factory=list)
    lengths: dict[str, int] = field(default_factory=dict)
    """By chat, how many messages have been folded."""
    turn: int = 0
    """How many user messages and records have been folded."""
    typed_count: int = 0
    """How many ids have been given to facts and actions that were typed by hand."""
    index: FactIndex = field(default_factory=FactIndex)

    def at(self, id_: FactId) -> Fact | None:
        """Return the fact with this id, if it came from a message."""
        message_id, index = id_
        stated = self.by_message.get(message_id, ())
        return stated[index] if 0 <= index < len(stated) else None

    def successor(self, fact: Fact) -> Fact | None:
        """Return what holds now in place of the fact, or None if it ended with no replacement."""
        seen = set()
        while (ending := self.endings.get(fact.id)) and fact.id not in seen:
            if ending.how != "replaced" or not ending.by:
                return None
            seen.add(fact.id)
            fact = ending.by
        return fact

    def is_over(self, fact: Fact, today: date) -> bool:
        return fact.id in self.endings or (fact.last_day is not None and fact.last_day < today)

    def is_past(self, fact: Fact, today: date) -> bool:
        """Return whether the fact is over, or belongs to an action that is no longer open."""
        action = self.actions.get(fact.chain)
        return self.is_over(fact, today) or bool(action and action.status != "open")

    def replacements(self) -> Iterator[tuple[Fact, Fact]]:
        """Yield each replaced fact with the one that holds in its place, latest change first."""
        for id_ in reversed(self.endings):
            if (old := self.at(id_)) and (successor := self.successor(old)):
                yield old, successor

    def set_current(self, fact: Fact) -> None:
        """Make this the fact that holds in its chain, and add it to the chain's versions."""
        self.current[fact.chain] = fact
        self.versions[fact.chain] = (*self.versions.get(fact.chain, ()), fact)
        self.endings.pop(fact.id, None)
        self.index.add(fact)

    def retire(self, chain: FactId, ending: Ending) -> None:
        """End the chain's current fact and its repeats. Forgetting covers earlier versions too."""
        for fact in self.versions.get(chain, ()):
            if fact.id not in self.endings or ending.how == "forgotten":
                self.endings[fact.id] = ending
        self.current.pop(chain, None)
        self.doubts.pop(chain, None)
        # A doubt that this chain raised passes to its new fact, or ends with it.
        for doubted in [old for old, later in self.doubts.items() if later.chain == chain]:
            if ending.how == "replaced" and ending.by and ending.by.message:
                self.doubts[doubted] = ending.by
            else:
                del self.doubts[doubted]
        if not (ending.by and ending.by.chain == chain):
            self.index.remove(chain)

    def overrule_conflict(self, chain: FactId, winner: Fact) -> None:
        """End the fact that contradicts the chain's locked pin, unless it stands by itself now."""
        if conflict := self.conflicts.get(chain):
            standing = self.current.get(conflict.fact.chain)
            if not (standing and standing.id == conflict.fact.id):
                self.endings[conflict.fact.id] = Ending("replaced", winner)

    def set_pin(
        self, chain: FactId, chat: str, pin: Pin | None, timestamp: str, *, by_hand: bool
    ) -> None:
        """Set the chain's pin, or remove it with None. A taken key gets a topic or a number."""
        if old := self.pins.get(chain):
            del self.keys[self.owners[chain], normalise_key(old.key)]
        if pin:
            key, was = self._free_key(chat, pin), None
            if old and self.owners[chain] == chat:
                was = old.full_value if old.full_value != pin.full_value else old.was
            pin = with_fields(pin, key=key, was=was, changed_at=self.lengths.get(chat, 0))
            self.pins[chain], self.owners[chain], self.keys[chat, normalise_key(key)] = (
                pin,
                chat,
                chain,
            )
        else:
            self.pins.pop(chain, None)
        self.conflicts.pop(chain, None)
        if named := old or pin:
            self.events.append(Event(chain, chat, named.key, pin, by_hand, timestamp))

    def _free_key(self, chat: str, pin: Pin) -> str:
        can_add_topic = pin.form != "task" and pin.topic not in pin.key.lower()
        for key in (pin.key, f"{pin.key} {pin.topic}" if can_add_topic else pin.key):
            if (chat, normalise_key(key)) not in self.keys:
                return key
        first = self.numbers.get((chat, normalise_key(pin.key)), 1) + 1
        for number, key in enumerate(numbered(pin.key, first), start=first):
            if (chat, normalise_key(key)) not in self.keys:
                self.numbers[chat, normalise_key(pin.key)] = number
                break
        return key
