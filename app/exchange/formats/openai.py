"""Reads a conversation in OpenAI's message format."""

import json
from collections import Counter

from ctxchat.app.exchange.conversation import (
    MESSAGE_LISTS,
    Conversation,
    Fields,
    UnreadableError,
    fields_of,
    items_of,
    keyword_of,
)
from ctxchat.app.exchange.parts import count_unread, text_of
from ctxchat.memory.core.messages import RECORDS, Role

TITLES = ("title", "name", "id")
ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "gpt": "assistant",
    "model": "assistant",
    "function": "tool",
    **{role: role for role in RECORDS},
}


def is_line(fields: Fields) -> bool:
    return "role" in fields


def read(fields: Fields, items: object) -> Conversation:
    if not isinstance(items, list):
        raise UnreadableError(
            'it is in no format that is known; expected "messages", or a ChatGPT, Claude, '
            "Open WebUI, ShareGPT or SillyTavern export"
        )
    conversation = Conversation(title_in(fields))
    left_out = conversation.left_out
    count_unread(fields, (*MESSAGE_LISTS, *TITLES, "system"), left_out)
    if system := text_of(fields.get("system"), left_out):
        conversation.add("system", system, key="system")
    for number, message in enumerate(map(fields_of, items), start=1):
        role = role_of(message, number)
        count_unread(message, ("content", "refusal", "tool_calls", "function_call"), left_out)
        calls = [
            *items_of(message.get("tool_calls")),
            *filter(None, [message.get("function_call")]),
        ]
        if "content" not in message and not calls and not message.get("refusal"):
            raise UnreadableError(f'message {number} has no "content"')
        parts = [message.get("content"), message.get("refusal")]
        text = text_of([*parts, *(_call(call, left_out) for call in calls)], left_out)
        time = message.get("created_at") or message.get("created") or message.get("timestamp")
        conversation.add(role, text, time, number)
    return conversation


def role_of(message: Fields, number: int) -> Role:
    if not is_line(message):
        raise UnreadableError(f'message {number} has no "role"')
    if not (role := ROLES.get(keyword_of(message["role"]))):
        known = ", ".join(ROLES)
        raise UnreadableError(f"message {number} has the role {message['role']!r}; use {known}")
    if role == "tool" and (name := keyword_of(message.get("name"))) in RECORDS:
        return ROLES[name]
    return role


def title_in(fields: Fields) -> str:
    return str(next((fields[key] for key in TITLES if fields.get(key)), ""))


def _call(call: object, left_out: Counter[str]) -> str:
    function = fields_of(fields_of(call).get("function") or call)
    if "name" not in function:
        return f"[called {text_of(call, left_out)}]"
    # Arguments are no part of a message, even if one of them is called `text` or `type`.
    arguments = function.get("arguments") or ""
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments, ensure_ascii=False)
    return f"[called {function['name']}({arguments})]"
