"""Stores a conversation: as a new chat, or as what an earlier import of it still lacks."""

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass

from ctxchat.app.exchange.conversation import Conversation, UnreadableError
from ctxchat.app.exchange.matching import find_chat, find_messages, forget_misreading, remember
from ctxchat.app.exchange.restoring import OldImport
from ctxchat.memory.core.messages import Message
from ctxchat.memory.facts.pins.edits import PinEdits
from ctxchat.memory.language.text import shorten, storable
from ctxchat.memory.store.chats import TITLE_WIDTH, Chats
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.log import Log


@dataclass
class Merged:
    chat: str
    is_new: bool
    stored: dict[Hashable, Message]
    """By their keys in the conversation."""
    added: int
    """How many messages, and hand edits, the chat did not have."""


def store(
    db: Database,
    conversation: Conversation,
    misread: Callable[[], Conversation],
    fallback_title: str,
    taken: Collection[str],
) -> Merged:
    """All of it or none. The chats in `taken` stand for other conversations of the same file.

    `misread` gives the conversation as ctxchat 0.1.0 read it.
    """
    if not conversation.messages:
        raise UnreadableError("it has no messages")
    chats = Chats(db)
    with db.write():
        chat = find_chat(db, conversation, taken)
        if not chat and not conversation.origin:
            chat = find_chat(db, misread(), taken)
        newest = Log(db).newest(chat) if chat else 0
        if chat and misread().messages != conversation.messages:
            merged = _complete(db, chat, conversation, misread())
        else:
            merged = merge(db, conversation, chat)
        remember(db, conversation, merged.chat, has_grown=bool(merged.added))
        pinned = {change.key for edit in PinEdits(db).read(merged.chat) for change in edit.changes}
        for key, value in conversation.pins.items():
            if key not in pinned:
                PinEdits(db).set(merged.chat, key, storable(value))
                merged.added += not merged.is_new
        first = merged.stored[conversation.messages[0].key]
        if first.role == "system" and first.id > newest:
            settings = chats.get(merged.chat).settings
            chats.save_settings(merged.chat, {"system": first.content} | settings)
        if merged.is_new:
            chats.name_after(merged.chat, _first_question(conversation) or fallback_title)
        if merged.added:
            chats.date_by_messages(merged.chat)
    return merged


def merge(
    db: Database, conversation: Conversation, chat: str | None, outdated: Collection[int] = ()
) -> Merged:
    """A message that the chat has, under the same parent, is not added again.

    The stored messages whose ids are `outdated` do not count for that.
    """
    chats, log = Chats(db), Log(db)
    before = chats.get(chat) if chat else chats.create(storable(conversation.title))
    current = (old for old in log.everything(before.id) if old.id not in outdated)
    merged = Merged(before.id, not chat, find_messages(conversation, current), 0)
    for new in conversation.messages:
        if new.key in merged.stored:
            continue
        if new.parent is not None and new.parent not in merged.stored:
            raise UnreadableError(f"a message follows the id {new.parent}, which it lacks")
        parent = merged.stored.get(new.parent)
        at = new.created_at or (parent.created_at if parent and merged.is_new else None)
        merged.stored[new.key] = log.append(
            before.id, parent, new.role, new.content, status=new.status, created_at=at
        )
        merged.added += 1
    if merged.added:
        if conversation.head not in merged.stored:
            raise UnreadableError("it has no active branch")
        # A chat that went on here stays where the user is, and what is new is a branch of it.
        is_theirs = any(message.id == before.head for message in merged.stored.values())
        log.move_head(
            before.id, (not is_theirs and before.head) or merged.stored[conversation.head].id
        )
    return merged


def _complete(db: Database, chat: str, right: Conversation, misread: Conversation) -> Merged:
    """Merge into a chat that may hold the conversation as it was misread."""
    old = OldImport(db, chat, right, misread)
    merged = merge(db, right, chat, old.misdated())
    if merged.added:
        merged.added += old.restore(merged.stored)
        forget_misreading(db, chat, misread, right)
        was, title = (shorten(_first_question(one), TITLE_WIDTH) for one in (misread, right))
        if title and not right.title and Chats(db).get(chat).title == was:
            Chats(db).rename(chat, title)
    return merged


def _first_question(conversation: Conversation) -> str:
    asked = (m.content.strip() for m in conversation.messages if m.role == "user")
    return next(filter(None, asked), "")
