"""Reads a conversation of a ChatGPT export."""

import re
from collections import Counter

from ctxchat.app.exchange.conversation import (
    Conversation,
    Fields,
    UnreadableError,
    fields_in_json,
    fields_of,
    items_of,
    keyword_of,
)
from ctxchat.app.exchange.documents import Piece, Replace, Write
from ctxchat.app.exchange.formats.openai import ROLES
from ctxchat.app.exchange.formats.tree import Node, add_tree
from ctxchat.app.exchange.parts import REASONING, count_unread, file_text, has_prose, text_of

REASONING_KINDS = ("thoughts", "reasoning_recap")
CANVAS_CALLS = ("canmore.create_textdoc", "canmore.update_textdoc")
FILE_READERS = ("file_search", "myfiles_browser")
"""The tools whose messages quote attached files, which ChatGPT may hide."""
INSTRUCTIONS = {
    "about the user": ("about_user_message", "user_profile"),
    "custom instructions": ("about_model_message", "user_instructions"),
}
"""For each pin, the field with the user's own words, and the one that adds ChatGPT's preamble."""
# A marked-up name or link is part of its sentence. Other marks only point at sources.
_LINK = re.compile(
    r"\ue200url\ue202(?P<label>[^\ue200-\ue202\n]*)\ue202(?P<target>[^\ue200\ue201\n]*)\ue201"
)
_NAMED = re.compile(r'\ue200\w*entity\ue202\[\s*"[^"]*",\s*"([^"]*)"[^\ue201]*\ue201')
_CITATION = re.compile(r" ?【\d+(?::\d+)?†[^】\n]*】| ?\ue200[^\ue201\n]*\ue201|[\ue200-\ue206]")


def read(fields: Fields) -> Conversation:
    if not isinstance(mapping := fields.get("mapping"), dict):
        raise UnreadableError('it is from ChatGPT, but has no "mapping" of messages')
    id_ = fields.get("conversation_id") or fields.get("id")
    conversation = Conversation(str(fields.get("title") or ""), f"chatgpt:{id_}" if id_ else "")
    entries = {key: fields_of(node) for key, node in mapping.items()}
    messages = {key: fields_of(entry.get("message")) for key, entry in entries.items()}
    # Only the tool's answer to a call says which canvas was meant, and whether the call worked.
    outcomes = {
        str(entries[key].get("parent")): fields_of(canvas)
        for key, message in messages.items()
        if (canvas := fields_of(message.get("metadata")).get("canvas"))
    }
    nodes = {}
    for key, message in messages.items():
        parent = entries[key].get("parent")
        node = Node(
            parent and str(parent), time=message.get("create_time") or fields.get("create_time")
        )
        if message and not _pin_instructions(message, conversation):
            node = _with_content(node, message, outcomes.get(key, {}), conversation.left_out)
        nodes[key] = node
    add_tree(conversation, nodes, str(fields.get("current_node") or ""))
    return conversation


def _with_content(node: Node, message: Fields, outcome: Fields, left_out: Counter[str]) -> Node:
    """Give the node its message's role and content, unless the message is left out.

    `outcome` is what the canvas tool answered, if the message is a call to it.
    """
    metadata = fields_of(message.get("metadata"))
    if keyword_of(message.get("recipient")) in CANVAS_CALLS and not outcome.get("is_failure"):
        return node._replace(role="assistant", pieces=_canvas_pieces(message, outcome, left_out))
    widget = fields_in_json(fields_of(metadata.get("chatgpt_sdk")).get("widget_state"))
    if report := fields_of(widget.get("report_message")):
        texts = [_text(part, left_out) for part in (message, report)]
        return node._replace(role="assistant", pieces=texts)
    if reason := _reason_to_skip(message):
        left_out[reason] += 1
        return node
    files = [
        file_text(
            file.get("name") or file.get("id"),
            text_of(file.get("extracted_content") or file.get("content"), left_out),
            left_out,
        )
        for file in map(fields_of, items_of(metadata.get("attachments")))
    ]
    if has_prose([value for name, value in metadata.items() if name != "attachments"]):
        left_out["notes on messages, such as their sources"] += 1
    return node._replace(role=ROLES[_author(message)], pieces=[_text(message, left_out), *files])


def _author(message: Fields, field: str = "role") -> str:
    return keyword_of(fields_of(message.get("author")).get(field))


def _reason_to_skip(message: Fields) -> str:
    """Return the kind under which the message is counted as left out, or "" to keep it."""
    kind = keyword_of(fields_of(message.get("content")).get("content_type"))
    if kind in REASONING_KINDS or keyword_of(message.get("channel")) == "analysis":
        return REASONING
    is_hidden = fields_of(message.get("metadata")).get("is_visually_hidden_from_conversation")
    quotes_file = _author(message, "name") in FILE_READERS
    if (is_hidden and not quotes_file) or kind.endswith("editable_context"):
        return "hidden messages"
    if _author(message) == "assistant" and keyword_of(message.get("recipient")) not in ("all", ""):
        return "tool calls"
    return "" if _author(message) in ROLES else "messages with an unknown role"


def _content(message: Fields, left_out: Counter[str]) -> str:
    content = fields_of(message.get("content"))
    name = next((name for name in ("parts", "text", "result") if content.get(name)), "")
    if not name:  # Each new type of content has its text under a new name.
        return text_of([value for value in content.values() if has_prose(value)], left_out)
    count_unread(content, [name], left_out)
    return text_of(content[name], left_out)


def _text(message: Fields, left_out: Counter[str]) -> str:
    text = _content(message, left_out)
    return text if _author(message) == "user" else without_marks(_LINK.sub(_as_markdown, text))


def without_marks(text: str) -> str:
    """Remove ChatGPT's citation marks, and reduce each marked-up entity to its name."""
    return _CITATION.sub("", _NAMED.sub(r"\1", text))


def _as_markdown(link: re.Match[str]) -> str:
    """Return a Markdown link, or only the label if the target is the id of a search result."""
    return f"[{link['label']}]({link['target']})" if "://" in link["target"] else link["label"]


def _canvas_pieces(message: Fields, outcome: Fields, left_out: Counter[str]) -> list[Piece]:
    call = fields_in_json(raw := _content(message, left_out))
    id_ = str(outcome.get("textdoc_id") or "")
    if isinstance(text := call.get("content"), str):
        name = f"Canvas {call.get('name') or ''}".strip()
        return [Write(id_ or name, name, text)]
    edits: list[Piece] = [
        Replace(
            id_,
            text_of(update.get("pattern"), left_out),
            text_of(update.get("replacement"), left_out),
            is_pattern=True,
            is_everywhere=update.get("multiple") is True,
        )
        for update in map(fields_of, items_of(call.get("updates")))
    ]
    return edits or [raw]  # A call that was cut off is no JSON, but still has the text.


def _pin_instructions(message: Fields, conversation: Conversation) -> bool:
    """Pin the custom instructions that the message holds, and return whether it holds any."""
    own_words = fields_of(fields_of(message.get("metadata")).get("user_context_message_data"))
    content, has_instructions = fields_of(message.get("content")), False
    for key, (plain, wrapped) in INSTRUCTIONS.items():
        value = own_words.get(plain) or content.get(wrapped)
        if text := text_of(value, conversation.left_out).strip():
            if conversation.pins.get(key, text) != text:
                conversation.left_out["earlier custom instructions"] += 1
            conversation.pins[key], has_instructions = text, True
    return has_instructions
