"""An action: a task that was stated or added by hand, with its due date and its status."""

import re
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

from ctxchat.memory.core.messages import Message
from ctxchat.memory.facts.fact import Fact, FactId
from ctxchat.memory.facts.reader.statement import SURE
from ctxchat.memory.language.dates import short_date, split_deadline
from ctxchat.memory.language.grammar import pattern
from ctxchat.memory.language.terms import terms_of
from ctxchat.memory.store.edits import Status

TENTATIVE_CONFIDENCE = 0.4
"""A task that the user only said they might do gets at most this confidence."""

_DUE_FIELD = re.compile(r"(?:; [^;\n]{1,60}){0,6}?; (?:due|deadline)[a-z ]{0,5}: ([^;\n]+)", re.I)
"""In a record, a task's due date is in a later field of the same line."""


@dataclass(frozen=True)
class Action:
    id: FactId
    """The id of the action's chain of facts. Its message id is 0 if it was added by hand."""
    chat: str
    origin: str
    """The action's first wording, by which a hand edit refers to it."""
    text: str
    due: date | None
    confidence: float
    source: Message | None
    status: Status = "open"
    ended_by: Message | None = None
    by_hand: bool = False
    """Whether the text or the due date was set by hand."""
    status_by_hand: bool = False

    @classmethod
    def from_fact(cls, fact: Fact) -> "Action":
        assert fact.message
        text, when = split_deadline(fact.text, fact.message.day)
        if field := _DUE_FIELD.match(fact.statement.after):
            when = split_deadline(f"by {field[1]}", fact.message.day)[1] or when
        ceiling = 1 if fact.statement.kind == "todo" else TENTATIVE_CONFIDENCE
        confidence = min(fact.statement.confidence, ceiling)
        due = when.day if when else None
        return cls(fact.chain, fact.chat, text, text, due, confidence, fact.message)

    @property
    def is_firm(self) -> bool:
        return self.confidence >= SURE

    @cached_property
    def terms(self) -> frozenset[str]:
        return frozenset(terms_of(self.text))

    def display_status(self, today: date) -> str:
        """Return the status to show, in which an open action can be `possible` or `overdue`."""
        if self.status != "open":
            return self.status
        if not self.is_firm:
            return "possible"
        return "overdue" if self.due and self.due < today else "open"

    def line(self, today: date) -> str:
        if not self.due or self.status != "open":
            return self.text
        label = "overdue since" if self.display_status(today) == "overdue" else "due"
        return f"{self.text} ({label} {self.due:%A} {short_date(self.due, today)})"

    def moved_to(self, due: date | None) -> "Action":
        """Return the action with a new due date, and without the old date in its text."""
        text = self.text if due == self.due else pattern("(?: on)? ?<when>").sub("", self.text)
        return replace(self, text=text.strip() or self.text, due=due)
