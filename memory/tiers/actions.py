"""The action items of a project, and how later notes end, move or repeat them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date

from msgspec.structs import replace as with_fields

from ctxchat.memory.grammar import pattern
from ctxchat.memory.messages import Message
from ctxchat.memory.tiers.card import NoteId
from ctxchat.memory.tiers.edits import ChangeAction, Status
from ctxchat.memory.tiers.fragment import FIRM, PROGRESS, Note, Outcome, Task, Terms
from ctxchat.memory.tiers.parsing.actions import present, written_task
from ctxchat.memory.tiers.parsing.times import spoken
from ctxchat.memory.tiers.parsing.values import terms_of

MOST_A_TERM = 40
"""Only so many of the latest actions about one term are looked at."""
EXACTING = frozenset(("pay", "check", "send", "sign", "cancel", "fix"))
"""Deeds that are not done just because the thing has come, or is there."""


@dataclass(frozen=True)
class Action:
    id: NoteId
    """One that was added by hand has the message 0."""
    chat: str
    origin: str
    text: str
    task: Task
    due: date | None
    confidence: float
    source: Message | None
    status: Status = "open"
    ended_by: Message | None = None
    by_hand: bool = False
    """Whether its words or its due date were set by hand."""
    status_by_hand: bool = False
    """Whether its status was."""

    @property
    def is_firm(self) -> bool:
        return self.confidence >= FIRM

    def standing(self, today: date) -> str:
        """Its status, with `possible` and `overdue` told from `open`."""
        if self.status != "open" or not self.is_firm:
            return "possible" if self.status == "open" else self.status
        return "overdue" if self.due and self.due < today else "open"

    def line(self, today: date) -> str:
        if not self.due or self.status != "open":
            return self.text
        due = "overdue since" if self.standing(today) == "overdue" else "due"
        return f"{self.text} ({due} {self.due:%A} {spoken(self.due, today)})"

    def moved_to(self, due: date | None) -> "Action":
        """Its words lose the day that they had."""
        text = self.text if due == self.due else pattern("(?: on)? ?<when>").sub("", self.text)
        return replace(self, text=text.strip() or self.text, due=due)


@dataclass
class Agenda:
    actions: dict[NoteId, Action] = field(default_factory=dict)
    repeats: dict[NoteId, NoteId] = field(default_factory=dict)
    """For a note that only says an action again, that action."""
    by_term: dict[str, tuple[NoteId, ...]] = field(default_factory=dict)
    """The action index."""

    def copy(self) -> "Agenda":
        return Agenda(dict(self.actions), dict(self.repeats), dict(self.by_term))

    def of_note(self, id_: NoteId) -> Action | None:
        return self.actions.get(self.repeats.get(id_, id_))

    def about(self, terms: Terms) -> Iterator[Action]:
        ids = {id_ for term in terms for id_ in self.by_term.get(term, ())}
        return (self.actions[id_] for id_ in sorted(ids))

    def hear(self, chat: str, message: Message, id_: NoteId, note: Note) -> Action | None:
        """Returns the action that the note ends, if any."""
        if note.task:
            self._raise(
                Action(
                    id_,
                    chat,
                    note.text,
                    note.text,
                    note.task,
                    note.task.due,
                    note.confidence,
                    message,
                )
            )
        elif moved := self._moved(note):
            self.actions[moved.id] = moved
        elif note.outcome:
            return self._end(note.outcome, message)
        return None

    def edit(self, chat: str, edit: ChangeAction) -> Action | None:
        """Returns the action if its status changes."""
        task = written_task(edit.text)
        own = [a for a in self.actions.values() if a.id[0] == edit.message and a.chat == chat]
        was = written_task(edit.origin).terms
        alike = (a for a in own if edit.message and len(a.task.terms & was) > len(was) / 2)
        old = next((a for a in own if a.origin == edit.origin), None) or next(alike, None)
        if not old:
            id_ = (edit.message, -1 - len(self.actions))
            old = Action(id_, chat, edit.origin, "", task, None, 1.0, None)
        action = replace(
            old,
            text=edit.text,
            task=old.task if edit.text == old.text else task,
            due=edit.due,
            confidence=1.0,
            status=edit.status,
            ended_by=old.ended_by if edit.status == old.status else None,
            by_hand=old.by_hand or (edit.text, edit.due) != (old.text, old.due),
            status_by_hand=old.status_by_hand or edit.status != old.status,
        )
        self._put(action)
        return action if action.status != old.status else None

    def _put(self, action: Action) -> None:
        self.actions[action.id] = action
        for term in action.task.terms | action.task.names:
            self.by_term[term] = (*self.by_term.get(term, ())[1 - MOST_A_TERM :], action.id)

    def _raise(self, new: Action) -> None:
        is_echo = new.source is not None and new.source.role == "assistant"
        for old in self.about(frozenset(new.task.thing)):
            if (is_echo or old.status == "open") and _is_same(new.task, old.task, is_echo):
                self.repeats[new.id] = old.id
                if not is_echo:
                    due = old.due if old.by_hand else new.due or old.due
                    confidence = max(old.confidence, new.confidence)
                    self.actions[old.id] = replace(old.moved_to(due), confidence=confidence)
                return
        self._put(new)

    def _moved(self, note: Note) -> Action | None:
        """As by "the quote has slipped to Monday"."""
        state = next((s for s in note.states if s.slot == "date" and s.changes), None)
        if not state or not note.times:
            return None
        key = frozenset(state.key) - {"deadlin", "due"}
        fitting = [
            action
            for action in self.about(key)
            if action.status == "open"
            and key <= action.task.terms
            and (key & action.task.heads or not action.task.heads)
        ]
        is_free = len(fitting) == 1 and not fitting[0].by_hand
        return fitting[0].moved_to(note.times[-1].day) if is_free else None

    def _end(self, outcome: Outcome, message: Message) -> Action | None:
        wanted = "done" if outcome.status == "open" else "open"
        candidates = [
            action
            for action in self.about(outcome.terms | outcome.names)
            if action.status == wanted
            and not action.status_by_hand
            and action.id[0] != message.id
            and not (action.source and message.day < action.source.day)
        ]
        fits = [
            (fit, action)
            for action in candidates
            if (fit := max(_fit(outcome, half) for half in _halves(action.task)))
        ]
        if not fits:
            return None
        best, action = max(fits, key=lambda pair: (pair[0], pair[1].confidence))
        # "Sent the quote" says too little if two quotes are owed.
        if sum(fit == best and other.is_firm for fit, other in fits) > 1:
            return None
        left = [half for half in _halves(action.task) if outcome.terms.isdisjoint(half.thing)]
        if left and action.task.second and outcome.status != "open":
            self.actions[action.id] = replace(action, task=left[0])
            return None
        ended = replace(action, status=outcome.status, ended_by=message)
        self.actions[action.id] = ended
        return ended


def _halves(task: Task) -> list[Task]:
    """A task with two objects is done when both are."""
    if not task.second:
        return [task]
    first = with_fields(task, second=())
    return [first, with_fields(first, thing=task.second, heads=frozenset(task.second[-1:]))]


def _is_same(new: Task, old: Task, is_echo: bool) -> bool:
    if is_echo:
        return len(set(new.thing) & old.terms) >= min(2, len(new.thing))
    is_alike = set(new.thing) == set(old.thing) and bool(new.verbs & old.verbs or not new.verbs)
    is_part = {stem for t in new.terms - old.terms for stem in terms_of(present(t))} <= old.terms
    return is_alike and (is_part or (len(new.thing) > 1 and new.names == old.names))


def _fit(outcome: Outcome, task: Task) -> float:
    """How surely the outcome is that of the task. At 0, it is not."""
    if outcome.names and task.names and outcome.names.isdisjoint(task.names):
        return 0
    if task.whose == "own" and outcome.whose == "other":
        return 0
    is_its_deed = not outcome.verbs or not outcome.verbs.isdisjoint(task.verbs)
    if not is_its_deed and (PROGRESS not in outcome.verbs or task.verbs & EXACTING):
        return 0
    shared, heads = outcome.terms.intersection(task.thing), outcome.terms & task.heads
    others = (outcome.terms & task.terms) - shared - task.verbs
    has_id = any(name[-1].isdigit() for name in outcome.names & task.names)
    # "The board meeting is finished" says nothing of its minutes.
    is_whole = not outcome.verbs and (
        (task.thing[:1] and task.thing[0] in shared) or not task.verbs & EXACTING
    )
    is_named = len(shared) >= 2 and (is_whole or (outcome.verbs and heads) or not task.heads)
    # One word is enough only with the very deed, and if nothing says that it is another one.
    is_alone = len(task.heads) == 1 and (heads & outcome.known or (heads and len(task.thing) == 1))
    is_numbered = has_id and (not outcome.verbs or len(task.thing) < 3)
    if is_named or (is_its_deed and (is_alone or is_numbered)):
        return len(shared) + len(others) / 2 + has_id
    return 0
