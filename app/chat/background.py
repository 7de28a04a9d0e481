"""A thread that runs named tasks. Of the waiting tasks with one name, only the newest runs."""

import threading
from collections.abc import Callable
from contextlib import suppress

from ctxchat.memory.core.errors import CancelledError
from ctxchat.memory.core.progress import Progress

Task = Callable[[Progress], None]


class Background:
    def __init__(
        self,
        on_error: Callable[[str, Exception], object],
        on_progress: Callable[[str, int, int], None] | None = None,
    ) -> None:
        self._on_error = on_error
        self._on_progress = on_progress
        self._changed = threading.Condition()
        self._waiting: dict[str, Task] = {}
        self._running: tuple[str, Progress] | None = None
        self._closed = False
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    @property
    def busy(self) -> bool:
        with self._changed:
            return bool(self._waiting or self._running)

    def submit(self, name: str, task: Task) -> None:
        """Queue the task, replacing any waiting task of the same name."""
        with self._changed:
            self._waiting[name] = task
            self._changed.notify()

    def cancel(self, name: str | None = None) -> None:
        """Drop and stop the tasks of this name, or all of them."""
        with self._changed:
            if name is None:
                self._waiting.clear()
            else:
                self._waiting.pop(name, None)
            if self._running and name in (self._running[0], None):
                self._running[1].cancel()

    def close(self, *, wait: bool = True) -> None:
        with self._changed:
            self._closed = True
            self.cancel()
            self._changed.notify()
        if wait:
            self._thread.join()

    def _work(self) -> None:
        while True:
            with self._changed:
                self._running = None
                self._changed.wait_for(lambda: self._waiting or self._closed)
                if self._closed:
                    return
                name = next(iter(self._waiting))
                task, progress = self._waiting.pop(name), Progress(self._on_progress)
                self._running = (name, progress)
            try:
                with suppress(CancelledError):
                    task(progress)
            except Exception as error:  # One failed task must not end the others.
                self._on_error(name, error)
