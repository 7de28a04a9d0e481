"""The app's end of the model process. Any thread may use it."""

import itertools
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue

import msgspec

from ctxchat.app.llm.child import Child
from ctxchat.app.llm.errors import ModelError
from ctxchat.app.llm.wire import (
    CacheLane,
    Cancel,
    Done,
    Event,
    Failed,
    Generate,
    Read,
    Request,
    Runtime,
    Sampling,
    Started,
    Text,
    send,
)
from ctxchat.memory.core.errors import CancelledError
from ctxchat.memory.core.progress import POLL_SECONDS
from ctxchat.memory.core.prompt import shared_length

CLOSE_SECONDS = 3


class Engine:
    def __init__(self, path: Path, runtime: Runtime) -> None:
        self._arguments = (str(path), msgspec.json.encode(runtime).decode())
        self._lock = threading.RLock()
        self._job_numbers = itertools.count()
        self._jobs: dict[int, SimpleQueue[Started | Text | Done | Failed]] = {}
        self._outbox: SimpleQueue[Request | None] = SimpleQueue()
        self._closed = False
        self._reads_ahead = runtime.read_ahead
        self._read_ahead_job: Generate | None = None
        self.tokens_read = 0
        """How many tokens the model has read of the prompt last given to `read_ahead`."""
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
        lane: CacheLane | None = None,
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
            outbox.put(Generate(number, list(ids), sampling, background, lane))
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

    def read_ahead(self, ids: Sequence[int], lane: CacheLane) -> None:
        """Have the model prefill these tokens while it is idle, in place of any given before."""
        with self._lock:
            # A model that died is started again by a turn, which can report why.
            if self._reads_ahead and self.child and not self._closed:
                self.stop_reading()
                shared = shared_length(self._read_ahead_job.ids, ids) if self._read_ahead_job else 0
                self.tokens_read = min(self.tokens_read, shared)
                self._read_ahead_job = Generate(next(self._job_numbers), list(ids), None, lane=lane)
                self._outbox.put(self._read_ahead_job)

    def stop_reading(self) -> None:
        with self._lock:
            if self._read_ahead_job:
                self._outbox.put(Cancel(self._read_ahead_job.job))

    def close(self) -> None:
        with self._lock:
            self._closed, child = True, self.child
            self._outbox.put(None)  # The child saves its cache when its input closes.
        if child:
            child.end_within(CLOSE_SECONDS)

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
                if isinstance(event, Read):
                    if self._read_ahead_job and self._read_ahead_job.job == event.job:
                        self.tokens_read = event.tokens
                elif events := self._jobs.get(event.job):
                    events.put(event)
        reason = child.failure("model") or "the model process ended; try again"
        outbox.put(None)
        with self._lock:
            self.child = None
            for number, events in self._jobs.items():
                events.put(Failed(number, reason))
