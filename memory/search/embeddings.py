"""Makes each message's vectors once for each embedder, and stores them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ctxchat.memory.core.hashing import stable_hash
from ctxchat.memory.core.messages import Message, shared_messages
from ctxchat.memory.core.progress import Progress
from ctxchat.memory.core.protocols import Embedder, Vectors
from ctxchat.memory.search.chunks import embedded_chunks
from ctxchat.memory.search.segments import SEGMENTS_VERSION, embedded_segments
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.derived import DerivedCache

BATCH = 16
"""The number of texts in one call to the embedder. A turn's query waits for one call at most."""


@dataclass(frozen=True)
class BranchVectors:
    """The vectors of a branch's messages, with one row for each chunk or segment."""

    messages: Sequence[Message] = ()
    message_indexes: NDArray[np.intp] = field(default_factory=lambda: np.zeros(0, np.intp))
    """For each row, the index of its message."""
    rows: Vectors = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    missing: int = 0
    """How many of the messages have yet to be embedded."""

    def cosines(self, query: Vectors) -> Vectors:
        """Return the cosine of each message's best chunk with the query, or NaN if it has none."""
        return self.best_by_message(self.rows @ query if len(self.rows) else [])

    def centred_cosines(self, query: Vectors) -> Vectors:
        """Return each row's cosine with the query, after the chat's mean is taken from both.

        What all messages have in common then counts for nothing, and embedders whose cosines lie in
        different ranges give comparable figures.
        """
        if not len(self.rows):
            return np.zeros(0, np.float32)
        mean, rows_dot_mean = self._centre
        mean_squared = mean @ mean
        products = self.rows @ query - rows_dot_mean - query @ mean + mean_squared
        squared_norms = (1 - 2 * rows_dot_mean + mean_squared) * (
            1 - 2 * query @ mean + mean_squared
        )
        cosines: Vectors = products / np.sqrt(np.maximum(squared_norms, 1e-6))
        return cosines

    def centred_row(self, row: int) -> Vectors:
        centred = self.rows[row] - self._centre[0]
        unit: Vectors = centred / max(np.linalg.norm(centred), 1e-3)
        return unit

    def rows_of(self, message_index: int) -> slice:
        return slice(*np.searchsorted(self.message_indexes, [message_index, message_index + 1]))

    @cached_property
    def _centre(self) -> tuple[Vectors, Vectors]:
        """The mean of the rows, and each row's dot product with it."""
        # The mean is shrunk towards zero, or that of a few chunks would cancel those very chunks.
        mean = self.rows.sum(axis=0) / np.float32(len(self.rows) + 8)
        return mean, self.rows @ mean

    def best_by_message(self, by_chunk: ArrayLike) -> Vectors:
        best = np.full(len(self.messages), np.nan, np.float32)
        np.fmax.at(best, self.message_indexes, by_chunk)
        return best


class Embeddings:
    def __init__(self, db: Database, embedder: Embedder, *, by_segment: bool = False) -> None:
        """A message has a vector for each of its chunks or, `by_segment`, each of its segments."""
        self._db = db
        self.embedder = embedder
        self._split = embedded_segments if by_segment else embedded_chunks
        self._key = f"{embedder.id}, segments {SEGMENTS_VERSION}" if by_segment else embedder.id
        self._text_vectors = DerivedCache(db, "text vector", 1, bytes)
        # The next turn then reads only the vectors of the new messages.
        self._last_branch = BranchVectors()

    @cached_property
    def by_segment(self) -> "Embeddings":
        return Embeddings(self._db, self.embedder, by_segment=True)

    def branch_vectors(
        self, history: Sequence[Message], progress: Progress, most: int | None = None
    ) -> BranchVectors:
        """Return the vectors of a branch. Those that are missing are made, or the newest `most`."""
        last = self._last_branch
        shared = 0 if last.missing else shared_messages(last.messages, history)
        if shared == len(history) == len(last.messages):
            return last
        # A reply that is still being written would be embedded again at each of its words.
        added = [m for m in history[shared:] if m.text and not _is_growing(m, history)]
        vectors = self.vectors(added, progress, most)
        reused_rows = int(np.searchsorted(last.message_indexes, shared))
        owners = [m.position - 1 for m in added if m.id in vectors for _ in vectors[m.id]]
        rows = [vectors[m.id] for m in added if m.id in vectors]
        if reused_rows:
            rows.insert(0, last.rows[:reused_rows])
        self._last_branch = embedded = BranchVectors(
            history,
            np.concatenate([last.message_indexes[:reused_rows], np.array(owners, np.intp)]),
            np.concatenate(rows, dtype=np.float32) if rows else BranchVectors().rows,
            len(added) - len(vectors),
        )
        return embedded

    def vectors(
        self, messages: Sequence[Message], progress: Progress, most: int | None = None
    ) -> dict[int, Vectors]:
        """Return each message's vectors by its id, with a row for each chunk.

        Those that are not stored yet are made now: all of them, or those of the newest `most`
        messages.
        """
        by_id = {
            message: np.frombuffer(data, np.float16).reshape(count, -1)
            for message, count, data in self._db.rows(
                "SELECT message, chunks, vectors FROM embeddings"
                " WHERE embedder = ? AND message IN (SELECT value FROM json_each(?))",
                self._key,
                json.dumps([message.id for message in messages]),
            )
        }
        missing = [m for m in reversed(messages) if m.id not in by_id][:most]
        for done in range(0, len(missing), 4 * BATCH):
            progress.report("Embedding messages", done, len(missing))
            by_id |= self._embed_and_store(missing[done : done + 4 * BATCH], progress)
        return by_id  # type: ignore[return-value]

    def missing(self, chat: str | None) -> list[int]:
        """Return the ids of the messages that have words but no vectors, the newest first."""
        rows = self._db.rows(
            "SELECT id FROM messages WHERE coalesce(chat = ?, TRUE) AND status != 'partial'"
            " AND NOT EXISTS (SELECT 1 FROM embeddings WHERE message = id AND embedder = ?)"
            " AND (SELECT terms FROM keywords WHERE rowid = id) != '' ORDER BY id DESC",
            chat,
            self._key,
        )
        return [id_ for (id_,) in rows]

    def nearest(self, query: Vectors, most: int, chat: str | None) -> dict[int, float]:
        """Return the cosines of the `most` nearest stored messages by id, the highest first."""
        rows = self._db.rows(
            "SELECT message, chunks, vectors FROM embeddings JOIN messages ON id = message"
            " WHERE embedder = ? AND coalesce(chat = ?, TRUE)",
            self._key,
            chat,
        )
        if not rows:
            return {}
        ids, counts, data = zip(*rows, strict=True)
        vectors = np.frombuffer(b"".join(data), np.float16).reshape(-1, len(query))
        cosines = np.maximum.reduceat(vectors @ query, np.cumsum((0, *counts[:-1])))
        return {ids[index]: float(cosines[index]) for index in np.argsort(-cosines)[:most]}

    def embed(self, texts: Sequence[str], progress: Progress) -> Vectors:
        if not self.embedder.ready:
            progress.report("Loading the embedder", 0, 1)
        # Texts of similar length go together, since a batch is padded to its longest text.
        order = sorted(range(len(texts)), key=lambda index: len(texts[index]))
        by_length = [texts[index] for index in order]
        batches = [
            self.embedder.embed(by_length[start : start + BATCH], progress.check)
            for start in range(0, len(texts), BATCH)
        ]
        return np.concatenate(batches)[np.argsort(order)]

    def embed_once(
        self, texts: Sequence[str], sources: Sequence[int | None], progress: Progress
    ) -> Vectors:
        """Embed texts that were derived from messages, and store each vector with its message.

        `sources` has the id of each text's message, or None if its vector is not to be stored.
        """
        keys = [stable_hash(self.embedder.id, text) for text in texts]
        rows = [
            self._text_vectors.get(source, key) if source else None
            for source, key in zip(sources, keys, strict=True)
        ]
        if missing := [index for index, row in enumerate(rows) if row is None]:
            vectors = self.embed([texts[index] for index in missing], progress)
            for index, vector in zip(missing, vectors, strict=True):
                row = rows[index] = vector.tobytes()
                if source := sources[index]:
                    self._text_vectors.put(source, row, keys[index])
        return np.array([np.frombuffer(row, np.float32) for row in rows if row])

    def _embed_and_store(
        self, messages: Sequence[Message], progress: Progress
    ) -> dict[int, NDArray[np.float16]]:
        chunked = [self._split(message.text) for message in messages]
        rows = self.embed([chunk for chunks in chunked for chunk in chunks], progress)
        ends = np.cumsum([len(chunks) for chunks in chunked[:-1]])
        split = np.split(rows.astype(np.float16), ends)
        made = {message.id: vectors for message, vectors in zip(messages, split, strict=True)}
        with self._db.write(derived=True) as db:
            db.conn.executemany(
                "INSERT OR IGNORE INTO embeddings VALUES (?, ?, ?, ?)",
                [(id_, self._key, len(rows), rows.tobytes()) for id_, rows in made.items()],
            )
        return made


def _is_growing(message: Message, history: Sequence[Message]) -> bool:
    return message.status == "partial" and message is history[-1]
