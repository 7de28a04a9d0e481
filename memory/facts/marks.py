"""Marks what is outdated, and cuts what was forgotten, in old text that goes into a prompt."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from ctxchat.memory.facts.actions import Action
from ctxchat.memory.facts.fact import Fact
from ctxchat.memory.facts.fold import Facts
from ctxchat.memory.facts.wording import date_note
from ctxchat.memory.language.dates import spelled
from ctxchat.memory.language.values import terms_of, values_in
from ctxchat.memory.messages import Message
from ctxchat.memory.text import FENCE, sentences, shorten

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
    def __init__(self, facts: Facts, chat: str, length: int) -> None:
        """For the messages of one chat, which has `length` of them."""
        self._facts = facts
        self._chat = chat
        self._length = length

    def apply(self, messages: Sequence[Message], text: str) -> str:
        """The text of these consecutive messages, or a summary of them, with each mark in place."""
        text, places = self.without_forgotten(messages, text), dict[int, str]()
        code = [fence.span() for fence in FENCE.finditer(text)]
        for mark in self._within(messages):
            for end in _ends(mark, messages, text) if mark.note else ():
                # Code is sent byte for byte, so its mark goes after it.
                place = next((last for first, last in code if first < end < last), end)
                places.setdefault(place, mark.note if place == end else f"\n{mark.note.strip()}")
        cuts = sorted(places)
        parts = (
            text[start:end] + places[end] for start, end in zip([0, *cuts], cuts, strict=False)
        )
        return "".join(parts) + text[max(cuts, default=0) :]

    def without_forgotten(self, messages: Sequence[Message], text: str) -> str:
        for mark in (mark for mark in self._within(messages) if not mark.note):
            words = mark.fact.statement.value
            text = text.replace(words, FORGOTTEN) if _is_near(mark, messages) else text
            for sentence in sentences(text):
                if _echoes(mark, messages, sentence) or any(_ends(mark, messages, sentence)):
                    text = text.replace(sentence, FORGOTTEN)
        return text

    def _within(self, messages: Sequence[Message]) -> Iterator[_Mark]:
        for mark in self._marks if messages else ():
            assert mark.fact.message
            # The words of an accepted offer stand in the reply before it.
            first = mark.fact.message.position - (mark.fact.statement.kind == "pick")
            if first <= messages[-1].position and messages[0].position <= mark.until:
                yield mark

    @cached_property
    def _marks(self) -> list[_Mark]:
        own = (f for said in self._facts.said.values() for f in said if f.chat == self._chat)
        return [mark for fact in own if (mark := self._mark(fact))]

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
            return _Mark(fact, "", by.position + 1 if by else self._length)
        until = max(by.position - 1, fact.message.position) if by else self._length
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
