"""Marks what is outdated, and cuts what was forgotten, in old text that goes into a prompt."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from ctxchat.memory.core.messages import Message
from ctxchat.memory.facts.actions import Action
from ctxchat.memory.facts.fact import Fact
from ctxchat.memory.facts.state import Facts
from ctxchat.memory.facts.wording import date_note
from ctxchat.memory.language.dates import spelled
from ctxchat.memory.language.terms import terms_of
from ctxchat.memory.language.text import FENCE, sentences, shorten
from ctxchat.memory.language.values import values_in
from ctxchat.memory.store.projects import ChatBranch

FORGOTTEN, OUTDATED = "[forgotten]", "[outdated"
LONGEST_NOTE = 120
ECHO_SHARE = 0.6
"""A sentence of the reply that has this share of a fact's terms says it again."""


class _Mark(NamedTuple):
    fact: Fact
    note: str
    """It is empty for a fact that was forgotten."""
    until: int
    """The position of the last message that can still state the fact as true."""
    now: str = ""


class Marks:
    def __init__(self, facts: Facts, branch: ChatBranch) -> None:
        """The marks are for the messages of this one branch."""
        self._facts = facts
        self._chat, self._history, _ = branch

    def apply(self, messages: Sequence[Message], text: str) -> str:
        """The text of these consecutive messages, or a summary of them, with each mark in place."""
        text, places = self.without_forgotten(messages, text), dict[int, str]()
        code = [fence.span() for fence in FENCE.finditer(text)]
        for mark in self._notes_for(messages, text):
            for end in _ends(mark, messages, text):
                # Code is sent byte for byte, so its mark goes after it.
                place = next((last for first, last in code if first < end < last), end)
                places.setdefault(place, mark.note if place == end else f"\n{mark.note.strip()}")
        cuts = sorted(places)
        parts = (
            text[start:end] + places[end] for start, end in zip([0, *cuts], cuts, strict=False)
        )
        return "".join(parts) + text[max(cuts, default=0) :]

    def without_forgotten(self, messages: Sequence[Message], text: str) -> str:
        for mark in _in_reach(self._forgotten, messages):
            words = mark.fact.statement.value
            text = text.replace(words, FORGOTTEN) if _is_near(mark, messages) else text
            for sentence in sentences(text):
                if _echoes(mark, messages, sentence) or any(_ends(mark, messages, sentence)):
                    text = text.replace(sentence, FORGOTTEN)
        return text

    def _notes_for(self, messages: Sequence[Message], text: str) -> Iterator[_Mark]:
        """Yield the marks that the text may need. A long chat has too many to try them all."""
        if not messages:
            return
        terms = frozenset(terms_of(text))
        # An offer that was accepted is a fact of the message after it.
        nearby = self._history[messages[0].position - 1 : messages[-1].position + 1]
        said = (fact for message in nearby for fact in self._facts.said.get(message.id, ()))
        quoted = (fact for fact in said if fact.statement.value in text)
        echoed = (fact for fact in self._ended if not fact.terms.isdisjoint(terms))
        facts = sorted({fact.id: fact for fact in (*quoted, *echoed)}.items())
        marks = (self._mark(fact) for _, fact in facts)
        yield from _in_reach((mark for mark in marks if mark and mark.note), messages)

    @cached_property
    def _ended(self) -> list[Fact]:
        found = map(self._facts.at, self._facts.endings)
        return [fact for fact in found if fact and fact.chat == self._chat]

    @cached_property
    def _forgotten(self) -> list[_Mark]:
        facts = (fact for fact in self._ended if self._facts.endings[fact.id].how == "forgotten")
        return [mark for fact in facts if (mark := self._mark(fact))]

    def _mark(self, fact: Fact) -> _Mark | None:
        assert fact.message
        facts, ending = self._facts, self._facts.endings.get(fact.id)
        if not ending:
            later, action = facts.doubts.get(fact.chain), facts.actions.get(fact.id)
            note = f" [later: {self._words(later)}]" if later else date_note(fact)
            if action and action.due and action.due != Action.from_fact(fact).due:
                note = f" [now due {spelled(action.due)}]"
            return _Mark(fact, note, fact.message.position) if note else None
        by = ending.by.message if ending.by and ending.by.chat == self._chat else None
        if ending.how == "forgotten":  # The request and the reply to it may both name the fact.
            return _Mark(fact, "", by.position + 1 if by else len(self._history))
        until = max(by.position - 1, fact.message.position) if by else len(self._history)
        if now := facts.successor(fact):
            return _Mark(fact, f" {OUTDATED}, now {self._words(now)}]", until, now.text)
        return _Mark(fact, " [done]" if ending.how == "done" else f" {OUTDATED}, withdrawn]", until)

    def _words(self, fact: Fact) -> str:
        """Another chat's words may only be sent in blocks that name it as their lender."""
        if fact.chat != self._chat:
            return "changed in another chat"
        pin = self._facts.pins.get(fact.chain)
        is_current = (standing := self._facts.standing.get(fact.chain)) and standing.id == fact.id
        return shorten(pin.reads if pin and is_current else fact.text, LONGEST_NOTE)


def _in_reach(marks: Iterable[_Mark], messages: Sequence[Message]) -> Iterator[_Mark]:
    """Yield the marks whose facts these messages could state as true."""
    for mark in marks if messages else ():
        assert mark.fact.message
        # The words of an accepted offer stand in the reply before it.
        first = mark.fact.message.position - (mark.fact.statement.kind == "pick")
        if first <= messages[-1].position and messages[0].position <= mark.until:
            yield mark


def _ends(mark: _Mark, messages: Sequence[Message], text: str) -> Iterator[int]:
    """Where the text has the fact's words, or else a name or figure of it that no longer holds."""
    words, is_near = mark.fact.statement.value, _is_near(mark, messages)
    if is_near and (whole := list(_occurrences(words, text))):
        yield from whole
    elif mark.now or not mark.note or mark.note.endswith("withdrawn]"):
        about = set(terms_of(f"{mark.fact.subject} {mark.fact.statement.topic}"))
        for value in values_in(words):
            if value not in mark.now and value not in mark.fact.subject:
                for end in _occurrences(value, text):
                    # Far from its source, a figure alone could be about anything.
                    around = terms_of(text[max(end - 100, 0) : end + 100])
                    if (is_near and len(messages) == 1) or about.intersection(around):
                        yield end


def _echoes(mark: _Mark, messages: Sequence[Message], sentence: str) -> bool:
    terms = frozenset(terms_of(mark.fact.statement.value))
    shared = terms.intersection(terms_of(sentence))
    return _is_near(mark, messages) and len(shared) >= max(ECHO_SHARE * len(terms), 1)


def _is_near(mark: _Mark, messages: Sequence[Message]) -> bool:
    """Whether the fact's message, or one beside it, is among these."""
    assert mark.fact.message
    return messages[0].position - 1 <= mark.fact.message.position <= messages[-1].position + 1


def _occurrences(words: str, text: str) -> Iterator[int]:
    """Where they end. "42" is not in "1425", nor "3" in "3.5"."""
    if words in text:
        whole = rf"(?<![A-Za-z\d])(?<!\d[.,]){re.escape(words)}(?![A-Za-z\d]|[.,]\d)"
        yield from (match.end() for match in re.finditer(whole, text))
