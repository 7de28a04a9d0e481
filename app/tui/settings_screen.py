"""One chat's settings, checked as they are typed."""

from functools import partial

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import HorizontalGroup, VerticalScroll
from textual.widgets import Input, Label, Select, Static

from ctxchat.app.chat.assistant import Assistant
from ctxchat.app.chat.workspace import Workspace
from ctxchat.app.tui.dialogs import Action
from ctxchat.app.tui.editor import Editor
from ctxchat.memory.core import settings
from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.strategies import STRATEGIES

CHOICES = {"strategy": list(STRATEGIES), "summaries": ["extractive", "model"]}

Field = Select[str] | Input | Editor


class SettingsScreen(Action):
    AUTO_FOCUS = "Select"
    BINDINGS = [Binding("ctrl+s", "save", "Save")]

    def __init__(self, workspace: Workspace, chat: str, assistant: Assistant | None) -> None:
        super().__init__("Settings of this chat", "tab next · ctrl+s save · esc cancel")
        self._workspace = workspace
        self._change = partial(
            workspace.change_settings, chat, check=assistant.check if assistant else None
        )
        current = workspace.settings(chat)
        self._fields = {name: _field(name, getattr(current, name)) for name in settings.NAMES}
        self._before: dict[str, str] = {}

    def body(self) -> ComposeResult:
        with VerticalScroll(can_focus=False):
            for name, field in self._fields.items():
                with HorizontalGroup(classes="setting"):
                    yield Label(name)
                    yield field
                    if not isinstance(field, Editor):
                        yield Static(settings.describe(name), id=f"about-{name}", classes="about")

    def on_mount(self) -> None:
        self._before = {name: _text(field) for name, field in self._fields.items()}

    def _changes(self) -> dict[str, str]:
        texts = {name: _text(field) for name, field in self._fields.items()}
        return {name: text for name, text in texts.items() if text != self._before.get(name, text)}

    @on(Input.Changed)
    @on(Select.Changed)
    def _check(self) -> None:
        about = STRATEGIES[_text(self._fields["strategy"])].__doc__
        self.query_one("#about-strategy", Static).update(str(about))
        try:
            self._change(self._changes(), save=False)
        except CtxchatError as error:
            self.show_problem(str(error))
        else:
            self.show_problem("")

    @on(Input.Submitted)
    @on(Editor.Submitted)
    def action_save(self) -> None:
        def save() -> None:
            changes = self._changes()
            self._change(changes)
            for name in changes:  # A `--set` from the command line would hide the change.
                self._workspace.overrides.pop(name, None)

        self.finish(save)


def _field(name: str, value: object) -> Field:
    text = "" if value is None else str(value)
    if name in CHOICES:
        return Select.from_values(CHOICES[name], value=text, allow_blank=False, compact=True)
    if name == "system":
        return Editor(text)
    return Input(text, placeholder="unset", compact=True)


def _text(field: Field) -> str:
    return field.text if isinstance(field, Editor) else str(field.value)
