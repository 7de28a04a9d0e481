"""Reads a conversation as ctxchat 0.1.0 did, with all that it dropped or garbled.

That reading is never stored. It identifies the messages that 0.1.0 left in a database, so that
importing the same export again completes their chat and does not make a second one. Each function
cuts a record down to what 0.1.0 saw of it, and today's readers do the rest.
"""

import json
from dataclasses import replace

from ctxchat.app.exchange.conversation import (
    MESSAGE_LISTS,
    Conversation,
    Fields,
    UnreadableError,
    fields_of,
    items_of,
    keyword_of,
)
from ctxchat.app.exchange.formats import chatgpt, openwebui, read_conversation


def read(value: object) -> Conversation:
    """Return a conversation without messages if 0.1.0 refused the record."""
    try:
        return _read(value)
    except UnreadableError:
        return Conversation()


def _read(value: object) -> Conversation:
    fields = fields_of(value)
    if isinstance(value, list):
        return read_conversation([*map(_line, value)])
    if isinstance(mapping := fields.get("mapping"), dict) and "messages" not in fields:
        nodes = {key: _chatgpt_node(fields_of(node)) for key, node in mapping.items()}
        return read_conversation(fields | {"mapping": nodes})
    if "chat_messages" in fields:
        messages = [_claude_message(fields_of(item)) for item in items_of(fields["chat_messages"])]
        return read_conversation(fields | {"chat_messages": messages})
    lists = {name: [*map(_line, items_of(fields[name]))] for name in fields.keys() & MESSAGE_LISTS}
    seen = {name: item for name, item in fields.items() if name not in ("history", "chat")} | lists
    if "messages" in fields and not any("from" in line for line in lists["messages"]):
        seen.pop("system", None)
    conversation = read_conversation(seen)
    if openwebui.is_chat(fields):
        return _with_keys(conversation, [str(line.get("id")) for line in lists.get("messages", [])])
    return conversation


def _with_keys(conversation: Conversation, keys: list[str]) -> Conversation:
    """Give the messages of one branch the keys that they have in the whole tree."""
    conversation.messages = [
        replace(message, key=key, parent=parent)
        for message, key, parent in zip(conversation.messages, keys, [None, *keys], strict=False)
    ]
    return conversation


def _line(value: object) -> Fields:
    line = {k: item for k, item in fields_of(value).items() if k not in ("created", "timestamp")}
    for name in line.keys() & {"content", "value", "text", "mes"}:
        line[name] = _text(line[name])
    for name in line.keys() & {"tool_calls", "function_call"}:
        line[name] = _calls(line[name])
    return line | {"swipes": [*map(_text, items_of(line.get("swipes")))]}


def _calls(value: object) -> object:
    if isinstance(value, list):
        return [*map(_calls, value)]
    function = fields_of(fields_of(value).get("function") or value)
    if "name" in function:
        return function | {"arguments": _text(function.get("arguments"))}
    return value and _text(value)


def _chatgpt_node(node: Fields) -> Fields:
    message = fields_of(node.get("message"))
    content, hidden = fields_of(message.get("content")), "is_visually_hidden_from_conversation"
    text = _text(content.get("parts") or content.get("text") or content.get("result"))
    role = fields_of(message.get("author")).get("role")
    if keyword_of(role) != "user":
        text = chatgpt.without_marks(text)
    seen = {
        "author": {"role": role},
        "content": {"content_type": content.get("content_type"), "text": text},
        "metadata": {hidden: fields_of(message.get("metadata")).get(hidden)},
        "recipient": "all" if keyword_of(message.get("recipient")) in ("all", "") else "a tool",
    }
    return node | {"message": message | seen}


def _claude_message(message: Fields) -> Fields:
    texts = []
    for block in map(fields_of, items_of(message.get("content"))):
        kind, document = keyword_of(block.get("type")), fields_of(block.get("input")).get("content")
        if kind == "text":
            texts.append(_text(block.get("text")))
        elif kind == "tool_use" and isinstance(document, str):
            texts.append(document)
    return message | {"content": texts if any(texts) else [_text(message.get("text"))]}


def _text(content: object) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list):
        return "\n".join(filter(None, map(_text, content)))
    fields = fields_of(content)
    if present := [key for key in ("text", "refusal", "message") if key in fields]:
        return _text(fields[present[0]])
    if kind := keyword_of(fields.get("type") or fields.get("content_type")):
        return f"[{kind.removesuffix('_asset_pointer')}]"
    return json.dumps(content, ensure_ascii=False)
