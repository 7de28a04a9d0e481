"""The list of chats, with each one's title, draft and settings."""

import json
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.messages import parse_time
from ctxchat.memory.language.text import shorten
from ctxchat.memory.store.database import Database, now, stamp
from ctxchat.memory.store.prompts import Prompts

TITLE_WIDTH = 60


@dataclass(frozen=True)
class Chat:
    settings: dict[str, Any]
    """The settings that were set for this chat, without the defaults."""
    id: str
    title: str
    """The title is empty until the user or the first message names the chat."""
    head: int | None
    """The id of the last message of the active branch."""
    length: int
    created_at: str
    updated_at: str
    project: str
    """The name of the chat's project, or "" if it is in none."""

    @property
    def name(self) -> str:
        return self.title or "New chat"

    @property
    def last_used(self) -> str:
        return f"{datetime.fromisoformat(self.updated_at).astimezone():%Y-%m-%d %H:%M}"


class Chats:
    def __init__(self, db: Database) -> None:
        self._db = db

    def create(self, title: str = "", settings: Mapping[str, object] | None = None) -> Chat:
        chat = secrets.token_hex(4)
        with self._db.write() as db:
            db.execute(
                "INSERT INTO chats (id, title, settings, created_at, updated_at)"
                " VALUES (?, ?, ?, ?, ?)",
                (chat, " ".join(title.split()), json.dumps(settings or {}), now(), now()),
            )
        return self.get(chat)

    def get_or_create(self, title: str) -> Chat:
        """Return the chat with exactly this title, and create it if there is none."""
        if not (title := " ".join(title.split())):
            raise CtxchatError("a title cannot be empty; type one")
        with self._db.write():
            return self.get(title) if self._select("title = ?", title) else self.create(title)

    def blank(self) -> Chat:
        """Return an empty chat. One that was left untouched is reused, so that none pile up."""
        untouched = self._select(
            "head IS NULL AND title = '' AND draft = '' AND settings = '{}' AND project = ''"
            " AND chats.id NOT IN (SELECT chat FROM hand_edits UNION SELECT chat FROM attachments)"
        )
        return untouched[0] if untouched else self.create()

    def exists(self, chat: str) -> bool:
        return bool(self._select("chats.id = ?", chat))

    def touch(self, chat: str) -> None:
        """Make the chat the most recently used, which is the one that opens next time."""
        self._update(chat, updated_at=now())

    def date_by_messages(self, chat: str) -> None:
        """Give an imported chat the times of its messages, which set its place in the list."""
        rows = self._db.rows("SELECT created_at FROM messages WHERE chat = ?", chat)
        times = [min(parse_time(time), datetime.now(UTC)) for (time,) in rows]
        self.set_times(chat, min(times), max(times))

    def set_times(self, chat: str, created: datetime, updated: datetime) -> None:
        self._update(chat, created_at=stamp(created), updated_at=stamp(updated))

    def all(self) -> list[Chat]:
        """Return every chat, the most recently used first."""
        return self._select("TRUE")

    def latest(self) -> Chat | None:
        return next(iter(self._select("updated_at = (SELECT max(updated_at) FROM chats)")), None)

    def get(self, id_or_title: str) -> Chat:
        matching = (
            self._select("chats.id = ?", id_or_title)
            or self._select("title = ? AND title != ''", id_or_title)
            or self._select("title = ? COLLATE NOCASE AND title != ''", id_or_title.strip())
        )
        if not matching:
            raise CtxchatError(f"there is no chat {id_or_title!r}; `ctxchat list` shows them")
        if len(matching) > 1:
            ids = ", ".join(chat.id for chat in matching[:10])
            raise CtxchatError(
                f"{len(matching)} chats are called {id_or_title!r}; use an id: {ids}"
            )
        return matching[0]

    def rename(self, chat: str, title: str) -> None:
        if not title.strip():
            raise CtxchatError("a title cannot be empty; type one")
        self._update(chat, title=" ".join(title.split()))

    def name_after(self, chat: str, message: str) -> None:
        """Give an untitled chat the start of a message as its title."""
        if not self.get(chat).title:
            self.rename(chat, shorten(message.strip(), TITLE_WIDTH))

    def set_project(self, chat: str, name: str) -> None:
        """Move the chat to a project, or with "" out of its own. A name's case is ignored."""
        name = " ".join(name.split())
        if len(name) > TITLE_WIDTH:
            raise CtxchatError(f"a project's name can have {TITLE_WIDTH} characters; shorten it")
        rows = self._db.rows("SELECT DISTINCT project FROM chats WHERE id != ?", chat)
        known = (other for (other,) in rows if other.casefold() == name.casefold())
        self._update(chat, project=next(known, name))

    def others_in_project(self, chat: str) -> list[Chat]:
        """Return the other chats of this chat's project."""
        project = "SELECT project FROM chats WHERE id = ?1 AND project != ''"
        return self._select(f"project = ({project}) AND chats.id != ?1", chat)

    def save_settings(self, chat: str, settings: Mapping[str, object]) -> None:
        self._update(chat, settings=json.dumps(settings))

    def draft(self, chat: str) -> str:
        row = self._db.row("SELECT draft FROM chats WHERE id = ?", chat)
        return str(row[0]) if row else ""

    def save_draft(self, chat: str, draft: str) -> None:
        if draft != self.draft(chat):
            self._update(chat, draft=draft, updated_at=now())

    def delete(self, chat: str) -> None:
        with self._db.write() as db:
            had_messages = self._db.row("SELECT 1 FROM messages WHERE chat = ? LIMIT 1", chat)
            Prompts(self._db).erase_text_from(chat)
            db.execute("DELETE FROM chats WHERE id = ?", (chat,))
            if had_messages:  # Until its segments are merged, FTS5 keeps the words of deleted rows.
                db.execute("INSERT INTO keywords (keywords) VALUES ('optimize')")
        self._db.scrub()

    def _update(self, chat: str, **columns: str) -> None:
        assignments = ", ".join(f"{name} = :{name}" for name in columns)
        with self._db.write() as db:
            db.execute(f"UPDATE chats SET {assignments} WHERE id = :id", {**columns, "id": chat})

    def _select(self, where: str, *parameters: object) -> list[Chat]:
        rows = self._db.rows(
            "SELECT settings, chats.id, title, head, coalesce(position, 0), chats.created_at,"
            " updated_at, project FROM chats LEFT JOIN messages ON messages.id = head"
            f" WHERE {where} ORDER BY updated_at DESC, chats.rowid DESC",
            *parameters,
        )
        return [Chat(json.loads(settings), *rest) for settings, *rest in rows]
