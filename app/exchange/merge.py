"""Stores a conversation: as a new chat, or as what an earlier import of it still lacks."""

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass

from ctxchat.app.exchange.conversation import Conversation, UnreadableError
from ctxchat.app.exchange.matching import find_chat, find_messages, forget_misreading, record_origin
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
    """The stored messages, by their keys in the conversation."""
    added: int
    """How many messages, and hand edits, the chat did not have."""


def store(
    db: Database,
    conversation: Conversation,
    misread: Callable[[], Conversation],
    fallback_title: str,
    taken: Collection[str],
) -> Merged:
    """Store all of the conversation, or none of it.

    The chats in `taken` are not merged into, since they hold other conversations of the same file.
    `misread` returns the conversation as ctxchat 0.1.0 read it.
    """
    if not conversation.messages:
        raise UnreadableError("it has no messages")
    chats = Chats(db)
    with db.write():
        chat = find_chat(db, conversation, taken)
        if not chat and not conversation.origin:
            chat = find_chat(db, misread(), taken)
        newest = Log(db).newest_id(chat) if chat else 0
        if chat and misread().messages != conversation.messages:
            merged = _merge_into_misread(db, chat, conversation, misread())
        else:
            merged = merge(db, conversation, chat)
        record_origin(db, conversation, merged.chat, has_grown=bool(merged.added))
        pinned = {change.key for edit in PinEdits(db).read(merged.chat) for change in edit.changes}
        for key, value in conversation.pins.items():
            if key not in pinned:
                PinEdits(db).set(merged.chat, key, storable(value))
                if not merged.is_new:
                    merged.added += 1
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
    """Add the conversation's messages to a chat, or to a new chat if `chat` is None.

    A message that the chat has under the same parent is not added again, unless the id of that
    stored message is in `outdated`.
    """
    chats, log = Chats(db), Log(db)
    target = chats.get(chat) if chat else chats.create(storable(conversation.title))
    current = (old for old in log.all_messages(target.id) if old.id not in outdated)
    merged = Merged(target.id, not chat, find_messages(conversation, current), 0)
    for new in conversation.messages:
        if new.key in merged.stored:
            continue
        if new.parent is not None and new.parent not in merged.stored:
            raise UnreadableError(f"a message follows the id {new.parent}, which it lacks")
        parent = merged.stored.get(new.parent)
        created_at = new.created_at or (parent.created_at if parent and merged.is_new else None)
        merged.stored[new.key] = log.append(
            target.id, parent, new.role, new.content, status=new.status, created_at=created_at
        )
        merged.added += 1
    if merged.added:
        if conversation.head not in merged.stored:
            raise UnreadableError("it has no active branch")
        # If the user has continued the chat here, its head stays, and what is new is a branch.
        head_was_imported = any(message.id == target.head for message in merged.stored.values())
        if target.head and not head_was_imported:
            log.move_head(target.id, target.head)
        else:
            log.move_head(target.id, merged.stored[conversation.head].id)
    return merged


def _merge_into_misread(
    db: Database, chat: str, correct: Conversation, misread: Conversation
) -> Merged:
    """Merge into a chat that may hold the conversation as it was misread."""
    old = OldImport(db, chat, correct, misread)
    merged = merge(db, correct, chat, old.misdated())
    if merged.added:
        merged.added += old.restore(merged.stored)
        forget_misreading(db, chat, misread, correct)
        old_title = shorten(_first_question(misread), TITLE_WIDTH)
        title = shorten(_first_question(correct), TITLE_WIDTH)
        if title and not correct.title and Chats(db).get(chat).title == old_title:
            Chats(db).rename(chat, title)
    return merged


def _first_question(conversation: Conversation) -> str:
    asked = (m.content.strip() for m in conversation.messages if m.role == "user")
    return next(filter(None, asked), "")
