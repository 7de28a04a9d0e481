"""What is known of a project after some of its messages and hand edits.

Pins, open actions, cards, the graph and the marks on outdated text all read this one value.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from msgspec.structs import replace as with_fields

from ctxchat.memory.core.pin import Pin, fold_key, numbered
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
        return self.pin.source if self.pin else "by hand" if self.by_hand else "withdrawn"


class Conflict(NamedTuple):
    """What a later fact would have made of a locked pin. An empty value is a withdrawal."""

    pin: Pin
    fact: Fact


@dataclass
class Facts:
    """Facts that replace one another form a chain, which has one pin and one action at most."""

    said: dict[int, tuple[Fact, ...]] = field(default_factory=dict)
    """By a message's id, a fact for each of its statements."""
    standing: dict[FactId, Fact] = field(default_factory=dict)
    """By chain, the fact that holds now."""
    versions: dict[FactId, tuple[Fact, ...]] = field(default_factory=dict)
    """By chain, all of its facts and their repeats, oldest first."""
    endings: dict[FactId, Ending] = field(default_factory=dict)
    """By a fact's own id."""
    doubts: dict[FactId, Fact] = field(default_factory=dict)
    """By chain, a later fact that may have ended it."""
    actions: dict[FactId, Action] = field(default_factory=dict)
    pins: dict[FactId, Pin] = field(default_factory=dict)
    keys: dict[tuple[str, str], FactId] = field(default_factory=dict)
    """By chat and folded key, the chain of each pin."""
    numbers: dict[tuple[str, str], int] = field(default_factory=dict)
    """By chat and folded key, the last number that was put after it."""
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
    typed: int = 0
    """How many facts were typed by hand."""
    index: FactIndex = field(default_factory=FactIndex)

    def at(self, id_: FactId) -> Fact | None:
        """The fact that a message's statement gave."""
        said = self.said.get(id_[0], ())
        return said[id_[1]] if 0 <= id_[1] < len(said) else None

    def successor(self, fact: Fact) -> Fact | None:
        """What holds now in place of an ended fact, at the end of any chain of changes."""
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
        """Whether the fact is over, or belongs to an action that is no longer open."""
        action = self.actions.get(fact.chain)
        return self.is_over(fact, today) or bool(action and action.status != "open")

    def replacements(self) -> Iterator[tuple[Fact, Fact]]:
        """Each replaced fact with what holds in its place, the latest change first."""
        for id_ in reversed(self.endings):
            if (old := self.at(id_)) and (now := self.successor(old)):
                yield old, now

    def stand(self, fact: Fact) -> None:
        """Make it the fact that holds in its chain."""
        self.standing[fact.chain] = fact
        self.versions[fact.chain] = (*self.versions.get(fact.chain, ()), fact)
        self.endings.pop(fact.id, None)
        self.index.add(fact)

    def retire(self, chain: FactId, ending: Ending) -> None:
        """End the fact that holds in the chain, and its repeats. Forgetting reaches all before."""
        for fact in self.versions.get(chain, ()):
            if fact.id not in self.endings or ending.how == "forgotten":
                self.endings[fact.id] = ending
        self.standing.pop(chain, None)
        self.doubts.pop(chain, None)
        # A doubt that this chain raised passes to its new fact, or ends with it.
        for doubted in [old for old, later in self.doubts.items() if later.chain == chain]:
            if ending.how == "replaced" and ending.by and ending.by.message:
                self.doubts[doubted] = ending.by
            else:
                del self.doubts[doubted]
        if not (ending.by and ending.by.chain == chain):
            self.index.remove(chain)

    def set_pin(self, chain: FactId, chat: str, pin: Pin | None, at: str, *, by_hand: bool) -> None:
        """None removes the chain's pin. A key that another pin has gets a topic or a number."""
        if old := self.pins.get(chain):
            del self.keys[self.owners[chain], fold_key(old.key)]
        if pin:
            key, is_own = self._free_key(chat, pin), old and self.owners[chain] == chat
            was = (old.reads if old.reads != pin.reads else old.was) if old and is_own else None
            pin = with_fields(pin, key=key, was=was, changed_at=self.lengths.get(chat, 0))
            self.pins[chain], self.owners[chain], self.keys[chat, fold_key(key)] = pin, chat, chain
        else:
            self.pins.pop(chain, None)
        self.conflicts.pop(chain, None)
        if named := old or pin:
            self.events.append(Event(chain, chat, named.key, pin, by_hand, at))

    def _free_key(self, chat: str, pin: Pin) -> str:
        has_topic = pin.form != "task" and pin.topic not in pin.key.lower()
        for key in (pin.key, f"{pin.key} {pin.topic}" if has_topic else pin.key):
            if (chat, fold_key(key)) not in self.keys:
                return key
        first = self.numbers.get((chat, fold_key(pin.key)), 1) + 1
        for number, key in enumerate(numbered(pin.key, first), start=first):
            if (chat, fold_key(key)) not in self.keys:
                self.numbers[chat, fold_key(pin.key)] = number
                break
        return key
