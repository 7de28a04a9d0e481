"""The fold of facts: what is known of a project after some messages, and how the next changes it.

Pins, open actions, cards, the graph and the marks on outdated text all read this one value.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import NamedTuple

from msgspec.structs import replace as with_fields

from ctxchat.memory.facts.actions import Action
from ctxchat.memory.facts.fact import Ending, Fact, FactId
from ctxchat.memory.facts.index import FactIndex
from ctxchat.memory.facts.labels import Relation
from ctxchat.memory.facts.statement import Pair, Statement
from ctxchat.memory.facts.verdict import Candidate, decide, is_named_by, pair_of
from ctxchat.memory.facts.wording import can_be_pinned, deserves_pin, pin_of
from ctxchat.memory.language.dates import spelled, time_anchors
from ctxchat.memory.language.values import figures_in, same_value, terms_of
from ctxchat.memory.messages import RECORDS, Message
from ctxchat.memory.pins.pin import Pin, fold_key, numbered
from ctxchat.memory.tiers.edits import Status

MOST_FORGOTTEN = 50
KEEPS_KEY = 0.85
"""A replacement that is less sure gets a key of its own, since the old one might be false of it."""

Relate = Callable[[Sequence[Pair]], Sequence[Relation]]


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

    def copy(self) -> "Facts":
        """Every value inside is frozen, so a copy of each container is enough."""
        parts = {name: part.copy() for name, part in vars(self).items() if hasattr(part, "copy")}
        return replace(self, **parts)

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

    def replacements(self) -> Iterator[tuple[Fact, Fact]]:
        """Each replaced fact with what holds in its place, the latest change first."""
        for id_ in reversed(self.endings):
            if (old := self.at(id_)) and (now := self.successor(old)):
                yield old, now

    def apply_message(
        self,
        chat: str,
        message: Message,
        statements: Sequence[Statement],
        relate: Relate,
        card_text: str | None = None,
    ) -> None:
        """`card_text` is what the user made of the message's card by hand.

        The message of a removed card replaces nothing. A rewritten record gives the card's words.
        """
        self.lengths[chat] = message.position
        if message.role == "user" or message.role in RECORDS:
            self.turn += 1
        facts = []
        for place, statement in enumerate(statements):
            id_ = (message.id, place)
            new = Fact(id_, id_, chat, message, statement, statement.about, self.turn)
            verdict = decide(new, self._candidates(new, relate))
            if verdict.repeated:
                new = self._repeat(verdict.repeated, new)
            elif not verdict.ended:
                self._add(new, verdict.doubted)
            elif card_text != "":
                if card_text and message.role in RECORDS:
                    typed = with_fields(statement, words=card_text, before="", after="")
                    new = replace(new, statement=typed)
                (best, relation), *others = verdict.ended
                new = self._change(best, new, relation)
                for old, relation in others:
                    self._end(old, new, relation)
            facts.append(new)
        if facts:
            self.said[message.id] = tuple(facts)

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

    def _candidates(self, new: Fact, relate: Relate) -> list[Candidate]:
        found = self.index.candidates(new, self.standing)
        if new.message and new.message.role in RECORDS:  # A record does not correct itself.
            found = {old: odds for old, odds in found.items() if old.message != new.message}
        if new.statement.kind == "forget":
            found |= dict.fromkeys(self._forget_ended(new))
        relations = relate([pair_of(old, new) for old in found]) if found else []
        return list(map(Candidate.judged, found, relations, found.values()))

    def _forget_ended(self, request: Fact) -> list[Fact]:
        """Forget the past facts and the events that the request names. Return those that stand."""
        for fact in (fact for said in self.said.values() for fact in said):
            is_past = fact.id in self.endings or fact.statement.kind == "event"
            if is_past and is_named_by(request, fact):
                self.endings[fact.id] = Ending("forgotten", request)
                self.doubts = {old: later for old, later in self.doubts.items() if later != fact}
        return [fact for fact in self.standing.values() if is_named_by(request, fact)][
            -MOST_FORGOTTEN:
        ]

    def _add(self, new: Fact, doubted: Fact | None) -> None:
        if doubted:
            self.doubts[doubted.chain] = new
        if not new.statement.is_lasting:
            return
        self.stand(new)
        if new.statement.is_task:
            self.actions[new.chain] = Action.from_fact(new)
        if deserves_pin(new):
            self._pin(new)

    def _repeat(self, old: Fact, new: Fact) -> Fact:
        """What is said again is surer, and gets back a pin that was deleted."""
        new = replace(new, chain=old.chain)
        self.versions[old.chain] += (new,)
        self.conflicts.pop(old.chain, None)
        if (rival := self.doubts.pop(old.chain, None)) and rival.chain in self.standing:
            self.doubts[rival.chain] = new  # These words are now the later ones.
        if (action := self.actions.get(old.chain)) and new.statement.is_task:
            again = Action.from_fact(new)
            action = action if action.by_hand else action.moved_to(again.due or action.due)
            confidence = max(action.confidence, again.confidence)
            self.actions[old.chain] = replace(action, confidence=confidence)
        if old.chain not in self.pins and deserves_pin(new):
            self.stand(new)
            self._pin(new)
        return new

    def _change(self, old: Fact, new: Fact, relation: Relation) -> Fact:
        """Apply the new fact to the one that it most likely ends, and return it in its chain."""
        message = new.message
        assert message
        pin, action = self.pins.get(old.chain), self.actions.get(old.chain)
        is_new_value = relation.replaces >= max(relation.withdraws, relation.completes)
        if action and is_new_value and (due := _new_due(old, new)):
            return self._postpone(action, new, due)
        if new.statement.kind == "drop" and not action and relation.replaces >= KEEPS_KEY:
            new = _as_lasting(new)  # "They must not be zipped" ends a rule, and is one too.
        takes_chain = is_new_value and new.statement.kind not in ("drop", "forget")
        if not takes_chain or bool(action) != new.statement.is_task:
            self._end(old, new, relation)
            if not (pin and pin.locked):
                self._add(new, None)
            return new
        is_own = old.chat == new.chat  # Another chat's words must not get into this one's pins.
        is_own = is_own and relation.replaces >= KEEPS_KEY and not _renames(new, old)
        subject = new.subject or (old.subject if is_own else "")
        new = replace(new, chain=old.chain, subject=subject)
        if pin and pin.locked:
            self._contradict(old.chain, new, pin_of(new, pin))
        elif old.message and message.is_late_for(old.message):
            self.endings[new.id] = Ending("replaced", old)  # It tells of what was so before.
        elif not (action and (action.by_hand or action.status_by_hand)):
            self.retire(old.chain, Ending("replaced", new))
            self.stand(new)
            if action:
                self.actions[new.chain] = Action.from_fact(new)
            if deserves_pin(new) or (pin and can_be_pinned(_as_lasting(new))):
                self._pin(new, pin if is_own else None)
            else:
                self.set_pin(old.chain, new.chat, None, message.created_at, by_hand=False)
        return new

    def _end(self, old: Fact, new: Fact, relation: Relation) -> None:
        assert new.message
        pin, action = self.pins.get(old.chain), self.actions.get(old.chain)
        is_late = old.message and new.message.is_late_for(old.message)
        if is_late or (action and action.status_by_hand):
            return
        is_withdrawn = new.statement.kind in ("drop", "forget") or relation.withdraws > max(
            relation.replaces, relation.completes
        )
        if action:
            status: Status = "cancelled" if is_withdrawn else "done"
            self.actions[old.chain] = replace(action, status=status, ended_by=new.message)
        if pin and pin.locked:
            said = pin_of(new, pin)
            self._contradict(old.chain, new, with_fields(said, value="", frame=("", "")))
            return
        if new.statement.kind == "forget":
            self.retire(old.chain, Ending("forgotten", new))
            self.actions.pop(old.chain, None)
        elif is_withdrawn or not (action or new.statement.is_lasting):
            self.retire(old.chain, Ending("withdrawn", new))
        else:
            self.retire(old.chain, Ending("done" if action else "replaced", new))
        self.set_pin(old.chain, new.chat, None, new.message.created_at, by_hand=False)

    def _postpone(self, action: Action, new: Fact, due: date) -> Fact:
        """The task's own words stay, since "it slipped to Monday" would not say what is to do."""
        assert new.message
        if not action.by_hand:
            self.actions[action.id] = action.moved_to(due)
        if (pin := self.pins.get(action.id)) and not pin.locked:
            moved = with_fields(pin, frame=(pin.frame[0], f" (now due {spelled(due)})"))
            # One chat's pin cannot hold another's date, so then only the action is left.
            is_own, at = self.owners[action.id] == new.chat, new.message.created_at
            self.set_pin(action.id, new.chat, moved if is_own else None, at, by_hand=False)
        self.versions[action.id] += (new := replace(new, chain=action.id),)
        return new

    def _pin(self, fact: Fact, old: Pin | None = None) -> None:
        assert fact.message
        pin, at = pin_of(fact, old), fact.message.created_at
        self.set_pin(fact.chain, fact.chat, pin, at, by_hand=False)

    def _contradict(self, chain: FactId, new: Fact, said: Pin) -> None:
        locked = self.pins[chain]
        if same_value(locked.reads, said.reads):
            self.conflicts.pop(chain, None)
        else:
            if earlier := self.conflicts.get(chain):
                self.endings[earlier.fact.id] = Ending("replaced", new)
            said = with_fields(said, key=locked.key, changed_at=self.lengths[new.chat])
            self.conflicts[chain] = Conflict(said, new)


def _renames(new: Fact, old: Fact) -> bool:
    """Whether the old subject was itself the choice, as "window seats" is before "aisle seats"."""
    subject = set(terms_of(old.subject))
    is_partly_named = set() < subject & new.terms < subject
    return is_partly_named and old.statement.kind == "want" and not figures_in(new.text)


def _as_lasting(fact: Fact) -> Fact:
    """An event that gives a new value, such as "I moved to Antwerp", states a fact."""
    return replace(fact, statement=with_fields(fact.statement, kind="fact"))


def _new_due(task: Fact, new: Fact) -> date | None:
    """The day that the new fact moves the task to, unless it is another task or older news."""
    assert new.message
    anchors = [when for _, when in time_anchors(new.statement.value, new.message.day)]
    if not anchors or (task.message and new.message.is_late_for(task.message)):
        return None
    own = new.terms.difference(*(terms_of(when.words) for when in anchors))
    is_another = new.statement.is_task and len(own) > 1 and own.isdisjoint(task.terms)
    return None if is_another or anchors[-1].day < new.message.day else anchors[-1].day
