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
    Cancel,
    Done,
    Event,
    Failed,
    Generate,
    Request,
    Runtime,
    Sampling,
    Started,
    Text,
    send,
)
from ctxchat.memory.errors import CancelledError

POLL_SECONDS = 0.02


class Engine:
    def __init__(self, path: Path, runtime: Runtime) -> None:
        self._arguments = (str(path), msgspec.json.encode(runtime).decode())
        self._lock = threading.RLock()
        self._numbers = itertools.count()
        self._jobs: dict[int, SimpleQueue[Event]] = {}
        self._outbox: SimpleQueue[Request | None] = SimpleQueue()
        self._closed = False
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
    ) -> Generator[Started | Text | Done, None, None]:
        """Queue a job and yield its events, of which `Done` is the last.

        `check` is called all the while. To cancel the job, raise from it or close the iterator.
        """
        events: SimpleQueue[Event] = SimpleQueue()
        with self._lock:
            self.start()
            number, outbox = next(self._numbers), self._outbox
            self._jobs[number] = events
            outbox.put(Generate(number, list(ids), sampling, background))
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

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self.child:
                self.child.kill()

    def _write(self, child: Child, outbox: SimpleQueue[Request | None]) -> None:
        # On its own thread, since a long prompt fills the pipe while the child is starting.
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
        reason = child.failure("model") or "the model process ended; try again"
        outbox.put(None)
        with self._lock:
            self.child = None
            for number, events in self._jobs.items():
                events.put(Failed(number, reason))
