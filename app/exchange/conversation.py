"""A conversation on its way in, and what every format needs to read one."""

import json
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from ctxchat.memory.messages import Role, Status, check_length
from ctxchat.memory.text import storable

Fields = dict[str, Any]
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

    def add(self, role: Role, content: str, time: object = None) -> None:
        """Put a message after the head, and make it the head."""
        content = storable(content)
        check_length(content)
        self.messages.append(Incoming(len(self.messages), self.head, role, content, time_of(time)))
        self.head = len(self.messages) - 1


def fields_of(value: object) -> Fields:
    """An object with its keys in lower case. Anything else has no fields."""
    return (
        {key.strip().lower(): one for key, one in value.items()} if isinstance(value, dict) else {}
    )


def items_of(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def word(value: object) -> str:
    """A role or a type, however it is capitalised."""
    return str(value or "").strip().lower()


def text_of(content: object) -> str:
    """Of a string, or of parts. One that a text model cannot read is named, as in `[image]`."""
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    fields = fields_of(content)
    if found := [key for key in ("text", "refusal", "message") if key in fields]:
        return text_of(fields[found[0]])
    if kind := word(fields.get("type") or fields.get("content_type")):
        return f"[{kind.removesuffix('_asset_pointer')}]"
    return json.dumps(content, ensure_ascii=False)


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
