"""A message of the log, and the part of it that memory may use."""

import time
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cached_property
from typing import Literal, get_args

from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.thinking import split_thinking

Record = Literal["tool", "writeback", "state"]
"""What no person said: a tool's result, another system's report, or a change of task state."""
Role = Literal["system", "user", "assistant", Record]
RECORDS: tuple[Record, ...] = get_args(Record)
SPEAKERS = {role: role.title() for role in get_args(Role)}
Status = Literal["complete", "partial", "stopped", "length"]
"""`partial` is still being written, or was when the program died. `length` hit `max_reply`."""

MAX_CHARACTERS = 2_000_000
EXCHANGE = 2
"""A message and its reply."""


@dataclass(frozen=True)
class Message:
    id: int
    parent: int | None
    position: int
    role: Role
    content: str
    status: Status
    created_at: str

    @cached_property
    def text(self) -> str:
        """What prompts, pins and summaries may use."""
        if self.role == "assistant":
            return split_thinking(self.content).answer
        if self.role == "system" and self.position == 1:
            return ""  # An imported system prompt acts through the `system` setting.
        return self.content

    @property
    def day(self) -> date:
        """When it was written, by this machine's clock."""
        written = datetime.fromisoformat(self.created_at)
        return (
            written.astimezone() if written.tzinfo and 1 < written.year < 9999 else written
        ).date()

    def is_late_for(self, other: "Message") -> bool:
        """Whether it is a record of what happened before the other was written."""
        return self.role in RECORDS and moment(self.created_at) < moment(other.created_at)


def moment(stored: str) -> datetime:
    """A stored time, fit to compare. One without a zone is by this machine's clock."""
    written = datetime.fromisoformat(stored)
    if written.tzinfo:
        return written
    return written.astimezone() if 1 < written.year < 9999 else written.replace(tzinfo=UTC)


def on_path(path: Sequence[Message], position: int, message_id: int) -> bool:
    return 0 < position <= len(path) and path[position - 1].id == message_id


def shared_messages(old: Sequence[Message], new: Sequence[Message]) -> int:
    """How many messages two branches start with in common. A reply that grew is not one."""
    places = range(min(len(old), len(new)))
    shared = bisect_left(places, True, key=lambda place: old[place].id != new[place].id)
    return shared - (shared > 0 and old[shared - 1].status == "partial")


def check_length(content: str) -> None:
    if len(content) > MAX_CHARACTERS:
        raise CtxchatError(
            f"a message has {len(content):,} characters and the limit is {MAX_CHARACTERS:,}; "
            "send it in parts"
        )


def time_zone() -> str:
    """Name this machine's time zone, on which `Message.day` and all that uses it depend."""
    return f"{time.timezone} {time.altzone} {time.tzname}"
