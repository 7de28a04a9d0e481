"""The line of keys along the bottom."""

from textual.app import ComposeResult
from textual.widgets import Footer
from textual.widgets._footer import FooterKey


class KeyLine(Footer):
    """Shows as many whole keys as fit, and always the key of the help, which lists all."""

    def __init__(self) -> None:
        super().__init__(compact=True, show_command_palette=False)

    def compose(self) -> ComposeResult:
        keys = [key for key in super().compose() if isinstance(key, FooterKey)]
        help_keys = [key for key in keys if key.action == "help"]
        room = self.app.size.width - sum(map(_width, help_keys)) - 1
        for key in keys:
            if key not in help_keys:
                room -= _width(key)
                if room >= 0:
                    yield key
        yield from help_keys

    def on_resize(self) -> None:
        self.refresh(recompose=True)


def _width(key: FooterKey) -> int:
    return len(f"{key.key_display} {key.description} ")
