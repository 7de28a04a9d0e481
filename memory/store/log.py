"""The message log: a tree that only grows."""

from collections.abc import Sequence
from dataclasses import replace

from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.messages import Message, Role, Status, check_length, on_path
from ctxchat.memory.core.prompt import Prompt
from ctxchat.memory.store import keywords
from ctxchat.memory.store.database import Database, now
from ctxchat.memory.store.prompts import Prompts

_SELECT = "SELECT id, parent, position, role, content, status, created_at FROM messages"
FEW, ALL = 8, -1
"""Limits on how many messages are read. A branch usually has only a few new ones."""


class Log:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._last_path: Sequence[Message] = ()

    def append(
        self,
        chat: str,
        parent: Message | None,
        role: Role,
        content: str,
        *,
        status: Status = "complete",
        created_at: str | None = None,
        prompt: Prompt | None = None,
    ) -> Message:
        """Add a message and make it the chat's head. A second child of a parent is a branch."""
        check_length(content)
        parent_id, position = (parent.id, parent.position + 1) if parent else (None, 1)
        fields = (parent_id, position, role, content, status, created_at or now())
        with self._db.write() as db:
            sql = (
                "INSERT INTO messages (chat, parent, position, role, content, status, created_at)"
                " VALUES (?, ?, ?, ?, ?, ?, ?)"
            )
            message = Message(db.execute(sql, (chat, *fields)).lastrowid or 0, *fields)
            if prompt:
                Prompts(self._db).add(message.id, prompt)
            keywords.index(self._db, message)
            self.move_head(chat, message.id)
        return message

    def rewrite(self, chat: str, message: Message, content: str) -> Message:
        """Add another version of a message, on a branch of its own."""
        before = self.path(message.parent)
        return self.append(chat, before[-1] if before else None, message.role, content)

    def extend_reply(self, reply: Message, content: str, status: Status) -> Message:
        """Store more of a reply. Once it has ended, it can no longer change."""
        longer = replace(reply, content=content, status=status)
        with self._db.write() as db:
            sql = "UPDATE messages SET content = ?, status = ? WHERE id = ? AND status = 'partial'"
            if db.execute(sql, (content, status, reply.id)).rowcount:
                keywords.index(self._db, longer)
        return longer

    def path(self, head: int | None) -> Sequence[Message]:
        """Return the branch from its first message to `head`.

        Only the messages that differ from the path returned last time are read, so a turn costs
        the same however long the chat. That path's last message is read again, as it may have been
        half written.
        """
        known = self._last_path[:-1]
        fresh = self._ancestors(head, FEW if known else ALL)
        for index, message in enumerate(fresh):
            if on_path(known, message.position - 1, message.parent or 0):
                fresh = fresh[: index + 1]
                break
        else:  # No message that was read continues the known path, so the rest is read too.
            if fresh:
                fresh += self._ancestors(fresh[-1].parent, ALL)
        shared = fresh[-1].position - 1 if fresh else 0
        self._last_path = path = (*known[:shared], *reversed(fresh))
        return path

    def message(self, message_id: int) -> tuple[str, Message]:
        """Return the id of the message's chat, and the message."""
        row = self._db.row(_SELECT.replace("SELECT", "SELECT chat,") + " WHERE id = ?", message_id)
        if not row:
            raise CtxchatError("that message's chat was deleted meanwhile; try again")
        return row[0], Message(*row[1:])

    def leads_to(self, message: Message, head: int | None) -> bool:
        """Whether the message is on the branch that ends at `head`."""
        sql = (
            "WITH RECURSIVE above (id) AS (VALUES (?1) UNION ALL"
            " SELECT parent FROM messages JOIN above USING (id) WHERE parent >= ?2)"
            " SELECT 1 FROM above WHERE id = ?2"
        )
        return bool(self._db.row(sql, head, message.id))

    def all_messages(self, chat: str) -> list[Message]:
        """Return the messages of every branch, oldest first."""
        return [
            Message(*row) for row in self._db.rows(f"{_SELECT} WHERE chat = ? ORDER BY id", chat)
        ]

    def newest_id(self, chat: str) -> int:
        """Return the chat's highest message id on any branch, or 0 if it has no messages."""
        return int(self._db.row("SELECT max(id) FROM messages WHERE chat = ?", chat)[0] or 0)

    def children(self, chat: str, parent: int | None) -> list[int]:
        """Return the ids of a parent's children, oldest first. They are versions of a message."""
        # The `+` keeps SQLite from scanning the whole chat by its index.
        sql = "SELECT id FROM messages WHERE parent IS ? AND +chat = ? ORDER BY id"
        return [row[0] for row in self._db.rows(sql, parent, chat)]

    def switch_to(self, chat: str, message: int) -> None:
        """Make the newest branch through this message the active one."""
        with self._db.write():
            (newest,) = self._db.row(
                "WITH RECURSIVE below (id) AS (VALUES (?) UNION ALL"
                " SELECT messages.id FROM messages JOIN below ON parent = below.id)"
                " SELECT max(id) FROM below",
                message,
            )
            self.move_head(chat, newest)

    def prompt_of(self, reply: Message) -> Prompt | None:
        """Return the prompt that the model was sent for this reply. An imported reply has none."""
        return Prompts(self._db).read(reply.id)

    def move_head(self, chat: str, message: int) -> None:
        with self._db.write() as db:
            sql = "UPDATE chats SET head = ?, updated_at = ? WHERE id = ?"
            db.execute(sql, (message, now(), chat))

    def _ancestors(self, message_id: int | None, limit: int) -> list[Message]:
        """Return the message and those before it on its branch, the newest first."""
        sql = (
            "WITH RECURSIVE above (id) AS (VALUES (?) UNION ALL"
            " SELECT parent FROM messages JOIN above USING (id) LIMIT ?)"
            f" {_SELECT} WHERE id IN above ORDER BY id DESC"
        )
        return [Message(*row) for row in self._db.rows(sql, message_id, limit)]
