"""Finds what an earlier import stored of a conversation: its chat, and its messages there."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from functools import partial

from ctxchat.app.exchange.conversation import Conversation
from ctxchat.memory.core.digest import digest
from ctxchat.memory.core.messages import Message
from ctxchat.memory.language.text import unix_lines
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.origins import Origins

LATEST = "latest-"
"""Marks the origin that stands for all that was imported of a chat so far."""


def find_chat(db: Database, conversation: Conversation, taken: Collection[str]) -> str | None:
    """Without an id: a chat that once had just these messages, or that they go on from."""
    if conversation.origin:
        return next(iter(Origins(db).chats([conversation.origin])), None)
    if not conversation.messages:
        return None
    *earlier, whole = _stages(conversation)
    # Chats that were stored alike are taken in the order of their import, which is the file's.
    same = [chat for chat in Origins(db).chats([whole]) if chat not in taken]
    if same:
        return min(same, key=partial(_first_id, db))
    shorter = Origins(db).chats([LATEST + stage for stage in reversed(earlier)])
    return next((chat for chat in shorter if chat not in taken), None)


def remember(db: Database, conversation: Conversation, chat: str, has_grown: bool) -> None:
    """Store what `find_chat` will know the conversation by."""
    origins = Origins(db)
    if conversation.origin:
        origins.add(chat, [conversation.origin])
    elif has_grown:
        *_, whole = _stages(conversation)
        origins.forget(chat, LATEST)
        origins.add(chat, [whole, LATEST + whole])


def forget_misreading(db: Database, chat: str, misread: Conversation, right: Conversation) -> None:
    """Other conversations may have been garbled to the same text, and must not pass for it."""
    origins = Origins(db)
    for stage in set(origins.read(chat)).intersection(_stages(misread)).difference(_stages(right)):
        origins.forget(chat, stage)


def find_messages(conversation: Conversation, stored: Iterable[Message]) -> dict[Hashable, Message]:
    """Return, by their keys, the messages that are stored with the same text and parent."""
    unmatched: dict[tuple[int | None, str, str], list[Message]] = defaultdict(list)
    for old in stored:
        unmatched[old.parent, old.role, unix_lines(old.content)].append(old)
    found: dict[Hashable, Message] = {}
    for new in conversation.messages:
        if new.parent is None or new.parent in found:
            parent = None if new.parent is None else found[new.parent].id
            if same := unmatched.get((parent, new.role, unix_lines(new.content))):
                found[new.key] = same.pop(0)
    return found


def _first_id(db: Database, chat: str) -> int:
    return db.row("SELECT min(id) FROM messages WHERE chat = ?", chat)[0] or 0


def _stages(conversation: Conversation) -> Iterator[str]:
    """A name for the conversation as it was after each message, as an older file may have it."""
    name = digest(conversation.title)
    places = {message.key: place for place, message in enumerate(conversation.messages)}
    for message in conversation.messages:
        parent = places.get(message.parent)
        yield (name := digest(name, parent, message.role, unix_lines(message.content)))
