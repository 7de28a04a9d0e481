"""An action: a task that was stated or added by hand, with its due date and its status."""

import re
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

from ctxchat.memory.core.messages import Message
from ctxchat.memory.facts.fact import Fact, FactId
from ctxchat.memory.facts.reader.statement import SURE
from ctxchat.memory.language.dates import spoken, undated
from ctxchat.memory.language.grammar import pattern
from ctxchat.memory.language.terms import terms_of
from ctxchat.memory.store.edits import Status

POSSIBLE = 0.4
"""The most confidence for what the user said that they only may do."""

_DUE_FIELD = re.compile(r"(?:; [^;\n]{1,60}){0,6}?; (?:due|deadline)[a-z ]{0,5}: ([^;\n]+)", re.I)
"""In a record, a task's day is another field of its line."""


@dataclass(frozen=True)
class Action:
    id: FactId
    """That of its chain of facts. One that was added by hand has the message 0."""
    chat: str
    origin: str
    """Its first wording, by which a hand edit names it."""
    text: str
    due: date | None
    confidence: float
    source: Message | None
    status: Status = "open"
    ended_by: Message | None = None
    by_hand: bool = False
    """Whether its words or its due date were set by hand."""
    status_by_hand: bool = False

    @classmethod
    def from_fact(cls, fact: Fact) -> "Action":
        assert fact.message
        text, when = undated(fact.text, fact.message.day)
        if field := _DUE_FIELD.match(fact.statement.after):
            when = undated(f"by {field[1]}", fact.message.day)[1] or when
        confidence = min(
            fact.statement.confidence, 1 if fact.statement.kind == "todo" else POSSIBLE
        )
        return cls(fact.chain, fact.chat, text, text, when and when.day, confidence, fact.message)

    @property
    def is_firm(self) -> bool:
        return self.confidence >= SURE

    @cached_property
    def terms(self) -> frozenset[str]:
        return frozenset(terms_of(self.text))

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
