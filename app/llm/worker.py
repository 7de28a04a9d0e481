"""The model process: one queue, in which a reply goes ahead of all background work."""

import os
import threading
from functools import partial
from pathlib import Path
from typing import IO

import msgspec

from ctxchat.app.llm.child import serve
from ctxchat.app.llm.runner import Runner
from ctxchat.app.llm.wire import Cancel, Done, Generate, Request, Runtime, send


class Queue:
    """Jobs stay here until they finish, so one that is interrupted simply runs again."""

    def __init__(self) -> None:
        self._jobs: list[Generate] = []
        self._changed = threading.Condition()
        self._first: Generate | None = None

    def add(self, job: Generate) -> None:
        with self._changed:
            self._set([*self._jobs, job])

    def remove(self, number: int) -> None:
        with self._changed:
            self._set([job for job in self._jobs if job.job != number])

    def wait(self) -> Generate:
        with self._changed:
            while not self._first:
                self._changed.wait()
            return self._first

    def displaced(self, job: Generate) -> bool:
        """Whether the job was cancelled, or must give way to a reply."""
        return self._first is not job

    def _set(self, jobs: list[Generate]) -> None:
        self._jobs = sorted(jobs, key=lambda job: job.background)
        self._first = next(iter(self._jobs), None)
        self._changed.notify()


def _listen(queue: Queue) -> None:
    decode = msgspec.json.Decoder(Request).decode
    try:
        # Not `sys.stdin`: a thread that holds its lock would abort the interpreter's exit.
        for line in os.fdopen(os.dup(0), "rb"):
            request = decode(line)
            if isinstance(request, Cancel):
                queue.remove(request.job)
            else:
                queue.add(request)
    finally:
        os._exit(0)  # The app has gone, however it went.


def main(events: IO[bytes], path: str, runtime: str) -> None:
    queue = Queue()
    threading.Thread(target=_listen, args=(queue,), daemon=True).start()
    runner = Runner(Path(path), msgspec.json.decode(runtime, type=Runtime))
    while True:
        job = queue.wait()
        for event in runner.run(job, partial(queue.displaced, job)):
            if isinstance(event, Done):
                queue.remove(job.job)
            send(events, event)


if __name__ == "__main__":
    serve(main)
