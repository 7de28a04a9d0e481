"""Reads the sentences of one message, or of one item of a record, into notes."""

from collections.abc import Sequence
from datetime import date

from msgspec.structs import replace

from ctxchat.memory.masking import MASK
from ctxchat.memory.pins.compare import is_bare_request
from ctxchat.memory.pins.reading.details import particulars
from ctxchat.memory.pins.reading.phrase import Phrase
from ctxchat.memory.pins.reading.statement import Statement
from ctxchat.memory.prompt import join_runs
from ctxchat.memory.tiers.fragment import FIRM, Kind, Note
from ctxchat.memory.tiers.parsing import actions
from ctxchat.memory.tiers.parsing.actions import Cue, cue_in, outcome_of, task_of
from ctxchat.memory.tiers.parsing.states import Setting, states_of, without_outdated
from ctxchat.memory.tiers.parsing.times import time_anchors, undated
from ctxchat.memory.tiers.parsing.values import ids_in, names_in, terms_of, values_in

STATED, TOLD, ASIDE = 0.9, 0.7, 0.3
"""The confidence of a clause with a label or from a record, of another with a fact, of the rest."""
SHORT_ANSWER = 8
LONGEST_ANTECEDENT = 3
SHORTEST_CHINESE_THING = 6


class Reader:
    def __init__(
        self,
        day: date,
        statements: Sequence[Statement] = (),
        head: Phrase | None = None,
        whole: str = "",
        is_answer: bool = False,
    ) -> None:
        """`statements` are those read for pins. `head` says what a record is about, and
        `whole` is all of it.
        """
        self._whole = Phrase.of(whole)
        self._day, self._statements, self._head, self._is_answer = day, statements, head, is_answer
        self._earlier = Phrase.of("")
        self._under_heading = self._in_sentence = False
        self.notes: list[Note] = []

    def read(self, sentence: Phrase, *, is_listed: bool = False) -> None:
        if sentence.search("<list_heading>"):
            self._under_heading = True
            if sentence.source.endswith(":"):
                return
        whole = sentence.after("<lead_in>|<zh_lead_in>")
        if whole.match("<hypothetical>|<zh_hypothetical>"):
            return
        is_item = self._under_heading and (is_listed or bool(whole.match("<chore> ")))
        setting, first = self._setting(sentence), len(self.notes)
        clauses = sentence.split("<work_break>|<zh_work_break>")
        asks = False
        for index, part in enumerate(clauses):
            if not (clause := part.after("<lead_in>|<zh_lead_in>")):
                continue
            has_mark = part is clauses[-1] and sentence.source.endswith(("?", "？"))
            may_ask = not index or sentence.source.endswith("?") or not clause.match("wh")
            self._in_sentence = len(self.notes) > first
            asks = not self._head and bool(
                asks or has_mark or (may_ask and clause.match("<is_asking>"))
            )
            is_next = (
                is_item
                or (not index and sentence.match("(?:and|also|then|plus) "))
                or self._in_sentence
            )
            cue = self._cue(clause, asks, bool(is_next), is_item and not index)
            if cue:
                self._add_action(clause, cue)
            elif clause.search("<points_at_action>|<zh_points_at_action>") and self.notes:
                self._promote(clause)
            else:
                self.notes.append(self._note(clause, sentence, setting, asks))
            self._earlier = clause
        self._keep_lead(first)

    def name(self, field: Phrase, *, is_task: bool) -> None:
        """Take a field that says what a record is about, and so is no state of it."""
        if is_task and field.match("<task_name>:"):
            self.read(field)
        else:
            self.notes.append(
                Note("fact", field.typed, STATED, self._values(field, is_detail=False))
            )

    def _setting(self, sentence: Phrase) -> Setting:
        head = self._head or sentence[:0]
        return Setting(
            frozenset(terms_of(f"{head.text} {sentence.text}")),
            names_in(head),
            ids_in(head) or ids_in(self._whole),
            bool(sentence.search("<changes>") or self._whole.search("<changes>")),
            bool(self._head),
        )

    def _cue(self, clause: Phrase, asks: bool, is_next: bool, is_item: bool) -> Cue | None:
        if clause.search("<called_off>|<zh_called_off>") or clause.search(
            r"^\[x\]|<stage_word>(?::| set| changed| moved)|^status:"
        ):
            return None
        # In a request, "on Friday" is one of its particulars, and no deadline.
        text, due = undated(clause.typed, self._day)
        is_dated = bool(due) and (
            text != clause.typed or not clause.search("<request>|<searching>")
        )
        in_list = is_item or (is_next and any(note.task for note in self.notes[-2:]))
        cue = cue_in(clause, is_dated=is_dated, in_list=in_list)
        if is_item and not cue and not clause.search("<finished>"):
            return Cue(0, actions.EXPLICIT)
        return cue if cue and (not asks or cue.confidence == actions.EXPLICIT) else None

    def _add_action(self, clause: Phrase, cue: Cue) -> None:
        task, is_chinese = task_of(clause, cue), bool(clause.search("<han>"))
        text, due = undated(
            clause[cue.start :].before("<on_my_list>" if cue.start else "$").typed, self._day
        )
        is_vague = len(task.thing) < (SHORTEST_CHINESE_THING if is_chinese else 1)
        last = self.notes[-1] if self.notes else None
        goes_on = (is_vague or (is_chinese and self._in_sentence)) and not clause.search(
            "还[要得想]|再"
        )
        if last and last.task and goes_on:  # "…and he says he will send it" is the same action.
            self.notes.pop()
            text, cue = (
                f"{last.text}; {text}",
                cue._replace(confidence=max(cue.confidence, last.confidence)),
            )
            thing = last.task.thing + task.thing
            task = replace(
                last.task,
                thing=thing,
                verbs=last.task.verbs | task.verbs,
                terms=last.task.terms | task.terms,
            )
            due = due or next(iter(last.times), None)
        elif is_vague and (before := self._antecedent()):
            text, extra = f"{before}; {text}", terms_of(before)
            task = replace(task, thing=task.thing + extra, terms=task.terms | set(extra))
        if self._head:
            task = replace(task, names=task.names | ids_in(self._head))
        is_request = cue.confidence < FIRM and bool(clause.search("<request>"))
        values, task = (
            self._values(Phrase.of(text), is_detail=is_request),
            replace(task, due=due and due.day),
        )
        self.notes.append(
            Note("action", text, cue.confidence, values, (due,) if due else (), task=task)
        )

    def _antecedent(self) -> str:
        """What "it" means was said just before, and goes with the action."""
        found: list[str] = []
        for note in reversed(self.notes[-LONGEST_ANTECEDENT:]):
            if note.task or MASK in note.text:
                break
            clause, terms = Phrase.of(note.text), terms_of(note.text)
            found[:0] = [note.text] * (len(terms) > 1)
            if (
                len(terms) > 1
                and clause.search("<names_a_thing>")
                and not clause.search(r"\b<stands_in>")
            ):
                break
        return "; ".join(found) or (self._head.typed if self._head else "")

    def _promote(self, clause: Phrase) -> None:
        """For "that falls to me": what came before is an action, and no mere possibility."""
        at = next((n for n in (-1, -2)[: len(self.notes)] if self.notes[n].task), None)
        if at and (task := self.notes[at].task):
            due = task.due or ((when := undated(clause.typed, self._day)[1]) and when.day)
            note = replace(self.notes[at], confidence=actions.OBLIGED, task=replace(task, due=due))
            self.notes[at] = note
        elif clause.match(r"(?:\w+ ){0,3}(?:that|it|this)\b|<han>"):
            self._add_action(Phrase.of(self.notes.pop().text), Cue(0, actions.LIKELY, False))
        else:
            self._add_action(clause.after(r".*\bthat "), Cue(0, actions.LIKELY, False))

    def _note(self, clause: Phrase, sentence: Phrase, setting: Setting, asks: bool) -> Note:
        is_change = bool(clause.match("<change>"))
        clause, was = without_outdated(clause)
        stated = [s for s in self._statements if s.value and s.value in clause.typed]
        is_short = self._is_answer and len(clause.text.split()) <= SHORT_ANSWER
        is_request = not self._head and (asks or is_short or clause.search("<request>"))
        is_wish = bool(is_request and (not asks or stated or clause.search("<request>")))
        values = self._values(clause, is_detail=is_wish)
        leans = clause.search(r"\b<stands_in>|^\S{1,6}$") or not terms_of(clause.text)
        around = Phrase.of(f"{self._earlier.text} {clause.text}" if leans else clause.text)
        if self._head:
            references = (m[0] for m in self._whole.find_all("<reference_field>"))
            around = Phrase.of("; ".join([self._head.text, *references]))
        outcome = None if asks else outcome_of(clause, around)
        states = states_of(clause, setting, was) if is_change or not asks else ()
        is_past = bool(outcome) and not any(state.changes for state in states)
        times = tuple(when for _, when in time_anchors(clause.typed, self._day, is_past=is_past))
        is_firm = self._head or any(state.is_labelled or state.changes for state in states)
        kind: Kind
        if any(s.form == "rule" and s.kind != "fact" for s in stated) and not outcome:
            kind = "constraint"
        elif not asks and clause.search("<goal>"):
            kind = "goal"
        elif not asks and clause.search("<risk>"):
            kind = "risk"
        elif is_request and values and (asks or not is_firm):
            kind = "detail"
        elif not asks and (values or is_firm or stated):
            kind = "event" if outcome else "fact"
        elif not asks and len(terms_of(clause.text)) > 2 and clause.search("<narrates>"):
            kind = "event"
        else:
            kind = "aside"
        is_told = values or stated or kind in ("goal", "risk")
        confidence = STATED if is_firm else TOLD if is_told and kind != "aside" else ASIDE
        return Note(kind, clause.typed, confidence, values, times, states, outcome=outcome)

    def _values(self, clause: Phrase, *, is_detail: bool) -> tuple[str, ...]:
        spans = [(value.start, value.end) for value in values_in(clause)]
        details = [
            s.value for s in self._statements if s.form == "detail" and not is_bare_request(s.value)
        ]
        spans += [(at, at + len(v)) for v in details if (at := clause.text.find(v)) >= 0]
        spans = particulars(clause, spans) if is_detail else [*join_runs(spans)]
        return tuple(dict.fromkeys(filter(None, (clause[a:b].typed for a, b in spans))))

    def _keep_lead(self, first: int) -> None:
        """A fact such as "they want $5" needs the clause before it, which says for what."""
        for at in range(len(self.notes) - 1, first, -1):
            note, before = self.notes[at], self.notes[at - 1]
            leans = Phrase.of(note.text).match(r"(?:they|it|he|she|that|which|we)\b")
            if leans and note.kind == "fact" and before.confidence == ASIDE:
                self.notes[at - 1] = replace(before, kind="fact", confidence=TOLD)
