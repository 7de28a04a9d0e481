"""Switch, rename and delete chats."""

from collections.abc import Callable
from functools import partial

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import OptionList

from ctxchat.app.chat.workspace import Workspace
from ctxchat.app.tui.dialogs import Confirm, Dialog, Form
from ctxchat.app.tui.text import MUTED, one_line, plain, reported
from ctxchat.app.tui.work_forms import project_form
from ctxchat.memory.store.chats import Chat


class ChatsScreen(Dialog[str]):
    """Closes with the id of the chat to open."""

    BINDINGS = [
        Binding("n", "new", "New"),
        Binding("r", "rename", "Rename"),
        Binding("p", "project", "Project"),
        Binding("d,delete", "delete", "Delete"),
    ]

    def __init__(self, workspace: Workspace, current: str, delete: Callable[[str], None]) -> None:
        super().__init__(
            "Chats", "enter open · n new · r rename · p project · d delete · esc close"
        )
        self._workspace, self._chats = workspace, workspace.chats
        self._current = current
        self._delete = delete
        self._listed: list[Chat] = []

    def body(self) -> ComposeResult:
        yield OptionList(compact=True)

    def on_mount(self) -> None:
        self._fill()

    def _fill(self, _: object = None) -> None:
        options = self.query_one(OptionList)
        index = options.highlighted or 0
        self._listed = self._chats.all()
        options.set_options(
            Content.assemble(
                ("● " if chat.id == self._current else "  ", "$primary"),
                (f"{chat.last_used} {chat.length:>6,} messages  ", MUTED),
                one_line(chat.name),
                plain(f"  ▸ {chat.project}" if chat.project else "", "$text-accent"),
            )
            for chat in self._listed
        )
        options.highlighted = min(index, len(self._listed) - 1) if self._listed else None

    @property
    def _highlighted(self) -> Chat | None:
        index = self.query_one(OptionList).highlighted
        return None if index is None else self._listed[index]

    @on(OptionList.OptionSelected)
    def _open(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(self._listed[event.option_index].id)

    def action_new(self) -> None:
        with reported(self):
            self.dismiss(self._chats.blank().id)

    def action_rename(self) -> None:
        if chat := self._highlighted:
            save = partial(self._chats.rename, chat.id)
            self.app.push_screen(Form("Rename chat", {"Title": chat.title}, save), self._fill)

    def action_project(self) -> None:
        if chat := self._highlighted:
            self.app.push_screen(project_form(self._workspace, chat.id), self._fill)

    def action_delete(self) -> None:
        if not (chat := self._highlighted):
            return

        def delete(agreed: bool | None) -> None:
            if agreed:
                with reported(self):
                    self._delete(chat.id)
                self._fill()

        question = f"Delete “{chat.name}” for good, with its messages, pins and summaries?"
        self.app.push_screen(Confirm("Delete chat", question), delete)
