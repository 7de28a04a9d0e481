"""Turns a stream of key presses into occasional calls, for work that is too slow for each."""

import time
from collections.abc import Callable

from textual.timer import Timer

from ctxchat.app.tui.editor import Editor

THROTTLE_SECONDS = 0.15
PAUSE_SECONDS = 0.6
STEADY_SECONDS = 2.5
"""After this much typing without a pause, the end of a word counts as one."""


class TypingPace:
    """Calls `while_typing` at short intervals while the text changes, and `at_pause` afterwards.

    Only a change starts a timer, so a draft that is left alone costs nothing.
    """

    def __init__(
        self, editor: Editor, while_typing: Callable[[], None], at_pause: Callable[[], None]
    ) -> None:
        self._editor = editor
        self._while_typing = while_typing
        self._at_pause = at_pause
        self._throttle_timer: Timer | None = None
        self._pause_timer: Timer | None = None
        self._typing_since: float | None = None

    def text_changed(self) -> None:
        if self._pause_timer:
            self._pause_timer.stop()
        self._typing_since = self._typing_since or time.monotonic()
        last_character = self._editor.text[-1:]
        is_inside_word = last_character.isascii() and last_character.isalnum()
        if not is_inside_word and time.monotonic() - self._typing_since > STEADY_SECONDS:
            self._pause()
        else:
            self._pause_timer = self._editor.set_timer(PAUSE_SECONDS, self._pause)
        if not self._throttle_timer:
            self._throttle_timer = self._editor.set_timer(THROTTLE_SECONDS, self._tick)

    def _tick(self) -> None:
        self._throttle_timer = None
        self._while_typing()

    def _pause(self) -> None:
        self._typing_since = None
        self._at_pause()
