"""Reads a chat of Open WebUI: an item of its export, or the inner `chat` of one alone."""

import re
from collections import Counter
from collections.abc import Iterator

from ctxchat.app.exchange.conversation import Conversation, Fields, fields_of, items_of, keyword_of
from ctxchat.app.exchange.formats import openai
from ctxchat.app.exchange.formats.tree import Node, add_tree
from ctxchat.app.exchange.parts import REASONING, count_unread, file_text, text_of

STEP_KINDS = {"reasoning": REASONING, "tool_calls": "tool calls"}
# Open WebUI stores the steps that led to a reply as HTML inside it. A reply that was stopped
# leaves its last step open.
_STEP = re.compile(r'^<details type="(reasoning|tool_calls)".*?(?:</details>\s*|\Z)', re.M | re.S)


def is_chat(fields: Fields) -> bool:
    history = fields_of(_inner(fields).get("history"))
    return bool(fields_of(history.get("messages")))


def read(fields: Fields) -> Conversation:
    chat = _inner(fields)
    history = fields_of(chat["history"])
    id_ = fields.get("id") if chat is not fields else None
    title = str(fields.get("title") or chat.get("title") or "")
    conversation = Conversation(title, f"openwebui:{id_}" if id_ else "")
    left_out = conversation.left_out
    count_unread(chat, ("title", "history", "messages", "params", "system", "models"), left_out)
    system = fields_of(chat.get("params")).get("system") or chat.get("system")
    if text := text_of(system, left_out):
        conversation.add("system", text, chat.get("timestamp") or fields.get("created_at"))
    nodes = {}
    for number, (key, value) in enumerate(history["messages"].items(), start=1):
        message = fields_of(value)
        count_unread(message, ("content", "files", "modelname"), left_out)
        pieces = [_text(message, left_out), *_files(message, left_out)]
        parent, role = message.get("parentid"), openai.role_of(message, number)
        nodes[key] = Node(parent and str(parent), role, pieces, message.get("timestamp"))
    add_tree(conversation, nodes, str(history.get("currentid") or ""))
    return conversation


def _inner(fields: Fields) -> Fields:
    return fields_of(fields.get("chat")) or fields


def _text(message: Fields, left_out: Counter[str]) -> str:
    text = text_of(message.get("content"), left_out)
    if keyword_of(message.get("role")) != "assistant":
        return text
    left_out.update(STEP_KINDS[kind] for kind in _STEP.findall(text))
    return _STEP.sub("", text)


def _files(message: Fields, left_out: Counter[str]) -> Iterator[str]:
    for file in map(fields_of, items_of(message.get("files"))):
        data = fields_of(fields_of(file.get("file")).get("data"))
        text = text_of(data.get("content"), left_out)
        yield file_text(file.get("name") or file.get("type"), text, left_out)
