"""Finds what an earlier import stored of a conversation: its chat, and its messages there."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from functools import partial

from ctxchat.app.exchange.conversation import Conversation
from ctxchat.memory.core.hashing import stable_hash
from ctxchat.memory.core.messages import Message
from ctxchat.memory.language.text import unix_lines
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.origins import Origins

LATEST = "latest-"
"""The prefix of the origin whose digest covers all that has been imported of a chat so far."""


def find_chat(db: Database, conversation: Conversation, taken: Collection[str]) -> str | None:
    """Return the chat that an earlier import made of the conversation, unless it is `taken`.

    A conversation without an id matches a chat that once had exactly its messages, or else a chat
    whose latest import is the start of it.
    """
    if conversation.origin:
        return next(iter(Origins(db).chats([conversation.origin])), None)
    if not conversation.messages:
        return None
    *earlier, whole = _prefix_hashes(conversation)
    # Identical chats are matched in the order of their import, which is their order in the file.
    same = [chat for chat in Origins(db).chats([whole]) if chat not in taken]
    if same:
        return min(same, key=partial(_first_id, db))
    shorter = Origins(db).chats([LATEST + prefix for prefix in reversed(earlier)])
    return next((chat for chat in shorter if chat not in taken), None)


def record_origin(db: Database, conversation: Conversation, chat: str, has_grown: bool) -> None:
    """Store the id or the hash by which `find_chat` will recognise the conversation."""
    origins = Origins(db)
    if conversation.origin:
        origins.add(chat, [conversation.origin])
    elif has_grown:
        *_, whole = _prefix_hashes(conversation)
        origins.forget(chat, LATEST)
        origins.add(chat, [whole, LATEST + whole])


def forget_misreading(
    db: Database, chat: str, misread: Conversation, correct: Conversation
) -> None:
    """Drop the chat's digests of the misread text, which other conversations may share."""
    origins = Origins(db)
    for origin in (
        set(origins.read(chat))
        .intersection(_prefix_hashes(misread))
        .difference(_prefix_hashes(correct))
    ):
        origins.forget(chat, origin)


def find_messages(conversation: Conversation, stored: Iterable[Message]) -> dict[Hashable, Message]:
    """Return, by their keys, the messages that are stored with the same text and parent."""
    unmatched: dict[tuple[int | None, str, str], list[Message]] = defaultdict(list)
    for old in stored:
        unmatched[old.parent, old.role, unix_lines(old.content)].append(old)
    matched: dict[Hashable, Message] = {}
    for new in conversation.messages:
        if new.parent is None or new.parent in matched:
            parent = None if new.parent is None else matched[new.parent].id
            if same := unmatched.get((parent, new.role, unix_lines(new.content))):
                matched[new.key] = same.pop(0)
    return matched


def _first_id(db: Database, chat: str) -> int:
    return db.row("SELECT min(id) FROM messages WHERE chat = ?", chat)[0] or 0


def _prefix_hashes(conversation: Conversation) -> Iterator[str]:
    """Yield a hash of the conversation up to each message, where an older export may end."""
    prefix = stable_hash(conversation.title)
    indexes = {message.key: index for index, message in enumerate(conversation.messages)}
    for message in conversation.messages:
        parent = indexes.get(message.parent)
        prefix = stable_hash(prefix, parent, message.role, unix_lines(message.content))
        yield prefix
