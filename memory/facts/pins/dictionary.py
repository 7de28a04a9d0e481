"""A chat's dictionary: the pins of the fold of facts, as that chat sees them today."""

import itertools
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import get_args

from msgspec.structs import replace

from ctxchat.memory.core.messages import Message, on_path
from ctxchat.memory.core.pin import Kind, Pin, SourceChat, find_pin, normalise_key, numbered
from ctxchat.memory.core.progress import UNWATCHED, Progress
from ctxchat.memory.facts.fact import Fact, FactId
from ctxchat.memory.facts.pins.edits import PinEdits
from ctxchat.memory.facts.project_fold import FactFold
from ctxchat.memory.facts.reader.readings import ReaderProvider
from ctxchat.memory.facts.reader.statement import SURE
from ctxchat.memory.facts.state import Event, Facts
from ctxchat.memory.facts.wording import can_be_pinned, pin_of
from ctxchat.memory.language.secrets.find import masked
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.projects import ChatBranch, Projects

MAX_NEAR_MISSES = 5
_KIND_RANKS = {kind: rank for rank, kind in enumerate(get_args(Kind))}


@dataclass(frozen=True)
class Dictionary:
    pins: Sequence[Pin] = ()
    """The pins in the prompt's order: those ordered by hand, shared ones, then the oldest first."""
    by_priority: Sequence[Pin] = ()
    """The same pins by priority: ordered by hand, then locked, hard constraints and the newest."""
    conflicts: dict[str, Pin] = field(default_factory=dict)
    """By a locked pin's key, what a later message said instead."""
    doubts: dict[str, Pin] = field(default_factory=dict)
    """By a pin's key, later words that may have ended it. Both are sent until that is settled."""
    near_misses: Sequence[Pin] = ()
    """The latest statements that the reader was not sure of. They are shown, and not sent."""
    events: Sequence[Event] = ()
    chains: dict[str, FactId] = field(default_factory=dict)
    """By a pin's key, its chain of facts."""
    hand_ordered_count: int = 0
    """How many pins were put in order by hand."""
    latest: int = 0
    """The position of the user's latest message."""
    has_reader: bool = True

    def is_fresh(self, pin: Pin) -> bool:
        return pin.changed_at == self.latest and pin.message is not None and not pin.locked

    def is_unsettled(self, pin: Pin) -> bool:
        return pin.key in self.conflicts or pin.key in self.doubts or pin in self.near_misses

    def with_doubting_pins(self, pins: Iterable[Pin]) -> list[Pin]:
        """Return the pins, each doubted one followed by the later pin that may have ended it."""
        ordered: dict[Pin, None] = {}
        for pin in pins:
            ordered.setdefault(pin)
            if later := self.doubts.get(pin.key):
                ordered.pop(later, None)
                ordered[later] = None
        return list(ordered)

    def history_of(self, key: str) -> list[Event]:
        """Return a pin's changes, newest first."""
        return self._by_chain.get(self.chains[key], [])[::-1] if key in self.chains else []

    def successor(self, event: Event) -> Pin | None:
        """Return the current pin of the event's chain, or else an attribute with the same key."""
        in_chain = (pin for pin in self.pins if self.chains[pin.key] == event.chain)
        same_key = find_pin(self.pins, (event.pin or event).key)
        return next(in_chain, None) or (
            same_key if same_key and same_key.form == "attribute" else None
        )

    def removed(self) -> list[Event]:
        """Return the last version of each pin that is gone, newest first."""
        current = set(self.chains.values())
        gone = (e for e in reversed(self.events) if e.pin and e.chain not in current)
        last: dict[FactId, Event] = {}
        for event in gone:
            last.setdefault(event.chain, event)
        return list(last.values())

    @cached_property
    def _by_chain(self) -> dict[FactId, list[Event]]:
        events = defaultdict(list)
        for event in self.events:
            events[event.chain].append(event)
        return events


class Pins:
    def __init__(self, db: Database, readers: ReaderProvider) -> None:
        self.edits = PinEdits(db)
        self.projects = Projects(db)
        self.fact_fold = FactFold(db, readers)

    def dictionary(
        self,
        chat: str,
        history: Sequence[Message],
        progress: Progress = UNWATCHED,
        before: Message | None = None,
        *,
        shared: bool = True,
    ) -> Dictionary:
        """Return the dictionary after `history`, with all hand edits or those `before` a message.

        A message that was not yet read is read now. With `shared`, the pins of the project's other
        chats are included.
        """
        branches = self.projects.branches(chat, history, before)
        if not shared:
            branches = branches[:1]
        facts = self.fact_fold.fold(branches, before, progress)
        return self.dictionary_from(facts, branches, before.day if before else date.today())

    def dictionary_from(
        self, facts: Facts, branches: Sequence[ChatBranch], today: date
    ) -> Dictionary:
        """Return the dictionary of the first branch's chat."""
        chat, history, _ = branches[0]
        view = _ChatView(facts, branches)
        pins = dict(view.pins(today))
        conflicts = {
            pins[chain].key: view.localised(proposed, fact.chat, pins[chain].key)
            for chain, (proposed, fact) in facts.conflicts.items()
            if chain in pins
        }
        doubts = {
            pins[chain].key: pins.get(later.chain) or view.localised(pin_of(later), later.chat)
            for chain, later in facts.doubts.items()
            if chain in pins and later.id not in facts.dismissed
        }
        places = {
            chain: index for index, chain in enumerate(facts.orders.get(chat, ())) if chain in pins
        }

        def place(chain: FactId) -> int:
            return places.get(chain, len(pins) + len(facts.orders.get(chat, ())))

        by_priority = sorted(
            pins, key=lambda chain: (place(chain), *_priority(pins[chain], doubts))
        )
        # Shared pins lead, as they change least.
        in_prompt_order = sorted(
            pins, key=lambda chain: (place(chain), not pins[chain].source_chat)
        )
        return Dictionary(
            pins=[pins[chain] for chain in in_prompt_order],
            by_priority=[pins[chain] for chain in by_priority],
            conflicts=conflicts,
            doubts=doubts,
            near_misses=list(itertools.islice(view.near_misses(today), MAX_NEAR_MISSES)),
            events=[event for event in facts.events if event.chat == chat],
            chains={pin.key: chain for chain, pin in pins.items()},
            hand_ordered_count=len(places),
            latest=next((m.position for m in reversed(history) if m.role == "user"), 0),
            has_reader=bool(self.fact_fold.readings.version),
        )


class _ChatView:
    """Gives the project's pins their places and their keys in one chat."""

    def __init__(self, facts: Facts, branches: Sequence[ChatBranch]) -> None:
        self._facts = facts
        self._chat = branches[0].chat
        self._branches = {branch.chat: branch for branch in branches}
        self._taken = {key for chat, key in facts.keys if chat == self._chat}
        self._numbered: dict[str, Iterator[str]] = {}

    def pins(self, today: date) -> Iterator[tuple[FactId, Pin]]:
        for chain, pin in self._facts.pins.items():
            owner, fact = self._facts.owners[chain], self._facts.current.get(chain)
            # Once unlocked, a pin belongs to its message's branch again.
            is_here = not pin.quote or self._position(pin, owner)
            if pin.locked or (is_here and not (fact and self._facts.is_over(fact, today))):
                key = pin.key if owner == self._chat else self._free_key(pin.key)
                yield chain, self.localised(pin, owner, key)

    def near_misses(self, today: date) -> Iterator[Pin]:
        facts = self._facts
        for fact in reversed(facts.current.values()):
            if self._is_near_miss(fact) and not facts.is_over(fact, today):
                pin = pin_of(fact)
                yield replace(pin, key=self._free_key(pin.key))

    def localised(self, pin: Pin, owner: str, key: str = "") -> Pin:
        """Return the pin with its position on this branch, or with the chat that it comes from."""
        if owner != self._chat:
            source_chat = SourceChat(owner, pin.key, masked(self._branches[owner].title))
            return replace(
                pin, key=key or pin.key, source_chat=source_chat, message=None, changed_at=0
            )
        position = self._position(pin, owner) if pin.message_id else pin.message
        is_unchanged = position == pin.message and key in ("", pin.key)
        return pin if is_unchanged else replace(pin, key=key or pin.key, message=position)

    def _is_near_miss(self, fact: Fact) -> bool:
        is_from_user_here = fact.chat == self._chat and fact.message and fact.message.role == "user"
        is_settled = fact.chain in self._facts.pins or fact.id in self._facts.dismissed
        is_unsure = fact.statement.confidence < SURE
        return bool(is_from_user_here) and is_unsure and not is_settled and can_be_pinned(fact)

    def _position(self, pin: Pin, chat: str) -> int | None:
        """Return the position of the pin's message, or None if that is on another branch."""
        history, id_ = self._branches[chat].history, pin.message_id or 0
        if pin.message and on_path(history, pin.message, id_):
            return pin.message
        position = bisect_left(history, id_, key=lambda message: message.id) + 1
        return position if on_path(history, position, id_) else None

    def _free_key(self, key: str) -> str:
        choices = self._numbered.setdefault(key, itertools.chain([key], numbered(key)))
        key = next(choice for choice in choices if normalise_key(choice) not in self._taken)
        self._taken.add(normalise_key(key))
        return key


def _priority(pin: Pin, doubts: dict[str, Pin]) -> tuple[bool, bool, int, float, int]:
    """Return a sort key. A doubted pin goes last, so it is never sent without the later one."""
    kind = "prohibition" if pin.topic == "health" else pin.kind  # An allergy forbids something.
    rank = len(_KIND_RANKS) if pin.is_temporary else _KIND_RANKS[kind]
    return not pin.locked, pin.key in doubts, rank, -round(pin.confidence, 1), -pin.changed_at
