"""A fact is a statement with its place in the project. An ending says what became of a fact."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Literal, NamedTuple

from ctxchat.memory.core.messages import Message
from ctxchat.memory.facts.reader.labels import DISTANCES
from ctxchat.memory.facts.reader.statement import Statement, with_subject
from ctxchat.memory.language.dates import is_one_day, time_anchors
from ctxchat.memory.language.terms import terms_of
from ctxchat.memory.language.values import name_set_by, value_of

FactId = tuple[int, int]
"""A message's id, and a statement's index in it. A fact typed by hand has a negative index."""

_DAY_TOPICS = ("date", "deadline", "time")


@dataclass(frozen=True)
class Fact:
    id: FactId
    chain: FactId
    """Facts that replace one another form a chain, which has the id of its first fact."""
    chat: str
    message: Message | None
    statement: Statement
    subject: str = ""
    """The statement's subject, or else that of the fact which this one replaced."""
    turn: int = 0
    """The number of user messages and records in the project, up to and including this fact's."""

    @cached_property
    def text(self) -> str:
        return with_subject(self.subject, self.statement.value)

    @cached_property
    def terms(self) -> frozenset[str]:
        return frozenset(terms_of(self.text))

    @cached_property
    def keys(self) -> frozenset[str]:
        """The terms that should find the fact, though its words lack them.

        "Make it Friday" is found by the subject of the fact that it replaced.
        """
        about = terms_of(f"{self.subject} {self.statement.topic}")
        return frozenset(about).difference(terms_of(self.statement.words))

    @cached_property
    def setting(self) -> tuple[str, str] | None:
        """The name and the value, if the fact does no more than set one, as "the port is 80"."""
        for name in (self.statement.about, self.statement.topic):
            if value := value_of(name, self.statement.value):
                return name.casefold(), value
        return None

    @cached_property
    def meant_day(self) -> date | None:
        """The day that relative words such as "tomorrow" meant, if there is exactly one."""
        if not self.message:
            return None
        statement, days = self.statement, []
        is_about_a_day = statement.is_dated or statement.is_task or statement.topic in _DAY_TOPICS
        is_past = statement.kind == "event"
        for match, when in time_anchors(statement.value, self.message.day, is_past=is_past):
            # "Tuesday" or "in three days" can also be part of a habit or a rule.
            is_clear = is_about_a_day or not (match["weekday"] or match["count"] or match["nth"])
            if when.is_relative and is_one_day(match) and (is_clear or match["next"]):
                days.append(when.day)
        return days[0] if len(days) == 1 else None

    @cached_property
    def last_day(self) -> date | None:
        """The last day on which a temporary fact holds, if that is known."""
        if self.statement.lasts != "until" or not self.message:
            return None
        statement = self.statement
        context = f"{statement.before[-30:]}{statement.words}{statement.after[:30]}"
        anchors = [when for _, when in time_anchors(context, self.message.day)]
        return max((when.day for when in anchors if when.day >= self.message.day), default=None)

    def distance_to(self, earlier: "Fact") -> int:
        """Return how many turns back the earlier fact is, capped at the last of `DISTANCES`."""
        return min(self.turn - earlier.turn, DISTANCES - 1)

    def sets_same_name(self, other: "Fact") -> bool:
        """Return whether both facts are settings, and give their values to the same name."""
        return bool(self.setting and other.setting and self.setting[0] == other.setting[0])

    def sets_sibling_name(self, other: "Fact") -> bool:
        """Return whether the facts set two names of one pattern, as "dev port" and "prod port".

        Such facts look alike, but are about different things, and each is true as it is worded.
        """
        mine, theirs = name_set_by(self.statement.value), name_set_by(other.statement.value)
        return mine != theirs and len(mine) == len(theirs) and not mine.isdisjoint(theirs)


class Ending(NamedTuple):
    how: Literal["replaced", "withdrawn", "done", "forgotten"]
    by: Fact | None
    """The later fact that caused the ending. It is None for an ending by hand."""
