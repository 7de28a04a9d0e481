"""Reads the sentences of one message, or of one item of a record, into notes."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from msgspec.structs import replace

from ctxchat.memory.pins.compare import is_bare_request
from ctxchat.memory.pins.reading.details import particulars
from ctxchat.memory.pins.reading.phrase import Phrase
from ctxchat.memory.pins.reading.statement import Statement
from ctxchat.memory.prompt import join_runs
from ctxchat.memory.tiers.fragment import FIRM, MADE_ID, Kind, Note, Terms
from ctxchat.memory.tiers.parsing import references
from ctxchat.memory.tiers.parsing.actions import EXPLICIT, LIKELY, OBLIGED, Cue, cue_in, task_of
from ctxchat.memory.tiers.parsing.outcomes import outcome_of
from ctxchat.memory.tiers.parsing.states import Setting, states_of, without_outdated
from ctxchat.memory.tiers.parsing.times import time_anchors, undated
from ctxchat.memory.tiers.parsing.values import ids_in, terms_of, values_in

STATED, TOLD, ASIDE = 0.9, 0.7, 0.3
"""The confidence of a clause with a label or from a record, of another with a fact, of the rest."""
SHORT_ANSWER = 8
LEAST_EVENT = 3
"""Terms that a past event must have, to be worth a note without a name or a figure."""


class Subject(NamedTuple):
    """What a record is about."""

    head: Phrase
    owners: Terms
    ids: Terms
    changes: bool


class Reader:
    def __init__(
        self,
        day: date,
        statements: Sequence[Statement] = (),
        subject: Subject | None = None,
        is_answer: bool = False,
    ) -> None:
        """`statements` are those that were read for pins."""
        self._day = day
        self._statements = statements
        self._subject = subject
        self._is_answer = is_answer
        self._under_heading = False
        self.notes: list[Note] = []

    def read(self, sentence: Phrase, *, is_listed: bool = False) -> None:
        """`is_listed` is whether it had a bullet."""
        if sentence.after("<lead_in>").match("<hypothetical>|<zh_hypothetical>"):
            return
        if sentence.search("<came_to_nothing>") and not sentence.search("<obliged>(?!.*\\bbut )"):
            self.notes.append(Note("risk", sentence.typed, TOLD, self._values(sentence)))
            return
        is_item, first, asks = self._under_heading and is_listed, len(self.notes), False
        self._under_heading |= bool(sentence.search("<list_heading>"))
        if self._under_heading and sentence.source.endswith(":"):
            return
        is_question = sentence.source.endswith(("?", "？"))
        parts = sentence.split("<work_break>|<zh_work_break>")
        for index, part in enumerate(parts):
            if not (clause := part.after("<lead_in>")):
                continue
            may_ask = not index or is_question or not clause.match("wh")  # Or it is relative.
            asks |= (is_question and part is parts[-1]) or bool(
                may_ask and clause.match("<is_asking>")
            )
            asks &= not self._subject
            goes_on = len(self.notes) > first or bool(sentence.match("(?:and|also|then|plus) "))
            if cue := self._cue(clause, asks, goes_on, is_item and not index):
                before = self.notes[first:] if part.match("so ") else None
                references.add(self.notes, self._action(clause, cue, sentence), goes_on, before)
            elif clause.search("<points_at_action>|<zh_points_at_action>"):
                self._promote(clause, sentence)
            else:
                self.notes.append(self._note(clause, sentence, asks))
        self._keep_leads(first)

    def name(self, field: Phrase) -> None:
        """Take a field that says what a record is about, and so is no state of it."""
        self.notes.append(Note("fact", field.typed, STATED, self._values(field)))

    def _cue(self, clause: Phrase, asks: bool, goes_on: bool, is_item: bool) -> Cue | None:
        if clause.search("<called_off>|<zh_called_off>|<never_an_action>"):
            return None
        # In a request, "on Friday" is one of its particulars, and no deadline.
        text, due = undated(clause.typed, self._day)
        is_dated = bool(due) and (
            text != clause.typed or not clause.search("<request>|<searching>")
        )
        follows_one = goes_on and any(note.task for note in self.notes[-2:])
        cue = cue_in(clause, is_dated=is_dated, in_list=self._under_heading or follows_one)
        if is_item and not clause.search(r"\b<finished>$"):
            return (cue or Cue(0, EXPLICIT))._replace(confidence=EXPLICIT)
        return cue if cue and (not asks or cue.confidence == EXPLICIT) else None

    def _action(self, clause: Phrase, cue: Cue, sentence: Phrase) -> Note:
        words = clause[cue.start :].before("<on_my_list>") if cue.start else clause
        (text, due), task = undated(words.typed, self._day), task_of(clause, cue)
        ids = [i for i in self._subject.ids if i[0] != MADE_ID] if self._subject else []
        task = replace(task, due=due and due.day, names=task.names.union(ids))
        # What is only wished for or expected is also a fact, which may change.
        is_wish = cue.confidence < FIRM
        values = self._values(Phrase.of(text), is_wish=is_wish and bool(clause.search("<request>")))
        states = states_of(clause, self._setting(sentence), "") if cue.confidence < OBLIGED else ()
        return Note("action", text, cue.confidence, values, (due,) if due else (), states, task)

    def _promote(self, clause: Phrase, sentence: Phrase) -> None:
        """For "that falls to me": what was just said is an action, and no mere possibility."""
        if references.confirm(self.notes, undated(clause.typed, self._day)[1]):
            return
        if self.notes and clause.match("<points_back>"):
            clause = Phrase.of(self.notes.pop().text)
        if len(terms_of(clause.before("<points_at_action>").text)) > 1:
            cue = Cue(0, LIKELY, has_verb=False)
            references.add(
                self.notes, self._action(clause.after(r".*\bthat "), cue, sentence), False, None
            )

    def _note(self, clause: Phrase, sentence: Phrase, asks: bool) -> Note:
        is_change = clause.match("<change>")
        clause, was = without_outdated(clause)
        stated = [s for s in self._statements if s.value and s.value in clause.typed]
        is_short = self._is_answer and len(clause.text.split()) <= SHORT_ANSWER
        is_request = not self._subject and bool(asks or is_short or clause.search("<request>"))
        is_wish = is_request and bool(not asks or stated or clause.search("<request>"))
        values = self._values(clause, is_wish=is_wish)
        outcome = None if asks else outcome_of(clause, self._around(clause))
        states = states_of(clause, self._setting(sentence), was) if is_change or not asks else ()
        is_past = bool(outcome) and not any(state.changes for state in states)
        times = tuple(when for _, when in time_anchors(clause.typed, self._day, is_past=is_past))
        is_firm = bool(self._subject) or any(state.is_labelled or state.changes for state in states)
        is_news = not asks and clause.search("<changes>") and len(terms_of(clause.text)) > 1
        ahead = (
            0
            if asks
            else len(list(clause.find_all("<looks_ahead>"))) + any(t.day > self._day for t in times)
        )
        kind: Kind = "aside"
        if not outcome and any(s.form == "rule" and s.kind != "fact" for s in stated):
            kind = "constraint"
        elif not asks and clause.search("<goal>|<risk>"):
            kind = "goal" if clause.search("<goal>") else "risk"
        elif is_request and values and not is_firm:
            kind = "detail"
        elif is_firm or is_news or (not asks and (values or stated)):
            kind = "event" if is_past else "fact"
        elif not asks and len(terms_of(clause.text)) >= LEAST_EVENT and clause.search("<narrates>"):
            return Note("event", clause.typed, ASIDE, states=states, outcome=outcome, ahead=ahead)
        confidence = STATED if is_firm else ASIDE if kind == "aside" else TOLD
        return Note(
            kind, clause.typed, confidence, values, times, states, outcome=outcome, ahead=ahead
        )

    def _setting(self, sentence: Phrase) -> Setting:
        changes = bool(sentence.search("<changes>"))
        if not (subject := self._subject):
            return Setting(frozenset(terms_of(sentence.text)), changes=changes)
        context = frozenset(terms_of(f"{subject.head.text} {sentence.text}"))
        ids = ids_in(sentence) or subject.ids
        return Setting(context, subject.owners, ids, changes or subject.changes, is_record=True)

    def _around(self, clause: Phrase) -> Phrase:
        if self._subject:
            return self._subject.head
        leans = clause.search(r"\b<stands_in>|^\S{1,6}$") or not terms_of(clause.text)
        return Phrase.of(f"{self.notes[-1].text} {clause.text}") if leans and self.notes else clause

    def _values(self, clause: Phrase, *, is_wish: bool = False) -> tuple[str, ...]:
        spans = [(value.start, value.end) for value in values_in(clause)]
        for detail in (s.value for s in self._statements if s.form == "detail"):
            if (at := clause.text.find(detail)) >= 0 and not is_bare_request(detail):
                spans.append((at, at + len(detail)))
        found = particulars(clause, spans) if is_wish else join_runs(spans)
        return tuple(dict.fromkeys(filter(None, (clause[a:b].typed for a, b in found))))

    def _keep_leads(self, first: int) -> None:
        """A fact such as "they want $5" needs the clause before it, which says for what."""
        for at in range(len(self.notes) - 1, first, -1):
            note, before = self.notes[at], self.notes[at - 1]
            leans = Phrase.of(note.text).match(r"(?:they|it|he|she|that|which|we)\b")
            if leans and note.kind == "fact" and before.confidence == ASIDE:
                self.notes[at - 1] = replace(before, kind="fact", confidence=TOLD)
