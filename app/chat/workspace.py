"""The user's chats and settings: everything that needs no model."""

import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex

from filelock import FileLock, Timeout

from ctxchat.app.chat.config import database_path, load_config
from ctxchat.app.llm.discover import embedder_folder
from ctxchat.app.llm.embedder import Embedders
from ctxchat.memory.cards.scored import ScoredCards
from ctxchat.memory.core.messages import Message
from ctxchat.memory.core.progress import UNWATCHED, Progress
from ctxchat.memory.core.settings import Settings, combine, parse
from ctxchat.memory.extractors import Extractors
from ctxchat.memory.facts.pins.dictionary import Dictionary
from ctxchat.memory.sql.attachment import Attachments
from ctxchat.memory.store.chats import Chats
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.log import Log
from ctxchat.memory.strategies import strategy_named


class Workspace:
    def __init__(self, overrides: Mapping[str, object] | None = None) -> None:
        """`overrides` win over every chat's settings, and are never stored."""
        self.config = load_config()
        self.overrides = {name: parse(name, value) for name, value in (overrides or {}).items()}
        if "strategy" in self.overrides:
            strategy_named(self.overrides["strategy"])
        self.model_defaults: Mapping[str, int] = {}
        """The defaults that suit the model, once one is loaded. Whatever is set wins over them."""
        self.db = Database(database_path())
        self.chats = Chats(self.db)
        self.log = Log(self.db)
        self.embedders = Embedders()
        self.extractors = Extractors(self.db, self.embedders.reader)
        self.pins, self.anchors = self.extractors.pins, self.extractors.anchors
        self.attachments = Attachments(self.db)

    def history(self, chat: str) -> Sequence[Message]:
        """Return the messages of the chat's active branch."""
        return self.log.path(self.chats.get(chat).head)

    def dictionary(self, chat: str, progress: Progress = UNWATCHED) -> Dictionary:
        return self.pins.dictionary(chat, self.history(chat), progress)

    def cards(self, chat: str, progress: Progress = UNWATCHED) -> ScoredCards:
        branches = self.pins.projects.branches(chat, self.history(chat), None)
        return self.extractors.cards(branches, self.settings(chat), progress)

    @contextmanager
    def locked(self, chat: str, progress: Progress) -> Iterator[None]:
        """Hold the chat's lock, so that two programs cannot hide each other's new messages."""
        lock = FileLock(self._lock_path(chat), timeout=0.1, mode=0o600)
        while not lock.is_locked:
            with self.db.explaining_errors(), suppress(Timeout):
                lock.acquire()
            if not lock.is_locked:
                progress.report("Waiting for another ctxchat that is using this chat", 0, 1)
        try:
            yield
        finally:
            lock.release()

    def settings(self, chat: str | None) -> Settings:
        """Return the settings in force for a chat or, given None, outside any chat."""
        stored = {} if chat is None else self.chats.get(chat).settings
        chosen = self.config.defaults | stored
        # A threshold that suited one model's budget must not lock the chat under another model.
        threshold = parse("compact_after_tokens", chosen.get("compact_after_tokens")) or 0
        budget = max(self.model_defaults.get("budget", Settings().budget), threshold)
        return combine(self.model_defaults, {"budget": budget}, chosen, self.overrides)

    def change_settings(
        self,
        chat: str,
        changes: Mapping[str, object],
        reset: Sequence[str] = (),
        check: Callable[[Settings], None] | None = None,
        *,
        save: bool = True,
    ) -> None:
        """Check the changes, and store all or none. Names in `reset` go back to the defaults."""
        stored = self.chats.get(chat).settings
        stored = {name: value for name, value in stored.items() if name not in reset}
        stored |= {name: parse(name, value) for name, value in changes.items()}
        settings = combine(self.model_defaults, self.config.defaults, stored)
        strategy_named(settings.strategy)
        if "embedder" in changes and (folder := embedder_folder(settings.embedder)):
            is_folder = Path(settings.embedder).expanduser().is_dir()
            stored["embedder"] = str(folder) if is_folder else settings.embedder
        if check:
            check(settings)
        if save:
            self.chats.save_settings(chat, stored)

    def states_folder(self, chat: str) -> Path:
        """Return the folder for the chat's saved KV caches, making it if the chat exists.

        A new folder gets a new name. A model that still holds a cache of a deleted folder then
        cannot write it back.
        """
        if found := min(self._states.glob(f"{chat}*"), default=None):
            return found
        if self.chats.exists(chat):
            with suppress(OSError):  # Without the folder, the chat only opens more slowly.
                folder = self._states / f"{chat}-{token_hex(4)}"
                self._states.mkdir(mode=0o700, exist_ok=True)
                folder.mkdir(mode=0o700)
                return folder
        return self._states / chat

    def delete(self, chat: str) -> None:
        project_chats = self.chats.others_in_project(chat)
        self.chats.delete(chat)
        self._lock_path(chat).unlink(missing_ok=True)
        self._delete_states([chat, *(other.id for other in project_chats)])

    def set_project(self, chat: str, name: str) -> None:
        """Put a chat in a project or, with no name, in none."""
        before = self.chats.others_in_project(chat)
        self.chats.set_project(chat, name)
        if before and before != self.chats.others_in_project(chat):
            self._delete_states([chat, *(other.id for other in before)])

    def close(self) -> None:
        self.embedders.close()
        self.db.close()

    @property
    def _states(self) -> Path:
        return self.db.path.parent / "states"

    def _lock_path(self, chat: str) -> Path:
        return self.db.path.parent / "locks" / chat

    def _delete_states(self, chats: Sequence[str]) -> None:
        """Delete saved KV caches, whose prompts may hold text from the project's other chats."""
        for folder in [found for chat in chats for found in self._states.glob(f"{chat}*")]:
            # Under another name, the folder gets no new files from a model that is saving lines.
            with suppress(OSError):
                shutil.rmtree(folder.rename(folder.with_name(f"deleted-{token_hex(4)}")))
