"""What the chat and the demo share: the style sheet, themes, keys and notices."""

import time
from pathlib import Path
from typing import Any

from textual.app import App

from ctxchat.app.chat.config import Config, config_path
from ctxchat.app.tui import paste
from ctxchat.app.tui.keymap import load_keymap
from ctxchat.app.tui.text import notify
from ctxchat.app.tui.themes import load_themes
from ctxchat.memory.core.errors import SettingsError


class ThemedApp(App[None]):
    TITLE = "ctxchat"
    CSS_PATH = Path(__file__).with_name("app.tcss")

    def __init__(self, config: Config) -> None:
        super().__init__()
        paste.install()
        self._last_notice = ("", 0.0)
        for name in self.available_themes:
            self.unregister_theme(name)
        themes, self._problems = load_themes()
        for theme in themes:
            self.register_theme(theme)
        if config.theme not in self.available_themes and not self._problems:
            names = ", ".join(self.available_themes)
            self._problems.append(f"fix {config_path()}: theme must be one of {names}")
        self.theme = config.theme if config.theme in self.available_themes else Config.theme
        self.keymap: dict[str, str] = {}
        try:
            self.keymap = load_keymap()
        except SettingsError as error:
            self._problems.append(str(error))

    def on_mount(self) -> None:
        if self.keymap:
            self.set_keymap(self.keymap)
        for problem in self._problems:  # A broken theme or key file must not stop the app.
            notify(self, problem, "warning")

    def notify(self, message: str, **options: Any) -> None:
        """Show a notice, unless the same one is still on the screen."""
        last, shown_until = self._last_notice
        if message != last or time.monotonic() > shown_until:
            self._last_notice = (message, time.monotonic() + (options.get("timeout") or 0))
            super().notify(message, **options)
