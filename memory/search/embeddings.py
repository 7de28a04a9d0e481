"""Each message's vectors, made once per embedder and stored."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ctxchat.memory.core.messages import Message, shared_messages
from ctxchat.memory.core.progress import Progress
from ctxchat.memory.core.protocols import Embedder, Vectors
from ctxchat.memory.search.chunks import embedded_chunks
from ctxchat.memory.store.database import Database

BATCH = 16
"""Texts in one call, which is the most that a reply's own query has to wait behind."""


@dataclass(frozen=True)
class Embedded:
    """The chunks of some messages, a row each."""

    messages: Sequence[Message] = ()
    owners: NDArray[np.intp] = field(default_factory=lambda: np.zeros(0, np.intp))
    """For each row, the index of its message."""
    rows: Vectors = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    missing: int = 0
    """How many of the messages have yet to be embedded."""

    def cosines(self, query: Vectors) -> Vectors:
        """Each message's cosine with the query, by its best chunk. NaN if it has no vector."""
        return self._best(self.rows @ query if len(self.rows) else self.owners)

    def similarities(self, query: Vectors) -> Vectors:
        """Cosines after the chat's mean is taken from both sides.

        What all messages have in common then counts for nothing, and embedders whose cosines
        lie in different ranges give comparable figures.
        """
        if not len(self.rows):
            return self._best(self.owners)
        mean, along = self._centre
        shared = mean @ mean
        products = self.rows @ query - along - query @ mean + shared
        lengths = (1 - 2 * along + shared) * (1 - 2 * query @ mean + shared)
        return self._best(products / np.sqrt(np.maximum(lengths, 1e-6)))

    @cached_property
    def _centre(self) -> tuple[Vectors, Vectors]:
        # A few chunks are a poor sample: their mean would cancel the chunks themselves.
        mean = self.rows.sum(axis=0) / np.float32(len(self.rows) + 8)
        return mean, self.rows @ mean

    def _best(self, by_chunk: NDArray[np.generic]) -> Vectors:
        best = np.full(len(self.messages), np.nan, np.float32)
        np.fmax.at(best, self.owners, by_chunk)
        return best


class Embeddings:
    def __init__(self, db: Database, embedder: Embedder) -> None:
        self._db = db
        self.embedder = embedder
        self._kept = Embedded()  # So that the next turn reads only what is new.

    def of_branch(
        self, history: Sequence[Message], progress: Progress, most: int | None = None
    ) -> Embedded:
        """The vectors of a branch. Those that are missing are made: all, or the newest `most`."""
        kept = self._kept
        known = 0 if kept.missing else shared_messages(kept.messages, history)
        if known == len(history) == len(kept.messages):
            return kept
        # A reply that is still being written would be embedded again at each of its words.
        fresh = [m for m in history[known:] if m.text and not _is_growing(m, history)]
        found = self.vectors(fresh, progress, most)
        end = int(np.searchsorted(kept.owners, known))
        owners = [m.position - 1 for m in fresh if m.id in found for _ in found[m.id]]
        rows = [kept.rows[:end]] * bool(end) + [found[m.id] for m in fresh if m.id in found]
        self._kept = embedded = Embedded(
            history,
            np.concatenate([kept.owners[:end], np.array(owners, np.intp)]),
            np.concatenate(rows, dtype=np.float32) if rows else Embedded().rows,
            len(fresh) - len(found),
        )
        return embedded

    def vectors(
        self, messages: Sequence[Message], progress: Progress, most: int | None = None
    ) -> dict[int, Vectors]:
        """By message id, a row for each chunk."""
        found = {
            message: np.frombuffer(data, np.float16).reshape(count, -1)
            for message, count, data in self._db.rows(
                "SELECT message, chunks, vectors FROM embeddings"
                " WHERE embedder = ? AND message IN (SELECT value FROM json_each(?))",
                self.embedder.id,
                json.dumps([message.id for message in messages]),
            )
        }
        missing = [m for m in reversed(messages) if m.id not in found][:most]
        for done in range(0, len(missing), 4 * BATCH):
            progress.report("Embedding messages", done, len(missing))
            found |= self._make(missing[done : done + 4 * BATCH], progress)
        return found  # type: ignore[return-value]

    def missing(self, chat: str | None) -> list[int]:
        """The ids of the messages that have words but no vectors, the newest first."""
        rows = self._db.rows(
            "SELECT id FROM messages WHERE coalesce(chat = ?, TRUE) AND status != 'partial'"
            " AND NOT EXISTS (SELECT 1 FROM embeddings WHERE message = id AND embedder = ?)"
            " AND (SELECT terms FROM keywords WHERE rowid = id) != '' ORDER BY id DESC",
            chat,
            self.embedder.id,
        )
        return [number for (number,) in rows]

    def nearest(self, query: Vectors, most: int, chat: str | None) -> dict[int, float]:
        """By message id, the highest cosines among all that is stored, the highest first."""
        rows = self._db.rows(
            "SELECT message, chunks, vectors FROM embeddings JOIN messages ON id = message"
            " WHERE embedder = ? AND coalesce(chat = ?, TRUE)",
            self.embedder.id,
            chat,
        )
        if not rows:
            return {}
        numbers, counts, data = zip(*rows, strict=True)
        vectors = np.frombuffer(b"".join(data), np.float16).reshape(-1, len(query))
        cosines = np.maximum.reduceat(vectors @ query, np.cumsum((0, *counts[:-1])))
        return {numbers[at]: float(cosines[at]) for at in np.argsort(-cosines)[:most]}

    def embed(self, texts: Sequence[str], progress: Progress) -> Vectors:
        if not self.embedder.ready:
            progress.report("Loading the embedder", 0, 1)
        # Texts of like length go together, as a batch is padded to its longest.
        order = sorted(range(len(texts)), key=lambda index: len(texts[index]))
        batches = [
            self.embedder.embed([texts[index] for index in order[at : at + BATCH]], progress.check)
            for at in range(0, len(texts), BATCH)
        ]
        return np.concatenate(batches)[np.argsort(order)]

    def _make(
        self, messages: Sequence[Message], progress: Progress
    ) -> dict[int, NDArray[np.float16]]:
        pieces = [embedded_chunks(message.text) for message in messages]
        rows = self.embed([piece for found in pieces for piece in found], progress)
        split = np.split(rows.astype(np.float16), np.cumsum([len(found) for found in pieces[:-1]]))
        made = {message.id: vectors for message, vectors in zip(messages, split, strict=True)}
        with self._db.write(derived=True) as db:
            db.conn.executemany(
                "INSERT OR IGNORE INTO embeddings VALUES (?, ?, ?, ?)",
                [(key, self.embedder.id, len(rows), rows.tobytes()) for key, rows in made.items()],
            )
        return made


def _is_growing(message: Message, history: Sequence[Message]) -> bool:
    return message.status == "partial" and message is history[-1]
