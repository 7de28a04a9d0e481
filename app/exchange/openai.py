"""Reads conversations in OpenAI's message format."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from ctxchat.memory.messages import RECORDS, Role, check_length

ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "function": "tool",
    **{role: role for role in RECORDS},
}


class UnreadableError(ValueError):
    """Why one conversation is skipped."""


@dataclass(frozen=True)
class Incoming:
    role: Role
    content: str
    created_at: str | None


@dataclass(frozen=True)
class Conversation:
    title: str
    messages: list[Incoming]


def is_message(value: Any) -> bool:
    return isinstance(value, dict) and "role" in _lowered(value)


def read_conversation(value: Any) -> Conversation:
    fields = _lowered(value) if isinstance(value, dict) else {"messages": value}
    if not isinstance(items := fields.get("messages"), list):
        raise UnreadableError('expected a list of messages, or an object with one in "messages"')
    if not items:
        raise UnreadableError("it has no messages")
    title = next((fields[key] for key in ("title", "name", "id") if fields.get(key)), "")
    messages = [_message(item, number) for number, item in enumerate(items, start=1)]
    return Conversation(_storable(str(title)), messages)


def _message(item: Any, number: int) -> Incoming:
    if not is_message(item):
        raise UnreadableError(f'message {number} has no "role"')
    fields = _lowered(item)
    if not (role := ROLES.get(str(fields["role"]).strip().lower())):
        known = ", ".join(ROLES)
        raise UnreadableError(f"message {number} has the role {fields['role']!r}; use {known}")
    if role == "tool" and (name := str(fields.get("name")).lower()) in RECORDS:
        role = ROLES[name]
    calls = [*(fields.get("tool_calls") or ()), *filter(None, [fields.get("function_call")])]
    if "content" not in fields and not calls and not fields.get("refusal"):
        raise UnreadableError(f'message {number} has no "content"')
    parts = [_text(fields.get("content")), _text(fields.get("refusal")), *map(_call, calls)]
    content = _storable("\n".join(filter(None, parts)))
    check_length(content)
    return Incoming(role, content, _time(fields.get("created_at")))


def _text(content: Any) -> str:
    match content:
        case None:
            return ""
        case str():
            return content
        case list():
            return "\n".join(map(_text, content))
        case {"text": text} | {"refusal": text}:
            return _text(text)
        case {"type": str(kind)}:
            return f"[{kind}]"  # An image, audio or a file, which a text model cannot read.
        case _:
            return json.dumps(content, ensure_ascii=False)


def _call(call: Any) -> str:
    match call:
        case {"function": {"name": name} as function} | ({"name": name} as function):
            return f"[called {name}({_text(function.get('arguments'))})]"
        case _:
            return f"[called {_text(call)}]"


def _time(value: Any) -> str | None:
    """A time that cannot be read is no reason to lose the message."""
    try:
        if isinstance(value, str):
            return datetime.fromisoformat(value.strip()).isoformat()
        return datetime.fromtimestamp(value, UTC).isoformat()
    except (ValueError, TypeError, OverflowError, OSError):
        return None


def _lowered(fields: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in fields.items()}


def _storable(text: str) -> str:
    """JSON can hold half of a surrogate pair, which UTF-8 cannot."""
    return text.encode(errors="replace").decode()
