"""Keeps the editor's text on disk. Until a message is in the log, it is part of the draft."""

from ctxchat.app.tui.editor import Editor
from ctxchat.app.tui.open_chat import OpenChat
from ctxchat.app.tui.workers import Turn
from ctxchat.memory.store.chats import Chats


class Draft:
    def __init__(self, chat: OpenChat, editor: Editor, chats: Chats) -> None:
        self._chat = chat
        self._editor = editor
        self._chats = chats

    def save(self) -> None:
        self._chats.save_draft(self._chat.id, _prepend(self._unlogged(), self._editor.text))

    def restore(self) -> None:
        self._editor.fill(_strip(self._unlogged(), self._chats.draft(self._chat.id)))

    def forget(self, turn: Turn) -> None:
        """Take a message out of the saved draft of a chat that was left before it was logged."""
        if not turn.is_retry:
            self._chats.save_draft(turn.chat, _strip(turn.text, self._chats.draft(turn.chat)))

    def give_back(self, turn: Turn) -> None:
        """Return the message to the editor if the turn ended before it was logged."""
        if not turn.is_logged:
            self._editor.fill(_prepend(turn.text, self._editor.text))

    def _unlogged(self) -> str:
        """Return the message that has left the editor but is not in the log yet, if any."""
        turn = self._chat.turn
        return turn.text if turn and not turn.is_logged else ""


def _prepend(message: str, draft: str) -> str:
    return "\n".join(filter(None, (message, draft)))


def _strip(message: str, draft: str) -> str:
    """Undo `_prepend`."""
    return draft.removeprefix(message).removeprefix("\n") if message else draft
