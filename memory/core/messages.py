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

RecordRole = Literal["tool", "writeback", "state"]
"""The roles that no person has: a tool's result, another system's report, or a task's new state."""
Role = Literal["system", "user", "assistant", RecordRole]
RECORDS: tuple[RecordRole, ...] = get_args(RecordRole)
SPEAKERS = {role: role.title() for role in get_args(Role)}
Status = Literal["complete", "partial", "stopped", "length"]
"""A `partial` reply is still being written, or was at a crash. A `length` one hit `max_reply`."""

MAX_CHARACTERS = 2_000_000
EXCHANGE = 2
"""The number of messages in an exchange, which is a message and its reply."""

_CONVERTIBLE_YEARS = range(2, 9999)
"""In the first and the last year that Python knows, a change of time zone can overflow."""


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
        """The content that prompts, pins and summaries may use, which leaves out any thinking."""
        if self.role == "assistant":
            return split_thinking(self.content).answer
        if self.role == "system" and self.position == 1:
            return ""  # An imported system prompt acts through the `system` setting.
        return self.content

    @property
    def day(self) -> date:
        """The day on which the message was written, in this machine's time zone."""
        written = datetime.fromisoformat(self.created_at)
        if written.tzinfo and written.year in _CONVERTIBLE_YEARS:
            written = written.astimezone()
        return written.date()

    def is_record_before(self, other: "Message") -> bool:
        """Whether this message is a record that is dated earlier than `other`."""
        return self.role in RECORDS and parse_time(self.created_at) < parse_time(other.created_at)


def parse_time(stored: str) -> datetime:
    """Parse a stored time so that it can be compared. A time without a zone is taken as local."""
    written = datetime.fromisoformat(stored)
    if written.tzinfo:
        return written
    return (
        written.astimezone() if written.year in _CONVERTIBLE_YEARS else written.replace(tzinfo=UTC)
    )


def on_path(path: Sequence[Message], position: int, message_id: int) -> bool:
    """Whether the branch has the message with this id at this position, which counts from 1."""
    return 0 < position <= len(path) and path[position - 1].id == message_id


def shared_messages(old: Sequence[Message], new: Sequence[Message]) -> int:
    """Return how many messages two branches have in common at their start.

    A reply that was unfinished in `old` does not count, since it may have grown.
    """
    indexes = range(min(len(old), len(new)))
    shared = bisect_left(indexes, True, key=lambda index: old[index].id != new[index].id)
    if shared and old[shared - 1].status == "partial":
        return shared - 1
    return shared


def check_length(content: str) -> None:
    if len(content) > MAX_CHARACTERS:
        raise CtxchatError(
            f"a message has {len(content):,} characters and the limit is {MAX_CHARACTERS:,}; "
            "send it in parts"
        )


def time_zone() -> str:
    """Name this machine's time zone, on which `Message.day` and all that uses it depend."""
    return f"{time.timezone} {time.altzone} {time.tzname}"
