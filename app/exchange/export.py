"""Writes a chat out as OpenAI messages or as Markdown."""

from collections.abc import Sequence
from typing import Any

from ctxchat.memory.messages import RECORDS, Message
from ctxchat.memory.pins.dictionary import Pins
from ctxchat.memory.store.chats import Chat
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.log import Log


def as_openai(db: Database, chat: Chat) -> dict[str, Any]:
    """The active branch, led by the system text if this chat has its own."""
    messages = [_as_message(message) for message in _branch(db, chat)]
    if (system := chat.settings.get("system")) is not None:
        imported = bool(messages) and messages[0]["role"] == "system"
        messages[:imported] = [{"role": "system", "content": system}] if system or imported else []
    return {"messages": messages}


def as_markdown(db: Database, chat: Chat) -> str:
    branch = _branch(db, chat)
    sections = [f"# {chat.name}"]
    if pins := Pins(db).of(chat.id, branch, shared=False).pins:
        sections += ["## Pins", "\n".join(pin.line for pin in pins)]
    for message in branch:
        sections.append(f"## {message.position}. {message.role.title()}")
        sections.append(_closed(message.text if message.role == "assistant" else message.content))
    return "\n\n".join(sections)


def _as_message(message: Message) -> dict[str, str]:
    """OpenAI has one role for all records, so the others are tools of their name."""
    if message.role in RECORDS and message.role != "tool":
        return {"role": "tool", "name": message.role, "content": message.content}
    return {"role": message.role, "content": message.content}


def _branch(db: Database, chat: Chat) -> Sequence[Message]:
    return Log(db).path(chat.head)


def _closed(text: str) -> str:
    """A fence that a cut-off reply left open would swallow the rest of the document."""
    fences = sum(line.lstrip().startswith("```") for line in text.split("\n"))
    return text + "\n```" if fences % 2 else text
