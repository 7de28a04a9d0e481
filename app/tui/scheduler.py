"""Decides when the workers preview, digest, prefill and consolidate the open chat."""

from ctxchat.app.tui.editor import Editor
from ctxchat.app.tui.open_chat import OpenChat
from ctxchat.app.tui.workers import Workers

IDLE_SECONDS = 20


class Scheduler:
    def __init__(self, chat: OpenChat, editor: Editor, work: Workers) -> None:
        self._chat = chat
        self._editor = editor
        self._work = work
        self.consolidates = False
        """Whether the chat's strategy has any use for consolidation."""

    def start(self) -> None:
        self._idle_timer = self._editor.set_interval(IDLE_SECONDS, self._consolidate)

    def update_memory(self) -> None:
        """Preview the chat after a change, and digest it unless a reply needs the model."""
        self.preview()
        if not self._work.turn:
            self._work.digest(self._chat.id)

    def preview(self) -> None:
        self._work.preview(self._chat.id, self._editor.text)

    def prefill(self) -> None:
        draft = self._editor.text
        self._work.prefill(self._chat.id, draft if draft.strip() else "")

    def after_digest(self) -> None:
        self.prefill()
        self._idle_timer.reset()

    def postpone_consolidation(self) -> None:
        self._idle_timer.reset()
        self._work.stop_consolidating()

    def _consolidate(self) -> None:
        if self.consolidates and not self._work.busy:
            self._work.consolidate(self._chat.id)
