"""Keeps the editor's text on disk. Until a message is in the log, it is part of the draft."""

from ctxchat.app.tui.editor import Editor
from ctxchat.app.tui.workers import Turn, Workers
from ctxchat.memory.store.chats import Chats


class Draft:
    def __init__(self, editor: Editor, chats: Chats, work: Workers) -> None:
        self._editor = editor
        self._chats = chats
        self._work = work

    def save(self, chat: str) -> None:
        self._chats.save_draft(chat, _joined(self._unsent(chat), self._editor.text))

    def restore(self, chat: str) -> None:
        self._editor.fill(_without(self._unsent(chat), self._chats.draft(chat)))

    def sent_elsewhere(self, turn: Turn) -> None:
        """The message reached the log after the user had left its chat."""
        if not turn.is_retry:
            self._chats.save_draft(turn.chat, _without(turn.text, self._chats.draft(turn.chat)))

    def give_back(self, turn: Turn) -> None:
        """A message that never reached the log returns to the editor."""
        if not turn.sent and not turn.is_retry:
            self._editor.fill(_joined(turn.text, self._editor.text))

    def _unsent(self, chat: str) -> str:
        turn = self._work.turn
        return turn.text if turn and turn.chat == chat and not (turn.sent or turn.is_retry) else ""


def _joined(message: str, draft: str) -> str:
    return "\n".join(filter(None, (message, draft)))


def _without(message: str, draft: str) -> str:
    return draft.removeprefix(message).removeprefix("\n") if message else draft
