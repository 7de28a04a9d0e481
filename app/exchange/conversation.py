"""A conversation that is being imported, and what every format needs to read one."""

import json
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from ctxchat.memory.core.messages import Role, Status, check_length
from ctxchat.memory.language.text import storable

Fields = dict[str, Any]
MESSAGE_LISTS = ("messages", "conversations", "conversation", "items")
MILLISECONDS_FROM = 10**11
"""A time this large in seconds would be after the year 5000."""


class UnreadableError(ValueError):
    """Why one file or one conversation is skipped."""


@dataclass(frozen=True)
class Incoming:
    key: Hashable
    parent: Hashable
    """The key of an earlier message, or None for a first message."""
    role: Role
    content: str
    created_at: str | None = None
    status: Status = "complete"


@dataclass
class Conversation:
    title: str = ""
    origin: str = ""
    """The conversation's id in the program that it is from. If empty, its messages identify it."""
    messages: list[Incoming] = field(default_factory=list)
    head: Hashable = None
    """The key of the active branch's last message."""
    pins: dict[str, str] = field(default_factory=dict)
    left_out: Counter[str] = field(default_factory=Counter)
    """How many parts of the conversation could not be kept, by kind."""

    def add(self, role: Role, content: str, time: object = None, key: Hashable = None) -> None:
        """Put a message after the head, and make it the head. Its key defaults to its index."""
        content = storable(content)
        check_length(content)
        key = len(self.messages) if key is None else key
        self.messages.append(Incoming(key, self.head, role, content, time_of(time)))
        self.head = key

    def branch(self, key: Hashable) -> list[Incoming]:
        """Return the messages from the first one to the one with this key."""
        branch = []
        for message in reversed(self.messages):
            if message.key == key:
                branch.append(message)
                key = message.parent
        return branch[::-1]


def fields_of(value: object) -> Fields:
    """Return a JSON object with its keys in lower case. Any other value has no fields."""
    if not isinstance(value, dict):
        return {}
    return {key.strip().lower(): item for key, item in value.items()}


def fields_in_json(value: object) -> Fields:
    """Return the fields of an object that may be written as a string of JSON."""
    try:
        return fields_of(json.loads(value, strict=False) if isinstance(value, str) else value)
    except json.JSONDecodeError:
        return {}


def items_of(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def keyword_of(value: object) -> str:
    """Return a role, a type or the like in lower case, or "" if it is missing."""
    return str(value or "").strip().lower()


def time_of(value: object) -> str | None:
    """Return a Unix or ISO time in ISO form, or None if it cannot be read."""
    try:
        if isinstance(value, int | float):
            seconds = value / 1000 if value > MILLISECONDS_FROM else value
            return datetime.fromtimestamp(seconds, UTC).isoformat()
        return datetime.fromisoformat(str(value).strip().upper()).isoformat()
    except (ValueError, OverflowError, OSError):
        return None
