"""The states that stand in a project, and which of them a newer one takes the place of."""

import math
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ctxchat.memory.grammar import pattern
from ctxchat.memory.messages import RECORDS, Message
from ctxchat.memory.pins.compare import same_value
from ctxchat.memory.pins.reading.amounts import number_in
from ctxchat.memory.tiers.card import NoteId
from ctxchat.memory.tiers.fragment import MADE_ID, Note, State, Terms

MOST_A_TERM, MOST_A_SLOT = 24, 12
"""Only so many of the latest states are looked at."""
MOST_FOLLOWING = 3
ENOUGH, GUESSED, CERTAIN = 1.2, 1.9, 2.0


class Stated(NamedTuple):
    id: NoteId
    chat: str
    message: Message
    note: Note
    state: State


class Replacement(NamedTuple):
    value: str
    by: Stated
    is_certain: bool


@dataclass
class States:
    standing: dict[tuple[str, str], tuple[Stated, ...]] = field(default_factory=dict)
    """By slot and term. Under the empty term are the latest of a slot."""
    replaced: dict[NoteId, tuple[Replacement, ...]] = field(default_factory=dict)

    def copy(self) -> "States":
        return States(dict(self.standing), dict(self.replaced))

    def latest(self, replacement: Replacement) -> Stated:
        """The end of a chain of changes."""
        stated, seen = replacement.by, {replacement.by.id}
        while later := [
            r for r in self.replaced.get(stated.id, ()) if r.value == stated.state.value
        ]:
            if (stated := later[0].by).id in seen:
                break
            seen.add(stated.id)
        return stated

    def newest(self) -> list[Stated]:
        """The states that surely took the place of another, and still stand. The latest first."""
        found = (one for gone in reversed(self.replaced.values()) for one in gone if one.is_certain)
        return list({one.by.id: one.by for one in found if not self._is_replaced(one.by)}.values())

    def may_follow(self, id_: NoteId, state: State) -> list[Stated]:
        """Later values of its sort that may have replaced it in other words.

        Those that are worded as a change are preferred, and then the newest.
        """
        if state.slot == "status" or id_ in self.replaced:
            return []
        later = [
            new
            for new in self.standing.get((state.slot, ""), ())
            if new.id[0] > id_[0]
            and new.id not in self.replaced
            and (new.state.changes or not _has_another_subject(new.state, state))
        ]
        return sorted(later, key=lambda new: new.state.changes)[-MOST_FOLLOWING:]

    def withdraw(self, messages: Container[int]) -> None:
        """Let all stand again that these messages took the place of."""
        kept = {
            id_: tuple(one for one in gone if one.by.message.id not in messages)
            for id_, gone in self.replaced.items()
        }
        self.replaced = {id_: gone for id_, gone in kept.items() if gone}

    def hear(self, new: Stated) -> None:
        others = [old for old in self._near(new.state) if old.message.id != new.message.id]
        fits = [(_fit(new, old), old) for old in others if not self._is_replaced(old)]
        if fits and (best := max(fits, key=lambda pair: (pair[0], pair[1].id)))[0] >= ENOUGH:
            for fit, old in fits:
                # The old value may have been said more than once.
                is_meant = (
                    old is best[1]
                    or fit >= max(best[0] - 2, CERTAIN)
                    or (fit > 0 and same_value(old.state.value, best[1].state.value))
                )
                if is_meant:
                    # A record that comes late does not undo what has happened since.
                    pair = (new, old) if new.message.is_late_for(old.message) else (old, new)
                    self._replace(*pair, is_certain=fit >= CERTAIN)
        for term in ("", *new.state.key, *new.state.context, *new.state.ids):
            key, most = (new.state.slot, term), MOST_A_TERM if term else MOST_A_SLOT
            self.standing[key] = (*self.standing.get(key, ())[1 - most :], new)

    def _near(self, state: State) -> Iterator[Stated]:
        terms = ("", *state.key, *sorted(state.context), *sorted(state.ids))
        found = (stated for term in terms for stated in self.standing.get((state.slot, term), ()))
        return iter({(stated.id, stated.state.value): stated for stated in found}.values())

    def _is_replaced(self, stated: Stated) -> bool:
        return any(one.value == stated.state.value for one in self.replaced.get(stated.id, ()))

    def _replace(self, old: Stated, new: Stated, *, is_certain: bool) -> None:
        replacement = Replacement(old.state.value, new, is_certain)
        self.replaced[old.id] = (*self.replaced.get(old.id, ()), replacement)


def _has_another_subject(new: State, old: State) -> bool:
    return new.slot == "text" or (new.is_labelled and old.context.isdisjoint(new.key))


def _fit(later: Stated, earlier: Stated) -> float:
    """How surely the two are states of one thing, with different values."""
    new, old = later.state, earlier.state
    is_loose = new.slot == "number" and not (new.is_labelled and old.is_labelled)
    if is_loose or _repeats(later, earlier) or _are_rivals(new.ids, old.ids):
        return 0
    if new.was and new.was.casefold() in old.value.casefold() and new.context & old.context:
        return 2 * CERTAIN
    pair = _Pair(new, old)
    if new.slot == "stage":
        return 0 if pair.owners_clash else CERTAIN
    if new.slot == "status":
        is_passing = old.is_labelled or pattern("<passing_status>").fullmatch(old.value)
        is_whole = not new.key and not old.key and (pair.has_id or new.owners & old.owners)
        is_about = (pair.keys and not pair.keys_clash) or is_whole
        return CERTAIN if is_passing and is_about and not pair.owners_clash else 0
    if new.changes:
        return _as_change(pair)
    # Without a word of change, only the very same label will do. A payment stays true.
    is_same = pair.has_head and not pair.keys_clash and not pair.owners_clash
    is_stated = new.is_labelled or (
        new.key == old.key and (pair.has_id or later.message.role in RECORDS)
    )
    is_standing = old.is_labelled or (new.slot != "text" and not earlier.note.outcome)
    return CERTAIN if is_same and is_stated and is_standing else 0


class _Pair:
    def __init__(self, new: State, old: State) -> None:
        self.new, self.old = new, old
        self.keys = set(new.key) & set(old.key)
        self.has_id = bool(new.ids & old.ids)
        self.has_head = bool(self.keys) and (new.key[-1] == old.key[-1] or len(self.keys) > 1)
        # "Staging port" and "production port" differ, but "total" and "job total" need not.
        self.keys_clash = bool(set(new.key) - old.context and set(old.key) - new.context)
        self.is_another_kind = self.has_head and bool(
            set(new.key[-2:-1]) - old.context and set(old.key[-2:-1]) - new.context
        )
        self.owners_clash = (
            bool(new.owners and old.owners and not self.has_id)
            and new.owners.isdisjoint(old.owners | old.context)
            and old.owners.isdisjoint(new.context)
        )


def _as_change(pair: _Pair) -> float:
    """The wording says that something is replaced, so less is needed to tell what."""
    new, old, keys = pair.new, pair.old, pair.keys
    if pair.owners_clash and new.owners.intersection(new.key) and old.owners.intersection(old.key):
        return 0
    # "The budget meeting" is not "the kickoff meeting", nor is "breakfast" a "room".
    is_unrelated = new.key and new.context.isdisjoint(old.context)
    if new.is_labelled and (pair.is_another_kind or is_unrelated) and not pair.has_id:
        return 0
    crossed = (old.context.intersection(new.key) | new.context.intersection(old.key)) - keys
    around = (new.context & old.context) - keys - crossed
    score = 2 * pair.has_head + len(keys) + 0.8 * len(crossed) + 0.3 * len(around) + pair.has_id
    if new.slot == "text" and not pair.has_head:
        is_told = new.key and new.key[-1] in old.context and not old.is_labelled
        is_about = is_told or (not new.key and (around or crossed))
        return min(score + 1, GUESSED) if is_about else 0
    if pair.keys_clash and not keys and new.is_labelled and old.is_labelled:
        score -= 1
    score += 1.3 * _closeness(new, old) + 0.5 * bool(keys)
    return score if keys else min(score, GUESSED)


def _closeness(new: State, old: State) -> float:
    """A sum or a count seldom changes by much. Dates and bare numbers give no such hint."""
    sizes = [number_in(state.value) for state in (new, old)]
    if new.slot in ("date", "time", "number", "%", "text") or not (sizes[0] and sizes[1]):
        return 0
    distance = abs(math.log(sizes[0] / sizes[1]))
    return 1 - distance / 10 if distance < math.log(2.1) else -distance


def _repeats(later: Stated, earlier: Stated) -> bool:
    new, old = later.state.value.casefold(), earlier.state.value.casefold()
    if later.state.slot == "date" and later.note.times and earlier.note.times:
        return later.note.times[-1].day == earlier.note.times[-1].day
    return same_value(new, old) or (later.state.slot == "text" and (new in old or old in new))


def _are_rivals(a: Terms, b: Terms) -> bool:
    """WH-1 is not WH-2, but may well be about the same thing as PO-7."""
    series = [
        {MADE_ID if id_[0] == MADE_ID else id_.rstrip("0123456789") for id_ in ids}
        for ids in (a, b)
    ]
    return a.isdisjoint(b) and not series[0].isdisjoint(series[1])
