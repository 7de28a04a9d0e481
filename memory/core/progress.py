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
        """`listener` is called with (what, done, total), on the thread that does the work."""
        self._listener = listener
        self._cancelled = False

    def report(self, what: str, done: int, total: int) -> None:
        self.check()
        if self._listener:
            self._listener(what, done, total)

    def each(self, what: str, items: Sequence[Item]) -> Iterator[Item]:
        """Yield the items, and report progress before each one."""
        for done, item in enumerate(items):
            self.report(what, done, len(items))
            yield item

    def check(self) -> None:
        """Raise `CancelledError` if the work has been cancelled."""
        if self._cancelled:
            raise CancelledError

    def quiet(self) -> "Progress":
        """Return a `Progress` for a subtask, which reports nothing but is cancelled with this."""
        return _Subtask(self)

    def cancel(self) -> None:
        """Make the work raise `CancelledError` at its next report. Any thread may call this."""
        self._cancelled = True


class _Subtask(Progress):
    def __init__(self, parent: Progress) -> None:
        super().__init__()
        self._parent = parent

    def check(self) -> None:
        self._parent.check()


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
"""The `Progress` for work that nobody watches or cancels."""
