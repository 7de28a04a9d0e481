"""A dialog that opens at once, and is filled in from a thread. Closing it cancels the work."""

from dataclasses import dataclass
from typing import Any

from textual import on
from textual.message import Message
from textual.widgets import Label

from ctxchat.app.chat.background import Background
from ctxchat.app.tui.dialogs import Action
from ctxchat.app.tui.text import error_text, progress_text
from ctxchat.memory.core.progress import Progress

FRAME_SECONDS = 0.2


class Waiting(Action):
    """Runs `work` on a thread and passes its result to `show`.

    A subclass's body must have a label of the class `waiting`, which shows the progress.
    """

    @dataclass
    class Finished(Message):
        outcome: Any

    def work(self, progress: Progress) -> object:
        raise NotImplementedError

    async def show(self, outcome: Any) -> None:
        raise NotImplementedError

    def on_mount(self) -> None:
        self._progress = ""
        self._thread = Background(
            lambda _, error: self.post_message(self.Finished(error)), self._report
        )
        self.set_interval(FRAME_SECONDS, self._draw)
        self.start()

    def on_unmount(self) -> None:
        self._thread.close(wait=False)

    def start(self) -> None:
        def work(progress: Progress) -> None:
            self.post_message(self.Finished(self.work(progress)))

        self.query_one(".waiting").display = True
        self._thread.submit("", work)

    def _report(self, what: str, done: int, total: int) -> None:
        self._progress = progress_text(what, done, total)

    def _draw(self) -> None:
        if self._thread.busy:
            self.query_one(".waiting", Label).update(f"{self._progress or 'Working'}…")

    @on(Finished)
    async def _finished(self, event: Finished) -> None:
        self.query_one(".waiting").display = False
        if isinstance(event.outcome, Exception):
            self.show_problem(error_text(event.outcome))
        else:
            await self.show(event.outcome)
