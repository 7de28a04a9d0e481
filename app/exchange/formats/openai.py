"""Reads a conversation in OpenAI's message format."""

from ctxchat.app.exchange.conversation import (
    Conversation,
    Fields,
    UnreadableError,
    fields_of,
    items_of,
    text_of,
    word,
)
from ctxchat.memory.messages import RECORDS, Role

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
            "ShareGPT or SillyTavern export"
        )
    conversation = Conversation(title_in(fields))
    for number, message in enumerate(map(fields_of, items), start=1):
        if not is_line(message):
            raise UnreadableError(f'message {number} has no "role"')
        if not (role := ROLES.get(word(message["role"]))):
            known = ", ".join(ROLES)
            raise UnreadableError(f"message {number} has the role {message['role']!r}; use {known}")
        if role == "tool" and (name := word(message.get("name"))) in RECORDS:
            role = ROLES[name]
        calls = [
            *items_of(message.get("tool_calls")),
            *filter(None, [message.get("function_call")]),
        ]
        if "content" not in message and not calls and not message.get("refusal"):
            raise UnreadableError(f'message {number} has no "content"')
        text = text_of([message.get("content"), message.get("refusal"), *map(_call, calls)])
        conversation.add(role, text, message.get("created_at"))
    return conversation


def title_in(fields: Fields) -> str:
    return str(next((fields[key] for key in ("title", "name", "id") if fields.get(key)), ""))


def _call(call: object) -> str:
    function = fields_of(fields_of(call).get("function") or call)
    if "name" not in function:
        return f"[called {text_of(call)}]"
    return f"[called {function['name']}({text_of(function.get('arguments'))})]"
