"""Decides when a draft is worth reading ahead for."""

import time
from collections.abc import Callable

from textual.message_pump import MessagePump
from textual.timer import Timer

PAUSE_SECONDS = 0.6
STEADY_SECONDS = 2.5
"""Someone who types without a pause still gets a reading this often, at the end of a word."""


class TypingPace:
    """Only a key press sets it off, and only once, so a draft that is left alone costs nothing."""

    def __init__(self, owner: MessagePump, settled: Callable[[], None]) -> None:
        self._owner = owner
        self._settled = settled
        self._pause: Timer | None = None
        self._since: float | None = None

    def typed(self, draft: str) -> None:
        if self._pause:
            self._pause.stop()
        self._since = self._since or time.monotonic()
        ends_word = not (draft[-1:].isascii() and draft[-1:].isalnum())
        if ends_word and time.monotonic() - self._since > STEADY_SECONDS:
            self._settle()
        else:
            self._pause = self._owner.set_timer(PAUSE_SECONDS, self._settle)

    def _settle(self) -> None:
        self._since = None
        self._settled()
