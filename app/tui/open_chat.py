"""The chat that is open on the screen, and the ways to add to it or change its branch."""

from contextlib import suppress

from ctxchat.app.chat.workspace import Workspace
from ctxchat.app.tui.workers import Turn, Workers
from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.messages import Message


class OpenChat:
    """Draws nothing. What cannot be done now raises an error whose text is for the user."""

    def __init__(self, workspace: Workspace, work: Workers, chat: str) -> None:
        self._workspace = workspace
        self._work = work
        self.id = chat

    @property
    def turn(self) -> Turn | None:
        """The turn that is under way, unless it belongs to another chat."""
        turn = self._work.turn
        return turn if turn and turn.chat == self.id else None

    def switch_to(self, chat: str | None) -> None:
        """Open this chat instead, or an empty one if it is None."""
        self._work.leave(self.id)
        self.id = chat or self._workspace.chats.blank().id
        self._workspace.chats.touch(self.id)

    def has_moved_from(self, head: int | None) -> bool:
        """Return whether the active branch now ends at a message other than `head`."""
        with suppress(CtxchatError):  # A deleted chat is reported when it is next used.
            return self._workspace.chats.get(self.id).head != head
        return False

    def send(self, text: str, instead_of: Message | None = None) -> None:
        self._require_idle()
        if not self._work.has_model:
            raise CtxchatError("no model is loaded; press Ctrl+L to choose one")
        self._work.send(self.id, text, instead_of)

    def regenerate(self, up_to: Message | None) -> None:
        """Ask for another reply to the user's last message, or their last one up to this."""
        history = self._workspace.history(self.id)
        if up_to:
            history = history[: up_to.position]
        for message in reversed(history):
            if message.role == "user":
                self.send(message.content, instead_of=message)
                return
        raise CtxchatError("there is no message to reply to yet")

    def edit(self, message: Message, text: str) -> None:
        """Put the text on a new branch. A message of the user's also gets a new reply."""
        self._require_idle()
        if not text.strip():
            raise CtxchatError("the message is empty; type something, or press Esc")
        if message.role == "user":
            self.send(text, instead_of=message)
        elif text != message.content:
            self._workspace.log.rewrite(self.id, message, text)

    def switch_version(self, message: Message, step: int) -> bool:
        """Go to the message's previous (-1) or next (1) version. Return whether there is one."""
        self._require_idle()
        versions = self._workspace.log.children(self.id, message.parent)
        index = versions.index(message.id) + step
        if not 0 <= index < len(versions):
            return False
        self._workspace.log.switch_to(self.id, versions[index])
        return True

    def activate_branch(self, chat: str, message: Message) -> bool:
        """Put a message of any chat on its active branch. Return whether the branch changed."""
        if self._workspace.log.leads_to(message, self._workspace.chats.get(chat).head):
            return False
        self._require_idle()
        self._workspace.log.switch_to(chat, message.id)
        return True

    def _require_idle(self) -> None:
        if self._work.turn:
            raise CtxchatError("a reply is being written; wait for it, or press Esc to stop it")
