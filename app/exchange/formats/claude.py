"""Reads a conversation of a Claude export."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from pathlib import PurePosixPath

from ctxchat.app.exchange.conversation import (
    Conversation,
    Fields,
    UnreadableError,
    fields_of,
    items_of,
    keyword_of,
)
from ctxchat.app.exchange.documents import Piece, Replace, Write
from ctxchat.app.exchange.formats.tree import Node, add_tree
from ctxchat.app.exchange.parts import count_unread, file_text, has_prose, text_of
from ctxchat.memory.core.messages import Role

SENDERS: dict[str, Role] = {"human": "user", "user": "user", "assistant": "assistant"}
# A message's `text` has this in the place of each call of a tool.
_PLACEHOLDER = re.compile(r"```\nThis block is not supported on your current device yet\.\n```\s*")


def read(fields: Fields) -> Conversation:
    id_ = fields.get("uuid")
    conversation = Conversation(str(fields.get("name") or ""), f"claude:{id_}" if id_ else "")
    left_out = conversation.left_out
    count_unread(fields, ("name", "chat_messages", "account"), left_out)
    nodes: dict[str, Node] = {}
    for number, message in enumerate(map(fields_of, items_of(fields["chat_messages"])), start=1):
        if not (role := SENDERS.get(keyword_of(message.get("sender")))):
            raise UnreadableError(f"message {number} has the sender {message.get('sender')!r}")
        count_unread(message, ("text", "content", "attachments", "files"), left_out)
        pieces = [*_pieces(message, left_out), *_files(message, left_out)]
        # Older exports have no parents, and only the active branch.
        parent = message.get("parent_message_uuid") or next(reversed(nodes), None)
        time = message.get("created_at") or fields.get("created_at")
        key = str(message.get("uuid") or number)
        key = f"{key} {number}" if key in nodes else key
        nodes[key] = Node(parent and str(parent), role, pieces, time)
    add_tree(conversation, nodes, str(fields.get("current_leaf_message_uuid") or ""))
    return conversation


def _pieces(message: Fields, left_out: Counter[str]) -> list[Piece]:
    content = message.get("content")
    pieces: list[Piece] = []
    for block, following in pairwise([*(items_of(content) or [content or None]), None]):
        kind = keyword_of(fields_of(block).get("type"))
        if kind == "tool_use":
            has_failed = fields_of(following).get("is_error")
            if not has_failed and (change := _document_change(fields_of(block), left_out)):
                pieces.append(change)
            else:
                left_out["tool calls"] += 1
        elif kind == "tool_result":
            left_out["tool results"] += 1
        elif kind in ("", "text", "thinking") or has_prose(block):
            pieces.append(text_of(block, left_out))
        else:
            left_out[f'parts of the type "{kind}"'] += 1
    if not any(piece for piece in pieces if isinstance(piece, str)):
        pieces.append(_PLACEHOLDER.sub("", text_of(message.get("text"), left_out)))
    return pieces


def _document_change(call: Fields, left_out: Counter[str]) -> Write | Replace | None:
    """Return what a tool call does to an artifact or a file, or None for any other call."""
    arguments = fields_of(call.get("input"))
    path = str(arguments.get("path") or "")
    id_ = path or str(arguments.get("id") or "")
    old, new = arguments.get("old_str"), arguments.get("new_str")
    if isinstance(text := arguments.get("file_text"), str):
        return Write(id_, f"File {PurePosixPath(path).name}", text)
    if isinstance(old, str) and old:
        return Replace(id_, old, text_of(new, left_out))
    if isinstance(text := arguments.get("content"), str):
        title = arguments.get("title")
        if title:
            left_out["titles of artifacts"] += 1
        name = f"Artifact {title or id_}"
        # Without an id of its own, a document would pass for a new version of the one before.
        return Write(id_ or text, name, text, shows_name=False, is_titled=bool(title))
    return None


def _files(message: Fields, left_out: Counter[str]) -> Iterator[str]:
    files = [*items_of(message.get("attachments")), *items_of(message.get("files"))]
    named = set()
    for file in map(fields_of, files):
        name = str(file.get("file_name") or "pasted")
        if (text := text_of(file.get("extracted_content"), left_out)) or name not in named:
            yield file_text(name, text, left_out)
        named.add(name)
