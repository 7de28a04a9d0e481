"""Reads a conversation of a Claude export."""

from collections import Counter
from collections.abc import Iterator

from ctxchat.app.exchange.conversation import (
    Conversation,
    Fields,
    UnreadableError,
    fields_of,
    items_of,
    text_of,
    word,
)
from ctxchat.app.exchange.formats.tree import Node, grow
from ctxchat.memory.messages import Role

SENDERS: dict[str, Role] = {"human": "user", "user": "user", "assistant": "assistant"}
LEFT_OUT = {
    "thinking": "pieces of reasoning",
    "tool_use": "tool calls",
    "tool_result": "tool results",
}


def read(fields: Fields) -> Conversation:
    id_ = fields.get("uuid")
    conversation = Conversation(str(fields.get("name") or ""), f"claude:{id_}" if id_ else "")
    nodes: dict[str, Node] = {}
    for number, message in enumerate(map(fields_of, items_of(fields["chat_messages"])), start=1):
        if not (role := SENDERS.get(word(message.get("sender")))):
            raise UnreadableError(f"message {number} has the sender {message.get('sender')!r}")
        text = "\n\n".join(filter(None, _parts(message, conversation.left_out)))
        conversation.left_out["empty messages"] += not text.strip()
        # Older exports have no parents, and only the active branch.
        parent = message.get("parent_message_uuid") or next(reversed(nodes), None)
        time = message.get("created_at") or fields.get("created_at")
        key = str(message.get("uuid") or number)
        key = f"{key} {number}" if key in nodes else key
        nodes[key] = Node(parent and str(parent), role if text.strip() else None, text, time)
    grow(conversation, nodes, str(fields.get("current_leaf_message_uuid") or ""))
    return conversation


def _parts(message: Fields, left_out: Counter[str]) -> Iterator[str]:
    blocks = [fields_of(block) for block in items_of(message.get("content"))]
    texts = []
    for block in blocks:
        kind, artifact = word(block.get("type")), fields_of(block.get("input")).get("content")
        if kind == "text":
            texts.append(text_of(block.get("text")))
        elif kind == "tool_use" and isinstance(artifact, str):  # A document that Claude wrote.
            texts.append(artifact)
        elif kind in LEFT_OUT:
            left_out[LEFT_OUT[kind]] += 1
    yield from texts if any(texts) else [text_of(message.get("text"))]
    files = [*items_of(message.get("attachments")), *items_of(message.get("files"))]
    named = set()
    for file in map(fields_of, files):
        name, text = str(file.get("file_name") or "pasted"), text_of(file.get("extracted_content"))
        if text or name not in named:
            yield f"File {name}:\n{text}" if text else f"[file {name}]"
        named.add(name)
