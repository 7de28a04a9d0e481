"""Marks what is outdated, and cuts what was forgotten, in old text that goes into a prompt."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from ctxchat.memory.core.messages import Message
from ctxchat.memory.core.prompt import Runs, join_runs
from ctxchat.memory.facts.actions import Action
from ctxchat.memory.facts.fact import Fact
from ctxchat.memory.facts.state import Facts
from ctxchat.memory.facts.wording import date_note
from ctxchat.memory.language.dates import full_date
from ctxchat.memory.language.terms import terms_of
from ctxchat.memory.language.text import FENCE, Range, occurrence_ends, sentence_ranges, shorten
from ctxchat.memory.language.values import values_in
from ctxchat.memory.store.projects import ChatBranch

FORGOTTEN, OUTDATED = "[forgotten]", "[outdated"
LONGEST_NOTE = 120
ECHO_SHARE = 0.6
"""A sentence that has this share of a fact's terms counts as repeating the fact."""


class _Mark(NamedTuple):
    fact: Fact
    note: str
    """The text to insert after the fact's words. It is empty for a forgotten fact."""
    until: int
    """The position of the last message that can still state the fact as true."""
    successor_text: str = ""


class _Edits(NamedTuple):
    cuts: Runs
    notes: dict[int, str]
    """By the index that it goes before, each note."""


class Marks:
    """Applies marks to text from the messages of one branch."""

    def __init__(self, facts: Facts, branch: ChatBranch) -> None:
        self._facts = facts
        self._chat, self._history, _ = branch
        self._edits_in_context: dict[tuple[int, Range], _Edits] = {}

    def apply(self, messages: Sequence[Message], text: str) -> str:
        """Return `text` with its marks. It quotes or summarises these consecutive messages."""
        return _edited(text, self._edits(messages, text), (0, len(text)))

    def apply_to_part(self, message: Message, part: Range, context: Range) -> str:
        """Return a part of the message, with the marks that it has when it is read in context."""
        text, key = message.text[slice(*context)], (message.id, context)
        if key not in self._edits_in_context:
            self._edits_in_context[key] = self._edits([message], text)
        inside = (part[0] - context[0], part[1] - context[0])
        return _edited(text, self._edits_in_context[key], inside)

    def without_forgotten(self, messages: Sequence[Message], text: str) -> str:
        return _edited(text, _Edits(self._cuts(messages, text), {}), (0, len(text)))

    def _edits(self, messages: Sequence[Message], text: str) -> _Edits:
        notes, code = dict[int, str](), [fence.span() for fence in FENCE.finditer(text)]
        for mark in self._marks_for(messages, text):
            # The note on a fact that has not ended follows the sentence, which is then unbroken.
            whole = [*sentence_ranges(text)] if mark.fact.id not in self._facts.endings else []
            for end in _mention_ends(mark, messages, text):
                # Code is sent byte for byte, so its mark goes after it.
                after_code = _end_of_range(code, end)
                place = after_code or _end_of_range(whole, end) or end
                note = f"\n{mark.note.strip()}" if after_code else mark.note
                notes[place] = notes.get(place, "").replace(note, "") + note
        return _Edits(self._cuts(messages, text), notes)

    def _cuts(self, messages: Sequence[Message], text: str) -> Runs:
        """Return the ranges of forgotten words, and of sentences and code that echo them."""
        cuts: list[Range] = []
        for mark in _in_reach(self._forgotten, messages):
            rest, value = text, mark.fact.statement.value
            if _is_near(mark, messages):
                cuts += (match.span() for match in re.finditer(re.escape(value), text))
                rest = text.replace(value, " " * len(value))
            mentions = list(_mention_ends(mark, messages, rest))
            cuts += (
                (start, end)
                for start, end in sentence_ranges(text)
                if _echoes(mark, messages, rest[start:end])
                or any(start < m <= end for m in mentions)
            )
        fences = [fence.span() for fence in FENCE.finditer(text)] if cuts else []
        cut_code = [(a, b) for a, b in fences if any(a < end and start < b for start, end in cuts)]
        return join_runs([*cuts, *cut_code], gap=0)

    def _marks_for(self, messages: Sequence[Message], text: str) -> Iterator[_Mark]:
        """Yield the marks that the text may need. A long chat has too many to try them all."""
        if not messages:
            return
        terms = frozenset(terms_of(text))
        # An offer that was accepted is a fact of the message after it.
        nearby = self._history[messages[0].position - 1 : messages[-1].position + 1]
        stated = (fact for message in nearby for fact in self._facts.by_message.get(message.id, ()))
        quoted = (fact for fact in stated if fact.statement.value in text)
        echoed = (fact for fact in self._ended if not fact.terms.isdisjoint(terms))
        facts = sorted({fact.id: fact for fact in (*quoted, *echoed)}.items())
        marks = (self._mark(fact) for _, fact in facts)
        yield from _in_reach((mark for mark in marks if mark and mark.note), messages)

    @cached_property
    def _ended(self) -> list[Fact]:
        ended = map(self._facts.at, self._facts.endings)
        return [fact for fact in ended if fact and fact.chat == self._chat]

    @cached_property
    def _forgotten(self) -> list[_Mark]:
        facts = (fact for fact in self._ended if self._facts.endings[fact.id].how == "forgotten")
        return [mark for fact in facts if (mark := self._mark(fact))]

    def _mark(self, fact: Fact) -> _Mark | None:
        assert fact.message
        facts, ending = self._facts, self._facts.endings.get(fact.id)
        if not ending:
            later, action = facts.doubts.get(fact.chain), facts.actions.get(fact.id)
            note = f" [later: {self._wording(later)}]" if later else date_note(fact)
            if action and action.due and action.due != Action.from_fact(fact).due:
                note = f" [now due {full_date(action.due)}]"
            return _Mark(fact, note, fact.message.position) if note else None
        ended_by = ending.by.message if ending.by and ending.by.chat == self._chat else None
        if ending.how == "forgotten":  # The request and the reply to it may both name the fact.
            return _Mark(fact, "", ended_by.position + 1 if ended_by else len(self._history))
        until = (
            max(ended_by.position - 1, fact.message.position) if ended_by else len(self._history)
        )
        if successor := facts.successor(fact):
            note = f" {OUTDATED}, now {self._wording(successor)}]"
            return _Mark(fact, note, until, successor.text)
        return _Mark(fact, " [done]" if ending.how == "done" else f" {OUTDATED}, withdrawn]", until)

    def _wording(self, fact: Fact) -> str:
        """Return how a note quotes the fact.

        Another chat's words are withheld, as they may only be sent in a block that names that chat.
        """
        if fact.chat != self._chat:
            return "changed in another chat"
        pin = self._facts.pins.get(fact.chain)
        is_current = (current := self._facts.current.get(fact.chain)) and current.id == fact.id
        return shorten(pin.full_value if pin and is_current else fact.text, LONGEST_NOTE)


def _edited(text: str, edits: _Edits, part: Range) -> str:
    """Return a part of the text, with the cuts and the notes that fall within it."""
    first, last = part
    cuts = [
        (max(a, first), min(b, last), FORGOTTEN) for a, b in edits.cuts if a < last and first < b
    ]
    notes = [
        (place, place, note)
        for place, note in edits.notes.items()
        if first < place <= last and not any(start < place <= end for start, end, _ in cuts)
    ]
    pieces = []
    for start, end, instead in sorted([*cuts, *notes]):
        pieces += [text[first:start], instead]
        first = end
    return "".join([*pieces, text[first:last]])


def _end_of_range(ranges: Iterable[Range], inside: int) -> int | None:
    return next((last for first, last in ranges if first < inside < last), None)


def _in_reach(marks: Iterable[_Mark], messages: Sequence[Message]) -> Iterator[_Mark]:
    """Yield the marks whose facts these messages could state as true."""
    if not messages:
        return
    for mark in marks:
        assert mark.fact.message
        first = mark.fact.message.position
        if mark.fact.statement.kind == "pick":
            first -= 1  # The words of an accepted offer are in the reply before the acceptance.
        if first <= messages[-1].position and messages[0].position <= mark.until:
            yield mark


def _mention_ends(mark: _Mark, messages: Sequence[Message], text: str) -> Iterator[int]:
    """Yield the end of each quote of the fact, or else of each outdated name or figure from it."""
    words, is_near = mark.fact.statement.value, _is_near(mark, messages)
    if is_near and (quote_ends := occurrence_ends(words, text)):
        yield from quote_ends
    elif mark.successor_text or not mark.note or mark.note.endswith("withdrawn]"):
        subject_terms = set(terms_of(f"{mark.fact.subject} {mark.fact.statement.topic}"))
        for value in values_in(words):
            if value not in mark.successor_text and value not in mark.fact.subject:
                for end in occurrence_ends(value, text):
                    # Far from its source, a figure alone could be about anything.
                    nearby_terms = terms_of(text[max(end - 100, 0) : end + 100])
                    if (is_near and len(messages) == 1) or subject_terms.intersection(nearby_terms):
                        yield end


def _echoes(mark: _Mark, messages: Sequence[Message], sentence: str) -> bool:
    terms = frozenset(terms_of(mark.fact.statement.value))
    shared = terms.intersection(terms_of(sentence))
    return _is_near(mark, messages) and len(shared) >= max(ECHO_SHARE * len(terms), 1)


def _is_near(mark: _Mark, messages: Sequence[Message]) -> bool:
    """Return whether the fact's message, or one beside it, is among the messages."""
    assert mark.fact.message
    return messages[0].position - 1 <= mark.fact.message.position <= messages[-1].position + 1
