"""The app's end of the embedder's process, which starts when it is first needed."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np
from cachetools import LRUCache

from ctxchat.app.llm.catalogue import RERANKER
from ctxchat.app.llm.child import Child
from ctxchat.app.llm.discover import embedder_folder
from ctxchat.app.llm.errors import ModelError
from ctxchat.app.llm.wire import Scoring, send
from ctxchat.memory.digest import digest
from ctxchat.memory.errors import CancelledError
from ctxchat.memory.progress import POLL_SECONDS
from ctxchat.memory.protocols import Vectors


class ProcessEmbedder:
    """Any thread may use it. Calls are answered in the order they come."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        files = sorted(path for path in folder.iterdir() if path.is_file())
        stamps = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
        self.id = digest(stamps)
        self.ready = False
        self.child: Child | None = None
        self._calls = ThreadPoolExecutor(1)
        self._lock = threading.Lock()
        self._closed = False
        # Pins are embedded for every turn, and a draft again when it is sent.
        self._answers: LRUCache[tuple[str | None, str], Vectors] = LRUCache(4096)

    def embed(self, texts: Sequence[str], check: Callable[[], None]) -> Vectors:
        return self._wait(Scoring(str(self._folder), list(texts)), check)

    def rerank(self, query: str, texts: Sequence[str], check: Callable[[], None]) -> Vectors | None:
        if not RERANKER.path.exists():
            return None
        return self._wait(Scoring(str(RERANKER.path), list(texts), query), check)[:, 0]

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self.child:
                self.child.kill()

    def _wait(self, asked: Scoring, check: Callable[[], None]) -> Vectors:
        call = self._calls.submit(self._answer, asked)
        try:
            while not wait([call], POLL_SECONDS).done:
                check()
            return call.result()
        finally:
            call.cancel()

    def _answer(self, asked: Scoring) -> Vectors:
        rows = {text: self._answers.get((asked.query, text)) for text in asked.texts}
        if new := [text for text, row in rows.items() if row is None]:
            data = self._ask(Scoring(asked.folder, new, asked.query))
            for text, row in zip(new, data.reshape(len(new), -1), strict=True):
                rows[text] = self._answers[asked.query, text] = row
        return np.array([rows[text] for text in asked.texts])

    def _ask(self, asked: Scoring) -> Vectors:
        with self._lock:
            if self._closed:
                raise CancelledError
            child = self.child = self.child or Child("ctxchat.app.llm.embed_worker")
        with suppress(BrokenPipeError):  # A death is reported below, with its cause.
            send(child.input, asked)
        line = child.output.readline()
        self.ready = line.endswith(b"\n")
        if not self.ready:
            self.child = None
            failure = child.failure("embedder") or "the embedder process ended; try again"
            raise CancelledError if self._closed else ModelError(failure)
        return np.frombuffer(msgspec.json.decode(line, type=bytes), np.float32)


class Embedders:
    """Finds the embedder that a setting names. Each is started once."""

    def __init__(self) -> None:
        self._open: dict[Path, ProcessEmbedder] = {}

    def __call__(self, name: str) -> ProcessEmbedder | None:
        if not (folder := embedder_folder(name)):
            return None
        return self._open.get(folder) or self._open.setdefault(folder, ProcessEmbedder(folder))

    def close(self) -> None:
        for embedder in list(self._open.values()):
            embedder.close()
