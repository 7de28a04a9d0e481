"""The model process: one queue, in which a reply goes ahead of all background work."""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

import msgspec

from ctxchat.app.llm.child import serve
from ctxchat.app.llm.runner import Runner
from ctxchat.app.llm.wire import Cancel, Done, Job, Request, Runtime, SaveLines, send

SAVE_SECONDS = 5
"""How long the process outlives the app, at most, to save its cache."""


class Queue:
    """Jobs stay here until they finish, so one that is interrupted simply runs again."""

    def __init__(self) -> None:
        self._jobs: list[Job] = []
        self._changed = threading.Condition()
        self._first: Job | None = None
        self._closed = self._was_displaced = False

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._set([])

    def add(self, job: Job) -> None:
        with self._changed:
            self._set([*self._jobs, job])

    def remove(self, number: int) -> None:
        with self._changed:
            self._set([job for job in self._jobs if job.job != number])

    def wait(self) -> Job | None:
        """Wait for the next job and return it, or return None once the queue is closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._first or self._closed)
            self._was_displaced = False
            return self._first

    def displaced(self) -> bool:
        """Return whether the job that `wait` gave was cancelled, or had to give way since then."""
        return self._was_displaced

    def _set(self, jobs: list[Job]) -> None:
        self._jobs = sorted(jobs, key=_urgency)
        first = next(iter(self._jobs), None)
        self._was_displaced = self._was_displaced or first is not self._first
        self._first = first
        self._changed.notify()


def _urgency(job: Job) -> int:
    """Replies go first, then reading ahead, then background jobs, and saving lines last."""
    if isinstance(job, SaveLines):
        return 3
    if job.background:
        return 2
    return 0 if job.sampling else 1


def _listen(queue: Queue, loaded: threading.Event) -> None:
    decode = msgspec.json.Decoder(Request).decode
    try:
        # `sys.stdin` is avoided, since a thread that holds its lock aborts the interpreter's exit.
        for line in os.fdopen(os.dup(0), "rb"):
            request = decode(line)
            if isinstance(request, Cancel):
                queue.remove(request.job)
            else:
                queue.add(request)
    finally:  # The app has closed the pipe, or has died.
        queue.close()
        if loaded.is_set():
            time.sleep(SAVE_SECONDS)
        os._exit(0)


def main(events: IO[bytes], path: str, runtime: str) -> None:
    queue, loaded = Queue(), threading.Event()
    threading.Thread(target=_listen, args=(queue, loaded), daemon=True).start()
    runner = Runner(Path(path), msgspec.json.decode(runtime, type=Runtime))
    loaded.set()
    with suppress(BrokenPipeError):
        while job := queue.wait():
            for event in runner.run(job, queue.displaced):
                if isinstance(event, Done):
                    queue.remove(job.job)
                send(events, event)
    runner.close()
    os._exit(0)  # Freeing the weights would only keep the user waiting.


if __name__ == "__main__":
    serve(main)
