"""Writes a chat out as OpenAI messages or as Markdown."""

from collections.abc import Sequence
from typing import Any

from ctxchat.memory.core.messages import RECORDS, Message
from ctxchat.memory.core.pin import Pin
from ctxchat.memory.language.text import unix_lines
from ctxchat.memory.store.chats import Chat
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.log import Log


def as_openai(db: Database, chat: Chat) -> dict[str, Any]:
    """Return the active branch, led by the system text if this chat has its own."""
    messages = [_as_message(message) for message in Log(db).path(chat.head)]
    if (system := chat.settings.get("system")) is not None:
        if messages and messages[0]["role"] == "system":
            messages[0] = {"role": "system", "content": system}
        elif system:
            messages.insert(0, {"role": "system", "content": system})
    return {"messages": messages}


def as_markdown(db: Database, chat: Chat, pins: Sequence[Pin]) -> str:
    from ctxchat.app.exchange.markdown import as_section  # Its parser would slow start-up.

    sections = [as_section(f"# {chat.name}")]
    if pins:
        # The indent keeps each line of a pin, and any fence in it, inside its item of the list.
        items = (unix_lines(pin.line).replace("\n", "\n  ") for pin in pins)
        sections += ["## Pins", as_section("\n".join(items))]
    for message in Log(db).path(chat.head):
        text = message.text if message.role == "assistant" else message.content
        sections += [f"## {message.position}. {message.role.title()}", as_section(text)]
    return "\n\n".join(sections)


def _as_message(message: Message) -> dict[str, str]:
    """Convert a message. OpenAI's only role for records is "tool", so the kind becomes a name."""
    if message.role in RECORDS and message.role != "tool":
        return {"role": "tool", "name": message.role, "content": message.content}
    return {"role": message.role, "content": message.content}
