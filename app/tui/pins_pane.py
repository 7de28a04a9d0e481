"""The pinned dictionary, with the keys that correct it."""

from collections.abc import Collection, Sequence

from rich.cells import cell_len, set_cell_size
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import OptionList, Static

from ctxchat.app.tui.dialogs import Form
from ctxchat.app.tui.pane import MemoryPane
from ctxchat.app.tui.text import MUTED, one_line, plain, reported, tell
from ctxchat.memory.errors import CtxchatError
from ctxchat.memory.pins.edits import PinEdits
from ctxchat.memory.pins.pin import Pin, find
from ctxchat.memory.text import shorten

KEY_WIDTH = 20


class PinsPane(MemoryPane):
    BINDINGS = [
        Binding("a", "add", "Add"),
        Binding("e", "edit", "Edit", tooltip="Edit the pin, which also locks it"),
        Binding("d,delete", "delete", "Delete"),
        Binding("l", "lock", "Lock", tooltip="Lock or unlock; a locked pin is in every prompt"),
        Binding("u", "undo", "Undo", tooltip="Take back your latest change"),
        Binding("g", "source", "Source", tooltip="Go to the message that it came from"),
    ]

    def __init__(self, edits: PinEdits) -> None:
        super().__init__(id="pins")
        self._edits = edits
        self._chat = ""
        self._pins: Sequence[Pin] = ()
        self._waiting: Collection[str] = ()

    def compose(self) -> ComposeResult:
        yield OptionList(compact=True)
        yield Static(classes="detail")

    def on_mount(self) -> None:
        self.show("", [], None)

    def show(self, chat: str, pins: Sequence[Pin], in_prompt: Collection[str] | None) -> None:
        """`in_prompt` has the keys that the next prompt holds, or is None if that is unknown."""
        waiting = {p.key for p in pins if in_prompt is not None and p.key not in in_prompt}
        outside = f", {len(waiting)} outside the prompt" if waiting else ""
        self.border_title = f"Pins  {len(pins)}{outside}" if pins else "Pins"
        if pins and (chat, pins, waiting) == (self._chat, self._pins, self._waiting):
            return
        options, before = self.query_one(OptionList), self._highlighted
        index = options.highlighted or 0
        self._chat, self._pins, self._waiting = chat, pins, waiting
        width = min(max((cell_len(pin.key) for pin in pins), default=0), KEY_WIDTH)
        empty = plain("Constraints that you state appear here.", MUTED)
        options.set_options([self._row(pin, width) for pin in pins] or [empty])
        if pins:
            same = before and find(pins, before.key)
            options.highlighted = pins.index(same) if same else min(index, len(pins) - 1)
        self._show_detail()

    def _row(self, pin: Pin, width: int) -> Content:
        waiting = pin.key in self._waiting
        key = one_line(pin.key).truncate(width, ellipsis=True, pad=True)
        return Content.assemble(
            ("○ " if waiting else "■ " if pin.locked else "● ", MUTED if waiting else "$warning"),
            (set_cell_size(f"#{pin.message}" if pin.message else "you", 5), MUTED),
            key.stylize(MUTED if waiting else "bold $text-warning"),
            "  ",
            one_line(shorten(pin.value, 200), MUTED if waiting else ""),
        )

    @property
    def _highlighted(self) -> Pin | None:
        index = self.query_one(OptionList).highlighted
        return self._pins[index] if index is not None and index < len(self._pins) else None

    @on(OptionList.OptionHighlighted)
    def _show_detail(self) -> None:
        lines = []
        if pin := self._highlighted:
            waiting = ", outside the prompt" if pin.key in self._waiting else ""
            lines = [
                f"{pin.kind}, {pin.source}{waiting}",
                f"“{pin.quote}”" if pin.quote else pin.value,
            ]
        self.query_one(".detail", Static).update(plain("\n".join(lines)[:600]))

    def action_add(self) -> None:
        self._open(None)

    @on(OptionList.OptionSelected)
    def action_edit(self) -> None:
        self._open(self._highlighted)

    def action_delete(self) -> None:
        if pin := self._highlighted:
            with reported(self):
                self._edits.remove(self._chat, pin)
                tell(self, f"Deleted {pin.key}. Press u to undo.")
            self.edited()

    def action_lock(self) -> None:
        if pin := self._highlighted:
            with reported(self):
                self._edits.lock(self._chat, pin, not pin.locked)
            self.edited()

    def action_undo(self) -> None:
        with reported(self):
            tell(self, f"Undid the change to {', '.join(self._edits.undo(self._chat))}.")
        self.edited()

    def action_source(self) -> None:
        if (pin := self._highlighted) and pin.message:
            self.post_message(self.SourceWanted(pin.message))

    def _open(self, pin: Pin | None) -> None:
        def save(key: str, value: str) -> None:
            if (other := find(self._pins, key)) and other != pin:
                raise CtxchatError(
                    f"there is a pin {other.key!r} already; edit it, or use another key"
                )
            self._edits.set(self._chat, key, value, replacing=pin)

        fields = {"Key": pin.key if pin else "", "Value": pin.value if pin else ""}
        self.app.push_screen(Form("Edit pin" if pin else "New pin", fields, save), self.edited)
