"""Memory for a program that brings its own model. This module is the library's public API."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ctxchat.memory.assembly.assembler import as_turns
from ctxchat.memory.core.downloads import embedder_download
from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.estimate import CountingTokenizer, EstimatingTokenizer
from ctxchat.memory.core.messages import SPEAKERS, Role, check_length
from ctxchat.memory.core.pin import find_pin
from ctxchat.memory.core.protocols import Vectors
from ctxchat.memory.core.settings import combine, parse
from ctxchat.memory.extractors import Extractors
from ctxchat.memory.facts.reader.statement import Reader
from ctxchat.memory.language.text import storable
from ctxchat.memory.store.chats import Chats
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.log import Log
from ctxchat.memory.strategies import select, strategy_named
from ctxchat.memory.upkeep import embed_project
from ctxchat.memory.view import Memory, View

__all__ = ["ChatMemory", "CtxchatError", "Embedding"]


@dataclass(frozen=True)
class Embedding:
    """A function from texts to vectors, and the name of its model, under which they are stored."""

    name: str
    encode: Callable[[list[str]], ArrayLike]
    ready = True

    @property
    def id(self) -> str:
        return self.name

    def embed(self, texts: Sequence[str], check: Callable[[], None]) -> Vectors:
        rows = np.asarray(self.encode(list(texts)), dtype=np.float32)
        unit: Vectors = rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-9)
        return unit

    def rerank(self, query: str, texts: Sequence[str], check: Callable[[], None]) -> None:
        return None


class ChatMemory:
    def __init__(
        self,
        path: str | os.PathLike[str],
        title: str,
        *,
        count: Callable[[str], int] | None = None,
        embedding: Embedding | None = None,
        **settings: Any,
    ) -> None:
        """Open the chat with this title, or start it. `count` returns the tokens of a text."""
        self._settings = {name: parse(name, value) for name, value in settings.items()}
        strategy_named(combine(self._settings).strategy)
        if path == ":memory:":
            raise CtxchatError("the database must be a file; give a path in a temporary folder")
        if count and not isinstance(count("Hello"), int):
            raise CtxchatError("count must return a number; wrap it, as in len(tokenize(text))")
        self._db = Database(Path(path).expanduser())
        self._chats, self._log = Chats(self._db), Log(self._db)
        self._chat = self._chats.get_or_create(title).id
        tokenizer = CountingTokenizer(count) if count else EstimatingTokenizer()
        self._memory = Memory(
            self._db, tokenizer, lambda _: embedding, Extractors(self._db, _reader)
        )

    def add(self, role: Role, content: str) -> None:
        """Store a message, or a record such as a tool's output."""
        if role not in SPEAKERS:
            raise CtxchatError(f"there is no role {role!r}; choose from {', '.join(SPEAKERS)}")
        content = _checked(content)
        with self._db.write():
            history = self._log.path(self._chats.get(self._chat).head)
            self._log.append(self._chat, history[-1] if history else None, role, content)

    def messages_for(self, message: str) -> list[dict[str, str]]:
        """Return the messages to send for a new one, within the budget. It is not stored."""
        view = self._view(_checked(message))
        embed_project(view)
        turns = as_turns(select(view), self._memory.tokenizer, view.settings)
        return [turn._asdict() for turn in turns]

    def pins(self) -> dict[str, str]:
        return {pin.key: pin.full_value for pin in self._view().dictionary.pins}

    def pin(self, key: str, value: str) -> None:
        """Set a pin by hand. It is then in every prompt."""
        self._memory.extractors.pins.edits.set(
            self._chat, _checked(key), _checked(value), find_pin(self._view().dictionary.pins, key)
        )

    def close(self) -> None:
        self._db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _view(self, message: str = "") -> View:
        chat = self._chats.get(self._chat)
        settings = combine(chat.settings, self._settings)
        return self._memory.view(chat.id, self._log.path(chat.head), settings, message)


def _reader() -> Reader | None:
    """Return the reader if it has been downloaded. It runs in the calling program's process."""
    return _reader_in(folder) if (folder := embedder_download()).exists() else None


@cache
def _reader_in(folder: Path) -> Reader:
    from ctxchat.memory.facts.reader.learned import LearnedReader  # ONNX Runtime is slow to import.

    return LearnedReader(folder)


def _checked(text: object) -> str:
    if not isinstance(text, str):
        raise CtxchatError(f"a text must be a str, not {type(text).__name__}; convert it first")
    check_length(text)
    return storable(text)
