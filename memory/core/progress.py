"""How long work reports where it is, and how it is stopped."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from ctxchat.memory.core.errors import CancelledError

Item = TypeVar("Item")

POLL_SECONDS = 0.02
"""How often a wait checks whether it was cancelled."""


class Progress:
    def __init__(self, listener: Callable[[str, int, int], None] | None = None) -> None:
        """The listener hears (what, done, total), on the thread that does the work."""
        self._listener = listener
        self._cancelled = False

    def report(self, what: str, done: int, total: int) -> None:
        self.check()
        if self._listener:
            self._listener(what, done, total)

    def each(self, what: str, items: Sequence[Item]) -> Iterator[Item]:
        """Yield the items, and report before each."""
        for done, item in enumerate(items):
            self.report(what, done, len(items))
            yield item

    def check(self) -> None:
        if self._cancelled:
            raise CancelledError

    def quiet(self) -> "Progress":
        """For a part of this work: it is cancelled with it, and its own steps are not reported."""
        return _Part(self)

    def cancel(self) -> None:
        """Make the work raise `CancelledError` at its next report. Any thread may call this."""
        self._cancelled = True


class _Part(Progress):
    def __init__(self, whole: Progress) -> None:
        super().__init__()
        self._whole = whole

    def check(self) -> None:
        self._whole.check()


class Deadline(Progress):
    """Cancels the work once this many seconds have passed."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self._end = time.monotonic() + seconds

    def check(self) -> None:
        if time.monotonic() > self._end:
            raise CancelledError
        super().check()


UNWATCHED = Progress()
