"""Stores a conversation: as a new chat, or as what an earlier import of it still lacks."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass

from ctxchat.app.exchange.conversation import Conversation, UnreadableError
from ctxchat.memory.digest import digest
from ctxchat.memory.messages import Message
from ctxchat.memory.pins.edits import PinEdits
from ctxchat.memory.store.chats import Chats
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.log import Log
from ctxchat.memory.store.origins import Origins
from ctxchat.memory.text import storable, unix_lines

LATEST = "latest-"
"""Marks the origin that stands for all that was imported of a chat so far."""


@dataclass
class Merged:
    chat: str
    is_new: bool
    stored: dict[Hashable, Message]
    """By their keys in the conversation."""
    added: int
    """How many messages, and hand edits, the chat did not have."""


def store(
    db: Database, conversation: Conversation, fallback_title: str, taken: Collection[str]
) -> Merged:
    """All of it or none. The chats in `taken` stand for other conversations of the same file."""
    if not conversation.messages:
        raise UnreadableError("it has no messages")
    chats = Chats(db)
    with db.write():
        merged = merge(db, conversation, _known_as(db, conversation, taken))
        _remember(db, conversation, merged)
        pinned = {change.key for edit in PinEdits(db).of(merged.chat) for change in edit.changes}
        for key in conversation.pins.keys() - pinned:
            PinEdits(db).set(merged.chat, key, storable(conversation.pins[key]))
            merged.added += not merged.is_new
        if merged.is_new:
            first = conversation.messages[0]
            if first.role == "system":
                chats.save_settings(merged.chat, {"system": first.content})
            asked = (
                m.content for m in conversation.messages if m.role == "user" and m.content.strip()
            )
            chats.name_after(merged.chat, next(asked, fallback_title))
        if merged.added:
            chats.date_by_messages(merged.chat)
    return merged


def merge(db: Database, conversation: Conversation, chat: str | None) -> Merged:
    """A message that the chat has, under the same parent, is not added again."""
    chats, log = Chats(db), Log(db)
    before = chats.get(chat) if chat else chats.create(storable(conversation.title))
    unmatched: dict[tuple[int | None, str, str], list[Message]] = defaultdict(list)
    for old in log.everything(before.id):
        unmatched[old.parent, old.role, unix_lines(old.content)].append(old)
    merged = Merged(before.id, not chat, {}, 0)
    for new in conversation.messages:
        if new.parent is not None and new.parent not in merged.stored:
            raise UnreadableError(f"a message follows the id {new.parent}, which it lacks")
        parent = merged.stored.get(new.parent)
        if same := unmatched.get(
            (parent.id if parent else None, new.role, unix_lines(new.content))
        ):
            merged.stored[new.key] = same.pop(0)
            continue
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


def _known_as(db: Database, conversation: Conversation, taken: Collection[str]) -> str | None:
    """Without an id: a chat that once had just these messages, or that they go on from."""
    if conversation.origin:
        return next(iter(Origins(db).chats([conversation.origin])), None)
    *earlier, whole = _stages(conversation)
    found = Origins(db).chats([whole, *(LATEST + stage for stage in reversed(earlier))])
    return next((chat for chat in found if chat not in taken), None)


def _remember(db: Database, conversation: Conversation, merged: Merged) -> None:
    origins = Origins(db)
    if conversation.origin:
        origins.add(merged.chat, [conversation.origin])
    elif merged.added:
        *_, whole = _stages(conversation)
        origins.forget(merged.chat, LATEST)
        origins.add(merged.chat, [whole, LATEST + whole])


def _stages(conversation: Conversation) -> Iterator[str]:
    """A name for the conversation as it was after each message, as an older file may have it."""
    name = digest(conversation.title)
    for message in conversation.messages:
        yield (name := digest(name, message.parent, message.role, unix_lines(message.content)))
