"""A multi-line editor in which Enter submits."""

from dataclasses import dataclass

from textual import events
from textual.binding import Binding
from textual.message import Message
from textual.widgets import TextArea

from ctxchat.app.tui.keys import bindings_of, named
from ctxchat.memory.language.text import printable


class Editor(TextArea):
    BINDINGS = [
        Binding("enter", "submit", "Send"),
        # Shift+Enter needs the kitty keyboard protocol; Ctrl+J works in every terminal.
        Binding("ctrl+j,shift+enter", "new_line", "New line"),
    ]

    @dataclass
    class Submitted(Message):
        text: str

    class LeftUpward(Message):
        """Up was pressed at the very start of the text."""

    def __init__(self, text: str = "", placeholder: str = "", id: str | None = None) -> None:
        super().__init__(
            printable(text), placeholder=placeholder, highlight_cursor_line=False, id=id
        )
        self.cursor_blink = False

    def on_mount(self) -> None:
        self.move_cursor(self.document.end)

    def fill(self, text: str) -> None:
        self.load_text(printable(text))
        self.move_cursor(self.document.end)

    def on_key(self, event: events.Key) -> None:
        # A binding could run before the keys that were typed just before it have been inserted.
        active = None if event.is_printable else self.screen.active_bindings.get(event.key)
        actions = {"submit": self.action_submit, "new_line": self.action_new_line}
        if active and (action := actions.get(active.binding.action)):
            event.prevent_default()
            event.stop()
            action()

    def action_submit(self) -> None:
        self.post_message(self.Submitted(self.text))

    def action_new_line(self) -> None:
        self.replace("\n", *self.selection, maintain_selection_offset=False)

    def action_cursor_up(self, select: bool = False) -> None:
        if self.cursor_at_start_of_text and not select:
            self.post_message(self.LeftUpward())
        super().action_cursor_up(select)


class DraftEditor(Editor):
    """An editor whose keys `keys.toml` can change. A form's editor keeps those of its hint."""

    BINDINGS = named("draft", *bindings_of(Editor))
