"""Reads a conversation of a ChatGPT export."""

import re

from ctxchat.app.exchange.conversation import (
    Conversation,
    Fields,
    UnreadableError,
    fields_of,
    text_of,
    word,
)
from ctxchat.app.exchange.formats.openai import ROLES
from ctxchat.app.exchange.formats.tree import Node, grow

REASONING = ("thoughts", "reasoning_recap")
# A name that is marked up for a link keeps its name. Other marks only point at sources.
_NAMED = re.compile(r'\ue200\w*entity\ue202\[\s*"[^"]*",\s*"([^"]*)"[^\ue201]*\ue201')
_CITATION = re.compile(r" ?【\d+(?::\d+)?†[^】\n]*】| ?\ue200[^\ue201\n]*\ue201|[\ue200-\ue206]")


def read(fields: Fields) -> Conversation:
    if not isinstance(mapping := fields.get("mapping"), dict):
        raise UnreadableError('it is from ChatGPT, but has no "mapping" of messages')
    id_ = fields.get("conversation_id") or fields.get("id")
    conversation = Conversation(str(fields.get("title") or ""), f"chatgpt:{id_}" if id_ else "")
    nodes = {}
    for key, node in ((key, fields_of(node)) for key, node in mapping.items()):
        message, parent = fields_of(node.get("message")), node.get("parent")
        role, text = ROLES.get(word(fields_of(message.get("author")).get("role"))), _text(message)
        reason = _why_not(message) or ("" if text.strip() else "empty messages")
        reason = reason or ("" if role else "messages with an unknown role")
        conversation.left_out[reason] += bool(reason and message)
        time = message.get("create_time") or fields.get("create_time")
        nodes[key] = Node(parent and str(parent), None if reason else role, text, time)
    grow(conversation, nodes, str(fields.get("current_node") or ""))
    return conversation


def _why_not(message: Fields) -> str:
    kind = word(fields_of(message.get("content")).get("content_type"))
    if kind in REASONING or word(message.get("channel")) == "analysis":
        return "pieces of reasoning"
    is_hidden = fields_of(message.get("metadata")).get("is_visually_hidden_from_conversation")
    if is_hidden or kind.endswith("editable_context"):
        return "hidden messages"
    is_assistant = word(fields_of(message.get("author")).get("role")) == "assistant"
    return (
        "tool calls" if is_assistant and word(message.get("recipient")) not in ("all", "") else ""
    )


def _text(message: Fields) -> str:
    content = fields_of(message.get("content"))
    text = text_of(content.get("parts") or content.get("text") or content.get("result"))
    if word(fields_of(message.get("author")).get("role")) == "user":
        return text
    return _CITATION.sub("", _NAMED.sub(r"\1", text))
