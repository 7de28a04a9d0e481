"""A chat's memory as of one message, under one set of settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ctxchat.memory.messages import Message
from ctxchat.memory.pins.dictionary import Dictionary, Pins
from ctxchat.memory.progress import UNWATCHED, Progress
from ctxchat.memory.protocols import Tokenizer
from ctxchat.memory.settings import Settings
from ctxchat.memory.store.counts import TokenCounts
from ctxchat.memory.store.database import Database
from ctxchat.memory.summaries.nodes import Summaries
from ctxchat.memory.summaries.plan import Planner


class Memory:
    """What views share: the database, a tokenizer, and the caches built on the two."""

    def __init__(self, db: Database, pins: Pins, tokenizer: Tokenizer) -> None:
        self.db = db
        self.pins = pins
        self.tokenizer = tokenizer
        self.counts = TokenCounts(db, tokenizer)
        self.planner = Planner(self.counts)

    def view(
        self,
        chat: str,
        history: Sequence[Message],
        settings: Settings,
        message: str = "",
        progress: Progress = UNWATCHED,
    ) -> "View":
        return View(self, chat, history, settings.within(self.tokenizer.context), message, progress)


@dataclass(frozen=True)
class View:
    """All that a strategy may read. Reading fills caches, and never changes the chat.

    A branch, a preview and a one-off setting are therefore just other views.
    """

    memory: Memory
    chat: str
    history: Sequence[Message]
    settings: Settings
    message: str
    """The new message, which is not in `history`."""
    progress: Progress

    @cached_property
    def dictionary(self) -> Dictionary:
        return self.memory.pins.of(self.chat, self.history, self.progress)

    @cached_property
    def summaries(self) -> Summaries:
        db, tokenizer = self.memory.db, self.memory.tokenizer
        return Summaries(db, tokenizer, self.chat, self.history, self.settings, self.progress)
