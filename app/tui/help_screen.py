"""The keys, read from the bindings themselves so that the list cannot go stale."""

from collections.abc import Mapping

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from ctxchat.app.tui.dialogs import Dialog
from ctxchat.app.tui.keymap import groups, keys_of
from ctxchat.app.tui.text import MUTED, plain


class HelpScreen(Dialog[None]):
    def __init__(self, keymap: Mapping[str, str]) -> None:
        super().__init__("Keys", "↑↓ scroll · esc close")
        self._keymap = keymap

    def body(self) -> ComposeResult:
        lines = []
        for title, hint, bindings in groups():
            lines.append(Content.assemble((title, "bold"), "  ", (hint, MUTED)))
            for binding in bindings:
                key = plain(f"  {keys_of(binding, self._keymap)[0]:<8} ", "$text-primary")
                lines.append(key + (binding.tooltip or binding.description))
            lines.append(Content())
        with VerticalScroll():
            yield Static(Content("\n").join(lines[:-1]))
