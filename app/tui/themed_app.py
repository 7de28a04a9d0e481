"""What the chat and the demo share: the style sheet, the themes and notices."""

import time
from pathlib import Path
from typing import Any

from textual.app import App

from ctxchat.app.chat.config import Config, config_path
from ctxchat.app.tui import paste
from ctxchat.app.tui.themes import load_themes
from ctxchat.memory.errors import SettingsError


class ThemedApp(App[None]):
    TITLE = "ctxchat"
    CSS_PATH = Path(__file__).with_name("app.tcss")

    def __init__(self, config: Config) -> None:
        super().__init__()
        paste.install()
        self._notice = ("", 0.0)
        for name in self.available_themes:
            self.unregister_theme(name)
        for theme in load_themes():
            self.register_theme(theme)
        if config.theme not in self.available_themes:
            names = ", ".join(self.available_themes)
            raise SettingsError(f"fix {config_path()}: theme must be one of {names}")
        self.theme = config.theme

    def notify(self, message: str, **options: Any) -> None:
        """The same notice is not stacked on itself."""
        last, shown_until = self._notice
        if message != last or time.monotonic() > shown_until:
            self._notice = (message, time.monotonic() + (options.get("timeout") or 0))
            super().notify(message, **options)
