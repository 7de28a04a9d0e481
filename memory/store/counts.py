"""Each message's token count, made once for each tokenizer and stored."""

from collections.abc import Sequence

from ctxchat.memory.core.messages import Message
from ctxchat.memory.core.progress import Progress
from ctxchat.memory.core.protocols import Tokenizer
from ctxchat.memory.store.checkpoints import Checkpoints
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.derived import DerivedCache
from ctxchat.memory.store.fold import Fold

VERSION = 1
"""Raise it when the same message would give another `Message.text`."""


class TokenCounts:
    def __init__(self, db: Database, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._cache = DerivedCache(db, "tokens", VERSION, int)
        self._fold = Fold[tuple[int, ...]]((), Checkpoints(db, "tokens"))

    def count(self, message: Message) -> int:
        """Return what the message costs in a prompt, with the template around it."""
        if not message.text:
            return 0
        tokenizer = self._tokenizer
        tokens = self._cache.get_or_make(
            message, lambda: tokenizer.count(message.text), tokenizer.id
        )
        return tokens + tokenizer.turn_tokens

    def count_all(
        self, chat: str, history: Sequence[Message], progress: Progress, *, is_replay: bool = False
    ) -> Sequence[int]:
        """Return the count of each message of a branch."""

        def step(known: tuple[int, ...], messages: Sequence[Message]) -> tuple[int, ...]:
            return known + tuple(map(self.count, progress.each("Counting tokens", messages)))

        key = (self._tokenizer.id, self._tokenizer.turn_tokens)
        return self._fold.over_branch(chat, history, step, key, is_replay=is_replay)
