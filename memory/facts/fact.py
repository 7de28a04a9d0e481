"""A statement in its place among the others, and what became of it."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Literal, NamedTuple

from ctxchat.memory.core.messages import Message
from ctxchat.memory.facts.reader.labels import DISTANCES
from ctxchat.memory.facts.reader.statement import Statement, with_subject
from ctxchat.memory.language.dates import When, is_one_day, time_anchors
from ctxchat.memory.language.terms import terms_of
from ctxchat.memory.language.values import value_of

FactId = tuple[int, int]
"""A message's id, and a statement's place in it. What was typed by hand has a negative place."""


@dataclass(frozen=True)
class Fact:
    id: FactId
    chain: FactId
    """The id of the first of the facts that replaced one another, up to this one."""
    chat: str
    message: Message | None
    statement: Statement
    subject: str = ""
    """The statement's own, or else that of the fact which it replaced."""
    turn: int = 0
    """How many messages of the user's, and records, the project had with this one."""

    @cached_property
    def text(self) -> str:
        return with_subject(self.subject, self.statement.value)

    @cached_property
    def terms(self) -> frozenset[str]:
        return frozenset(terms_of(self.text))

    @cached_property
    def setting(self) -> tuple[str, str] | None:
        """The name and the value, if its words only set the one to the other."""
        for name in (self.statement.about, self.statement.topic):
            if value := value_of(name, self.statement.value):
                return name.casefold(), value
        return None

    @cached_property
    def meant_day(self) -> date | None:
        """The one day that relative words such as "tomorrow" meant, if that is plain."""
        statement, found = self.statement, []
        is_about_a_day = statement.is_dated or statement.is_task or statement.topic in _DAY_TOPICS
        written = self.message.day if self.message else None
        is_past = statement.kind == "event"
        for match, when in (
            time_anchors(statement.value, written, is_past=is_past) if written else ()
        ):
            # "Tuesday" or "in three days" can also be part of a habit or a rule.
            is_plain = is_about_a_day or not (match["weekday"] or match["count"] or match["nth"])
            if when.is_relative and is_one_day(match) and (is_plain or match["next"]):
                found.append(when.day)
        return found[0] if len(found) == 1 else None

    @cached_property
    def last_day(self) -> date | None:
        """For one that holds only for a while, the last day on which it does, if that is known."""
        if self.statement.lasts != "until" or not self.message:
            return None
        statement = self.statement
        near = f"{statement.before[-30:]}{statement.words}{statement.after[:30]}"
        anchors: list[When] = [when for _, when in time_anchors(near, self.message.day)]
        return max((when.day for when in anchors if when.day >= self.message.day), default=None)

    def distance_to(self, earlier: "Fact") -> int:
        """Which of `DISTANCES` lies between the two."""
        return min(self.turn - earlier.turn, DISTANCES - 1)

    def sets_the_same(self, other: "Fact") -> bool:
        """Whether both only give a value to one name."""
        return bool(self.setting and other.setting and self.setting[0] == other.setting[0])


_DAY_TOPICS = ("date", "deadline", "time")


class Ending(NamedTuple):
    how: Literal["replaced", "withdrawn", "done", "forgotten"]
    by: Fact | None
    """None if it was ended by hand."""
