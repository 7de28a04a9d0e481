"""The application: its keys, the command palette and the clipboard."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial

import pyperclip
from textual.app import SystemCommand
from textual.binding import Binding
from textual.screen import Screen
from textual.theme import Theme

from ctxchat.app.chat.assistant import chosen_model
from ctxchat.app.chat.config import save_choice
from ctxchat.app.chat.workspace import Workspace
from ctxchat.app.tui.help_screen import HelpScreen
from ctxchat.app.tui.keymap import keys_of
from ctxchat.app.tui.keys import bindings_of, named
from ctxchat.app.tui.main_screen import MainScreen
from ctxchat.app.tui.text import reported
from ctxchat.app.tui.themed_app import ThemedApp


class ChatApp(ThemedApp):
    BINDINGS = named(
        "chat",
        Binding("f1", "help", "Help", tooltip="List the keys"),
        Binding("ctrl+p", "command_palette", "Commands", priority=True),
        Binding("ctrl+q", "quit", "Quit", priority=True),
    )

    def __init__(self, workspace: Workspace, chat: str | None, model: str | None) -> None:
        super().__init__(workspace.config)
        chats = workspace.chats
        opened = (chats.latest() or chats.create()) if chat is None else chats.get(chat)
        self._workspace = workspace
        self._first_chat = opened.id
        self._first_model = chosen_model(workspace, model)
        self._saved_theme = self.theme

    def get_default_screen(self) -> MainScreen:
        self.main = MainScreen(self._workspace, self._first_chat, self._first_model)
        return self.main

    def on_mount(self) -> None:
        self.theme_changed_signal.subscribe(self, self._remember_theme)

    def _remember_theme(self, theme: Theme) -> None:
        if theme.name != self._saved_theme:
            self._saved_theme = theme.name
            with reported(self):
                save_choice("theme", theme.name)

    def get_system_commands(self, screen: Screen[object]) -> Iterable[SystemCommand]:
        if screen is self.main:
            for binding in bindings_of(MainScreen):
                key = keys_of(binding, self.keymap)[0]
                about = f"{binding.tooltip or binding.description} ({key})"
                run = partial(self.run_action, binding.action, self.main)
                yield SystemCommand(binding.description, about, run)
            pins = self.main.panes.pins
            yield SystemCommand("Add a pin", "Set a constraint by hand", pins.action_add)
            yield SystemCommand("Edit all pins", "As one file, in $EDITOR", pins.action_edit_all)
            yield SystemCommand("Copy pins", "To another chat", pins.action_copy)
        for name in self.available_themes:
            choose = partial(setattr, self, "theme", name)
            yield SystemCommand(f"Theme: {name}", "Change the colours", choose)
        yield SystemCommand("Help", "List the keys (f1)", self.action_help)
        yield SystemCommand("Quit", "The draft is kept (ctrl+q)", self.action_quit)

    def action_help(self) -> None:
        if not isinstance(self.screen, HelpScreen):
            self.push_screen(HelpScreen(self.keymap))

    def copy_to_clipboard(self, text: str) -> None:
        """Copy natively too, since not every terminal has the OSC 52 that Textual uses."""
        super().copy_to_clipboard(text)
        self.run_worker(partial(_copy_natively, text), thread=True, exit_on_error=False)


def _copy_natively(text: str) -> None:
    with suppress(pyperclip.PyperclipException):
        pyperclip.copy(text)
