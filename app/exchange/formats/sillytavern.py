"""Reads a SillyTavern chat: a header, unless it is a group's, and then a message on each line."""

import re
from contextlib import suppress
from datetime import datetime

from ctxchat.app.exchange.conversation import (
    Conversation,
    Fields,
    fields_of,
    items_of,
    keyword_of,
)
from ctxchat.app.exchange.parts import count_unread, text_of
from ctxchat.memory.core.hashing import stable_hash
from ctxchat.memory.core.messages import Role

_CLOCK = re.compile(r"(\d{4})-(\d\d?)-(\d\d?) ?@(\d\d?)h ?(\d\d?)m ?(\d\d?)s", re.I)


def is_line(fields: Fields) -> bool:
    return "mes" in fields or bool(fields.keys() & {"chat_metadata", "character_name"})


def read(lines: list[Fields]) -> Conversation:
    header = {} if "mes" in lines[0] else lines[0]
    messages = [line for line in lines if "mes" in line]
    began = [header.get("create_date"), *(line.get("send_date") for line in messages[:1])]
    names = [line.get("name") for line in messages[:1]]
    conversation = Conversation(
        origin=f"sillytavern:{stable_hash(began, names)}" if any(began) else ""
    )
    conversation.left_out["lines that are no message"] += len(lines) - len(messages) - bool(header)
    metadata = fields_of(header.get("chat_metadata"))
    count_unread(metadata, ("note_prompt",), conversation.left_out)
    if note := text_of(metadata.get("note_prompt"), conversation.left_out).strip():
        conversation.pins["author's note"] = note
    speakers = set()
    for line in messages:
        if not (role := _role(line)):
            conversation.left_out["hidden messages"] += 1
            continue
        if role == "assistant":
            speakers.add(str(line.get("name")))
        # Replies get a name only once a second character has spoken, so that earlier messages
        # have the same text in a later export.
        name = f"{line.get('name')}: " if role == "assistant" and len(speakers) > 1 else ""
        _add_swipes(conversation, role, name, line)
    return conversation


def _role(line: Fields) -> Role | None:
    """Return the line's role, or None if it is hidden from the model, which `is_system` means."""
    if line.get("is_system") is True:
        return None
    if keyword_of(fields_of(line.get("extra")).get("type")) == "narrator":
        return "system"
    return "user" if keyword_of(line.get("is_user")) == "true" else "assistant"


def _add_swipes(conversation: Conversation, role: Role, name: str, line: Fields) -> None:
    """Add each swipe (an alternative reply) as a branch. `mes` is the chosen one, as edited."""
    left_out = conversation.left_out
    count_unread(fields_of(line.get("extra")), ("model",), left_out)
    texts = [text_of(swipe, left_out) for swipe in items_of(line.get("swipes"))]
    text = text_of(line["mes"], left_out)
    chosen = line.get("swipe_id")
    if not isinstance(chosen, int) or not 0 <= chosen < len(texts):
        chosen = texts.index(text) if text in texts else len(texts)
    texts[chosen : chosen + 1] = [text]
    parent, first = conversation.head, len(conversation.messages)
    for swipe_text in texts:
        conversation.head = parent
        conversation.add(role, name + swipe_text, _time(line.get("send_date")))
    conversation.head = first + chosen


def _time(value: object) -> object:
    with suppress(ValueError):
        if clock := _CLOCK.match(str(value)):
            return datetime(*map(int, clock.groups())).isoformat()  # type: ignore[arg-type]
        return datetime.strptime(str(value), "%B %d, %Y %I:%M%p").isoformat()
    return value
