"""The app's end of the process that the embedder, the reranker and the reader share.

The process starts when it is first needed. Any thread may use it, and calls are answered in order.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec
from cachetools import LRUCache

from ctxchat.app.llm.catalogue import EMBEDDER, RERANKER
from ctxchat.app.llm.child import Child
from ctxchat.app.llm.discover import embedder_folder
from ctxchat.app.llm.errors import ModelError
from ctxchat.app.llm.wire import Question, Reading, Relating, Scoring, send
from ctxchat.memory.core.errors import CancelledError
from ctxchat.memory.core.hashing import stable_hash
from ctxchat.memory.core.progress import POLL_SECONDS
from ctxchat.memory.core.protocols import Vectors
from ctxchat.memory.facts.reader.labels import Relation
from ctxchat.memory.facts.reader.statement import Pair, Passage, Statement

T = TypeVar("T")
# Left to itself, glibc keeps the memory that loading a model has freed, which doubles the process.
_ENVIRONMENT = {"MALLOC_MMAP_THRESHOLD_": "524288", "OPENBLAS_NUM_THREADS": "1"}


class EncoderProcess:
    def __init__(self) -> None:
        self.child: Child | None = None
        self._calls = ThreadPoolExecutor(1)
        self._lock = threading.Lock()
        self._closed = False

    def ask(self, question: Question, answer_type: type[T], check: Callable[[], None]) -> T:
        call = self._calls.submit(self._exchange, question)
        try:
            while not wait([call], POLL_SECONDS).done:
                check()
            return msgspec.json.decode(call.result(), type=answer_type)
        finally:
            call.cancel()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self.child:
                self.child.kill()

    def _exchange(self, question: Question) -> bytes:
        with self._lock:
            if self._closed:
                raise CancelledError
            child = self.child = self.child or Child("ctxchat.app.llm.embed_worker", **_ENVIRONMENT)
        with suppress(BrokenPipeError):  # A death is reported below, with its cause.
            send(child.input, question)
        if not (line := child.output.readline()).endswith(b"\n"):
            self.child = None
            failure = child.failure("embedder") or "the embedder process ended; try again"
            raise CancelledError if self._closed else ModelError(failure)
        return line


class ProcessEmbedder:
    def __init__(self, process: EncoderProcess, folder: Path) -> None:
        self._process = process
        self._folder = folder
        files = sorted(path for path in folder.iterdir() if path.is_file())
        stamps = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
        self.id = stable_hash(stamps)
        self.ready = False
        # Pins are embedded for every turn, and a draft again when it is sent.
        self._answers: LRUCache[tuple[str | None, str], bytes] = LRUCache(4096)
        self._lock = threading.Lock()

    def embed(self, texts: Sequence[str], check: Callable[[], None]) -> Vectors:
        rows = self._rows(self._folder, texts, None, check)
        self.ready = True
        return rows

    def rerank(self, query: str, texts: Sequence[str], check: Callable[[], None]) -> Vectors | None:
        if not RERANKER.path.exists():
            return None
        return self._rows(RERANKER.path, texts, query, check)[:, 0]

    def _rows(
        self, folder: Path, texts: Sequence[str], query: str | None, check: Callable[[], None]
    ) -> Vectors:
        """Return each text's vector or, given a query, its score. Answers are cached."""
        import numpy as np  # Importing it here keeps it out of start-up.

        with self._lock:
            rows = {text: self._answers.get((query, text), b"") for text in texts}
        if uncached := [text for text, row in rows.items() if not row]:
            answer = self._process.ask(Scoring(str(folder), uncached, query), list[bytes], check)
            with self._lock:
                for text, row in zip(uncached, answer, strict=True):
                    rows[text] = self._answers[query, text] = row
        return np.array([np.frombuffer(rows[text], np.float32) for text in texts])


class ProcessReader:
    def __init__(self, process: EncoderProcess) -> None:
        self._process = process

    def read(self, passage: Passage, check: Callable[[], None]) -> list[Statement]:
        return self._process.ask(Reading(passage), list[Statement], check)

    def relate(self, pairs: Sequence[Pair], check: Callable[[], None]) -> list[Relation]:
        return self._process.ask(Relating(list(pairs)), list[Relation], check)


class Embedders:
    """Finds the embedder that a setting names, and the reader."""

    def __init__(self) -> None:
        self.process = EncoderProcess()
        self._open: dict[Path, ProcessEmbedder] = {}

    def __call__(self, name: str) -> ProcessEmbedder | None:
        if not (folder := embedder_folder(name)):
            return None
        opened = self._open.get(folder)
        return opened or self._open.setdefault(folder, ProcessEmbedder(self.process, folder))

    def reader(self) -> ProcessReader | None:
        """Return the reader, which needs the default embedder whichever one recall uses."""
        return ProcessReader(self.process) if EMBEDDER.path.exists() else None

    def close(self) -> None:
        self.process.close()
