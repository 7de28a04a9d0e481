"""A conversation on its way in, and what every format needs to read one."""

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
    """The key of an earlier one, or None."""
    role: Role
    content: str
    created_at: str | None = None
    status: Status = "complete"


@dataclass
class Conversation:
    title: str = ""
    origin: str = ""
    """Its id in the program that it is from. Without one, it is known by its messages."""
    messages: list[Incoming] = field(default_factory=list)
    head: Hashable = None
    """The key of the active branch's last message."""
    pins: dict[str, str] = field(default_factory=dict)
    left_out: Counter[str] = field(default_factory=Counter)
    """How many parts of it are no message, by what they are."""

    def add(self, role: Role, content: str, time: object = None, key: Hashable = None) -> None:
        """Put a message after the head, and make it the head. Its key defaults to its place."""
        content = storable(content)
        check_length(content)
        key = len(self.messages) if key is None else key
        self.messages.append(Incoming(key, self.head, role, content, time_of(time)))
        self.head = key

    def branch(self, key: Hashable) -> list[Incoming]:
        """Return the messages from the first one to the one with this key."""
        found = []
        for message in reversed(self.messages):
            if message.key == key:
                found.append(message)
                key = message.parent
        return found[::-1]


def fields_of(value: object) -> Fields:
    """An object with its keys in lower case. Anything else has no fields."""
    return (
        {key.strip().lower(): one for key, one in value.items()} if isinstance(value, dict) else {}
    )


def fields_in_json(value: object) -> Fields:
    """Return the fields of an object that may be written as a string of JSON."""
    try:
        return fields_of(json.loads(value, strict=False) if isinstance(value, str) else value)
    except json.JSONDecodeError:
        return {}


def items_of(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def word(value: object) -> str:
    """A role or a type, however it is capitalised."""
    return str(value or "").strip().lower()


def time_of(value: object) -> str | None:
    """A time that cannot be read is no reason to lose the message."""
    try:
        if isinstance(value, int | float):
            return datetime.fromtimestamp(
                value / 1000 if value > MILLISECONDS_FROM else value, UTC
            ).isoformat()
        return datetime.fromisoformat(str(value).strip().upper()).isoformat()
    except (ValueError, OverflowError, OSError):
        return None
