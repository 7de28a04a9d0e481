"""Completes a chat that ctxchat 0.1.0 imported with parts missing.

The log cannot be rewritten, so the correct messages are stored as another branch. A user who has
worked on the old branch stays on it, and gets the missing text there as records.
"""

from collections.abc import Hashable, Mapping
from itertools import takewhile

from ctxchat.app.exchange.conversation import Conversation, Incoming
from ctxchat.app.exchange.matching import find_messages
from ctxchat.memory.core.messages import MAX_CHARACTERS, SPEAKERS, Message
from ctxchat.memory.facts.pins.edits import PinEdits
from ctxchat.memory.store.chats import Chats
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.edit_log import CardEdits, Repairs
from ctxchat.memory.store.log import Log
from ctxchat.memory.summaries.edits import SummaryEdits


class OldImport:
    """A chat as it is before this import changes it.

    `correct` is the conversation as it is read today, and `misread` is how 0.1.0 read it.
    """

    def __init__(
        self, db: Database, chat: str, correct: Conversation, misread: Conversation
    ) -> None:
        self._db, self._log, self._correct = db, Log(db), correct
        self._chat = Chats(db).get(chat)
        self._newest = self._log.newest_id(chat)
        self._misread = {message.key: message for message in misread.messages}
        self._stored = find_messages(misread, self._log.all_messages(chat))

    def misdated(self) -> set[int]:
        """Return the ids of the messages that have the time of their import, not their own."""
        return {
            old.id
            for new in self._correct.messages
            if (old := self._stored.get(new.key))
            and not self._misread[new.key].created_at
            and new.created_at not in (None, old.created_at)
        }

    def restore(self, stored: Mapping[Hashable, Message]) -> int:
        """Put what was missing on the active branch, and return how many records that took.

        `stored` has the correct messages, all of which are in the log by now.
        """
        chat, branch = self._chat, self._log.path(self._chat.head)
        keys = {old.id: key for key, old in (*self._stored.items(), *stored.items())}
        if not branch or any(message.id == chat.head for message in stored.values()):
            return 0
        if chat.head in keys and not self._has_hand_edits():
            self._log.move_head(chat.id, stored[self._correct.head].id)
            return 0
        imported = [keys[message.id] for message in branch if keys.get(message.id) in stored]
        missing = [
            stored[new.key]
            for new in self._leading_to(imported[-1] if imported else None)
            if stored[new.key].id > self._newest and self._was_lost(new)
        ]
        parent = branch[-1]
        for message in filter(lambda message: message.text, missing):
            record = f"Restored from the export. {SPEAKERS[message.role]}:\n{message.content}"
            # With its own date, the record does not overrule what was said here since.
            parent = self._log.append(
                chat.id, parent, "tool", record[:MAX_CHARACTERS], created_at=message.created_at
            )
        return parent.position - len(branch)

    def _leading_to(self, key: Hashable) -> list[Incoming]:
        """Return the export's branch up to this message, and what 0.1.0 dropped right after it."""
        branch, active = self._correct.branch(key), self._correct.branch(self._correct.head)
        if not branch or active[: len(branch)] != branch:
            return branch
        following = active[len(branch) :]
        return [*branch, *takewhile(lambda new: new.key not in self._misread, following)]

    def _was_lost(self, new: Incoming) -> bool:
        """Return whether 0.1.0 lost any of the message's text. Extra text in front is no loss."""
        old = self._misread.get(new.key)
        return not (old and old.content.endswith(new.content))

    def _has_hand_edits(self) -> bool:
        """Return whether the chat has hand edits, most of which would not apply on a new branch."""
        db, chat = self._db, self._chat.id
        changes = [change for edit in PinEdits(db).read(chat) for change in edit.changes]
        return any(change.key not in self._correct.pins for change in changes) or any(
            edits(db).read(chat) for edits in (SummaryEdits, CardEdits, Repairs)
        )
