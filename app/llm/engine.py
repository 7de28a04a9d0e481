"""The app's end of the model process. Any thread may use it."""

import itertools
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from ctxchat.app.llm.child import Child
from ctxchat.app.llm.errors import ModelError
from ctxchat.app.llm.wire import (
    CacheLane,
    Cancel,
    Done,
    Event,
    Failed,
    Generate,
    Job,
    Request,
    Runtime,
    Sampling,
    SaveLines,
    Splicing,
    Started,
    Text,
    send,
)
from ctxchat.memory.core.errors import CancelledError
from ctxchat.memory.core.progress import POLL_SECONDS
from ctxchat.memory.core.prompt import Line

CLOSE_SECONDS = 3


class Reuse(NamedTuple):
    """How a prompt may use what the model has read before. `Generate` describes the fields."""

    lane: CacheLane | None = None
    past: int = 0
    splicing: Splicing | None = None


NO_REUSE = Reuse()


class Engine:
    def __init__(self, path: Path, runtime: Runtime) -> None:
        self._arguments = (str(path), msgspec.json.encode(runtime).decode())
        self._lock = threading.RLock()
        self._job_numbers = itertools.count()
        self._jobs: dict[int, SimpleQueue[Started | Text | Done | Failed]] = {}
        self._outbox: SimpleQueue[Request | None] = SimpleQueue()
        self._closed = False
        self._reads_ahead = runtime.read_ahead
        self._idle_jobs: set[int] = set()
        """The unfinished jobs that nobody waits for: reading ahead, and saving lines."""
        self._unsaved: SaveLines | None = None
        self.child: Child | None = None

    def start(self) -> None:
        """Begin loading the weights, unless they are loaded. After a crash, load them again."""
        with self._lock:
            if self._closed:
                raise CancelledError
            if not self.child:
                self.child = Child("ctxchat.app.llm.worker", *self._arguments)
                self._outbox = SimpleQueue()
                for work in (self._write, self._read):
                    arguments = (self.child, self._outbox)
                    threading.Thread(target=work, args=arguments, daemon=True).start()

    def generate(
        self,
        ids: Sequence[int],
        sampling: Sampling,
        check: Callable[[], None],
        *,
        background: bool = False,
        reuse: Reuse = NO_REUSE,
    ) -> Generator[Started | Text | Done, None, None]:
        """Queue a job and yield its events, of which `Done` is the last.

        `check` is called repeatedly. To cancel the job, raise from it or close the iterator.
        """
        events: SimpleQueue[Started | Text | Done | Failed] = SimpleQueue()
        with self._lock:
            self.start()
            if not background:
                self.stop_reading()
            number, outbox = next(self._job_numbers), self._outbox
            self._jobs[number] = events
            outbox.put(Generate(number, list(ids), sampling, background, *reuse))
        try:
            event = None
            while not isinstance(event, Done):
                check()
                try:
                    event = events.get(timeout=POLL_SECONDS)
                except Empty:
                    continue
                if isinstance(event, Failed):
                    raise CancelledError if self._closed else ModelError(event.reason)
                yield event
        finally:
            with self._lock:
                del self._jobs[number]
            outbox.put(Cancel(number))

    @property
    def is_idle(self) -> bool:
        with self._lock:
            return not (self._jobs or self._idle_jobs)

    def read_ahead(self, ids: Sequence[int], reuse: Reuse) -> None:
        """Have the model prefill these tokens while it is idle, in place of any given before.

        After that it goes on saving lines.
        """
        with self._lock:
            self.stop_reading()
            self._queue_idle(Generate(next(self._job_numbers), list(ids), None, False, *reuse))
            if self._unsaved and reuse.lane and reuse.lane.folder == self._unsaved.folder:
                self._unsaved = replace(self._unsaved, job=next(self._job_numbers))
                self._queue_idle(self._unsaved)

    def save_lines(self, folder: str, opening: list[int], lines: Sequence[Line]) -> None:
        """Have the model save these lines, in place of any given before, once it has read ahead."""
        with self._lock:
            self._unsaved = SaveLines(next(self._job_numbers), folder, opening, lines)

    def stop_reading(self) -> None:
        """Stop reading ahead and saving lines, to leave the cores to other work."""
        with self._lock:
            while self._idle_jobs:
                self._outbox.put(Cancel(self._idle_jobs.pop()))

    def close(self) -> None:
        with self._lock:
            self._closed, child = True, self.child
            self._outbox.put(None)  # The child saves its cache when its input closes.
        if child:
            child.end_within(CLOSE_SECONDS)

    def _queue_idle(self, job: Job) -> None:
        # A model that died is started again by a turn, which can report why.
        if self._reads_ahead and self.child and not self._closed:
            self._idle_jobs.add(job.job)
            self._outbox.put(job)

    def _write(self, child: Child, outbox: SimpleQueue[Request | None]) -> None:
        # Writing has its own thread, since a long prompt fills the pipe while the child starts.
        with suppress(BrokenPipeError), child.input:  # `_read` reports a death, with its cause.
            while request := outbox.get():
                send(child.input, request)

    def _read(self, child: Child, outbox: SimpleQueue[Request | None]) -> None:
        decode = msgspec.json.Decoder(Event).decode
        for line in child.output:
            event = decode(line)
            with self._lock:
                if events := self._jobs.get(event.job):
                    events.put(event)
                elif isinstance(event, Done):
                    self._idle_jobs.discard(event.job)
                    if self._unsaved and self._unsaved.job == event.job:
                        self._unsaved = None
        reason = child.failure("model") or "the model process ended; try again"
        outbox.put(None)
        with self._lock:
            self.child = None
            self._idle_jobs.clear()
            for number, events in self._jobs.items():
                events.put(Failed(number, reason))
