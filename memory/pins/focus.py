"""What the conversation is about just now, which says what "that" and "she" refer to."""

import msgspec
from msgspec.structs import replace

from ctxchat.memory.grammar import pattern
from ctxchat.memory.pins.reading.statement import Statement

NEARBY = 8
"""How many messages back a correction can reach if it does not say what it corrects."""


class Focus(msgspec.Struct, frozen=True):
    topic: str = ""
    """What the latest request was for."""
    person: str = ""
    # Positions of the user's latest messages of three sorts.
    requested_at: int = -NEARBY
    aside_at: int = -1
    spoke_at: int = 0

    def in_request(self, position: int) -> bool:
        return position - self.requested_at <= NEARBY

    def resolve(self, statement: Statement) -> Statement:
        is_pronoun = statement.subject.lower() in ("he", "she", "他", "她")
        return replace(statement, subject=self.person) if is_pronoun and self.person else statement

    def after(self, statement: Statement, position: int) -> "Focus":
        focus = self
        if person := pattern("(?:\\bmy |我的?)(?P<who><person>)(?![a-z])").search(statement.quote):
            focus = replace(focus, person=person["who"])
        if statement.form == "aside":
            return replace(focus, aside_at=position)
        if statement.form not in ("topic", "detail") or statement.in_passing:
            return focus
        kept = self.topic if position - self.requested_at <= 2 * NEARBY else ""
        topic = statement.value if statement.form == "topic" else kept
        return replace(focus, topic=topic, requested_at=position)
