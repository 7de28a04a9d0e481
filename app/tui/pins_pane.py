"""The pinned dictionary in order of priority, with the keys that correct it."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import suppress

from rich.cells import cell_len
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import OptionList, Static

from ctxchat.app.chat.external_editor import edit_pins
from ctxchat.app.chat.workspace import Workspace
from ctxchat.app.tui.dialogs import Form, Picker
from ctxchat.app.tui.keys import named
from ctxchat.app.tui.pane import MemoryPane
from ctxchat.app.tui.pin_text import detail, row, version
from ctxchat.app.tui.text import MUTED, in_the_terminal, notify, one_line, plain, reported
from ctxchat.memory.core.errors import CancelledError, CtxchatError
from ctxchat.memory.core.messages import Message
from ctxchat.memory.core.pin import Pin, find_pin
from ctxchat.memory.core.progress import Deadline
from ctxchat.memory.facts.pins.dictionary import Dictionary
from ctxchat.memory.facts.pins.settling import settle
from ctxchat.memory.store.chats import Chat

KEY_WIDTH = 18
WAIT_SECONDS = 0.2
"""How long the screen may wait for the result of an edit before a worker takes over."""
NO_READER = "Automatic pins need the embedder. Choose this line to download it."


class PinsPane(MemoryPane):
    BINDINGS = named(
        "pins",
        Binding(
            "y",
            "settle(True)",
            "Yes",
            id="take_new",
            tooltip="Take the later value, or pin a near miss",
        ),
        Binding(
            "n",
            "settle(False)",
            "No",
            id="keep_mine",
            tooltip="Keep this value, or dismiss a near miss",
        ),
        Binding("a", "add", "Add"),
        Binding("e", "edit", "Edit", tooltip="Edit the pin, which also locks it"),
        Binding("d,delete", "delete", "Delete"),
        Binding("l", "lock", "Lock", tooltip="Lock or unlock; a locked pin is in every prompt"),
        Binding("u", "undo", "Undo", tooltip="Take back your latest change"),
        Binding("g", "source", "Source", tooltip="Go to the message that it came from"),
        Binding("h", "history", "History", tooltip="Restore an earlier value or a removed pin"),
        Binding("plus,shift+up", "move(-1)", "Raise", show=False, tooltip="Raise its priority"),
        Binding("minus,shift+down", "move(1)", "Lower", show=False, tooltip="Lower its priority"),
        Binding("E", "edit_all", "Edit all", show=False, tooltip="Edit all pins in $EDITOR"),
        Binding("c", "copy", "Copy", show=False, tooltip="Copy all pins to another chat"),
    )

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(id="pins")
        self._workspace = workspace
        self._edits = workspace.pins.edits
        self._chat = ""
        self._dictionary = Dictionary()
        self._left_out: set[str] = set()

    def compose(self) -> ComposeResult:
        yield OptionList(compact=True)
        yield Static(classes="detail")

    def on_mount(self) -> None:
        self.show("", Dictionary(), None)

    def show(self, chat: str, dictionary: Dictionary, in_prompt: Collection[str] | None) -> None:
        """List the pins. `in_prompt` has the keys in the next prompt, or is None if unknown."""
        left_out: set[str] = set()
        if in_prompt is not None:
            left_out = {pin.key for pin in dictionary.pins}.difference(in_prompt)
        pins = _listed(dictionary)
        if pins and (chat, dictionary, left_out) == (self._chat, self._dictionary, self._left_out):
            return
        options = self.query_one(OptionList)
        index = self._next_highlight(dictionary)
        self._chat, self._dictionary, self._left_out = chat, dictionary, left_out
        self.border_title = _title(dictionary, left_out)
        width = min(max((cell_len(pin.key) for pin in pins), default=0), KEY_WIDTH)
        rows = [row(pin, dictionary, pin.key in left_out, width) for pin in pins]
        if not dictionary.has_reader:
            rows.append(plain(NO_READER, "$text-warning"))
        options.set_options(rows or [plain("What you tell the model to keep appears here.", MUTED)])
        if pins:
            options.highlighted = index
        self._show_detail()

    def _next_highlight(self, new: Dictionary) -> int:
        """Return the row for the cursor when a new dictionary replaces the one that is shown."""
        pins = _listed(new)
        # A new conflict or doubt comes under the cursor, so that one key settles it.
        known = {*self._dictionary.conflicts, *self._dictionary.doubts}
        wanted_keys = [key for key in (*new.conflicts, *new.doubts) if key not in known]
        if not self.has_focus_within:
            wanted_keys += [pin.key for pin in pins if new.is_fresh(pin)]
        if highlighted := self._highlighted:
            wanted_keys.append(highlighted.key)
        for key in wanted_keys:
            if pin := find_pin(pins, key):
                return pins.index(pin)
        return min(self.query_one(OptionList).highlighted or 0, len(pins) - 1)

    @property
    def _highlighted(self) -> Pin | None:
        index, pins = self.query_one(OptionList).highlighted, _listed(self._dictionary)
        return pins[index] if index is not None and index < len(pins) else None

    @on(OptionList.OptionHighlighted)
    def _show_detail(self) -> None:
        pin = self._highlighted
        text = detail(pin, self._dictionary, pin.key in self._left_out) if pin else ""
        self.query_one(".detail", Static).update(text)
        # A longer detail takes rows from the list, which could hide the pin that it is about.
        self.call_after_refresh(self.query_one(OptionList).scroll_to_highlight)
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        pin = self._highlighted
        return action != "settle" or bool(pin and self._dictionary.is_unsettled(pin))

    def _change(self, change: Callable[[Pin], object]) -> None:
        """Do something to the highlighted pin, and show the result before the next key is read."""
        if pin := self._highlighted:
            with reported(self), suppress(CancelledError):
                change(pin)
                in_prompt = {pin.key for pin in self._dictionary.pins} - self._left_out
                # If messages have yet to be read, a worker shows the result instead.
                dictionary = self._workspace.dictionary(self._chat, Deadline(WAIT_SECONDS))
                self.show(self._chat, dictionary, in_prompt)
            self.edited()

    def action_delete(self) -> None:
        def delete(pin: Pin) -> None:
            self._edits.remove(self._chat, pin)
            notify(self, f"Deleted {pin.key}. Press u to undo.")

        self._change(delete)

    def action_lock(self) -> None:
        self._change(lambda pin: self._edits.lock(self._chat, pin, not pin.locked))

    def action_settle(self, is_yes: bool) -> None:
        self._change(lambda pin: settle(self._edits, self._chat, self._dictionary, pin, is_yes))

    def action_move(self, step: int) -> None:
        def move(pin: Pin) -> None:
            keys = [other.key for other in self._dictionary.by_priority]
            if pin.key not in keys:  # A near miss has no priority.
                return
            old = keys.index(pin.key)
            new = old + step
            if 0 <= new < len(keys):
                keys[old], keys[new] = keys[new], keys[old]
                # Pins further down keep following the usual rules.
                placed = max(old + 1, new + 1, self._dictionary.hand_ordered_count)
                self._edits.record(self._chat, [], keys[:placed], self._dictionary.pins)

        self._change(move)

    def action_undo(self) -> None:
        with reported(self):
            notify(self, f"Undid the change to {self._edits.undo(self._chat)}.")
        self.edited()

    def action_source(self) -> None:
        if (pin := self._highlighted) and pin.message:
            self.post_message(self.SourceWanted(pin.message))

    def action_add(self, value: str = "", source: Message | None = None) -> None:
        self._open_form(None, value, source)

    @on(OptionList.OptionSelected)
    async def _selected(self) -> None:
        if self._highlighted or self._dictionary.has_reader:
            self.action_edit()
        else:
            await self.screen.run_action("choose_model")

    def action_edit(self) -> None:
        pin = self._highlighted
        self._open_form(pin, pin.full_value if pin else "", None)

    def _open_form(self, pin: Pin | None, value: str, source: Message | None) -> None:
        def save(key: str, value: str) -> None:
            if (other := find_pin(self._dictionary.pins, key)) and not (
                pin and other.key == pin.key
            ):
                raise CtxchatError(
                    f"there is a pin {other.key!r} already; edit it, or use another key"
                )
            self._edits.set(self._chat, key, value, pin, source)

        fields = {"Key": pin.key if pin else "", "Value": value}
        self.app.push_screen(Form("Edit pin" if pin else "New pin", fields, save), self.edited)

    def action_history(self) -> None:
        dictionary, pin = self._dictionary, self._highlighted
        versions = dictionary.history_of(pin.key) if pin else []
        events = [event for event in (*versions, *dictionary.removed()) if event.pin]

        def restore(index: int) -> None:
            if old := events[index].pin:
                self._edits.restore(self._chat, old, dictionary.successor(events[index]))

        rows = [version(event, is_removed=event not in versions) for event in events]
        picker = Picker("History, and removed pins", "restore", rows, restore)
        self.app.push_screen(picker, self.edited)

    def action_copy(self) -> None:
        pins = self._dictionary.pins
        others = [chat for chat in self._workspace.chats.all() if chat.id != self._chat]

        async def copy_to(target: Chat) -> None:
            with reported(self):
                # This is slow if the target's messages have yet to be read for pins.
                existing = await asyncio.to_thread(self._workspace.dictionary, target.id)
                copied = self._edits.copy(target.id, pins, existing.pins)
                notify(self, f"Copied {len(copied)} of {len(pins)} pins to {target.name}.")

        def copy(index: int) -> None:
            self.run_worker(copy_to(others[index - 1] if index else self._workspace.chats.blank()))

        rows = [plain("A new chat", "italic"), *(one_line(chat.name) for chat in others)]
        self.app.push_screen(Picker("Copy all pins to", "copy", rows, copy))

    def action_edit_all(self) -> None:
        with in_the_terminal(self):
            notify(self, f"Pins changed: {edit_pins(self._workspace, self._chat)}")
        self.edited()


def _title(dictionary: Dictionary, left_out: Collection[str]) -> str:
    counts = (
        (len(dictionary.pins), ""),
        (len(left_out), " outside the prompt"),
        (len(dictionary.conflicts), " in conflict"),
        (len(dictionary.doubts), " in doubt"),
        (len(dictionary.near_misses), " suggested"),
    )
    return f"Pins  {', '.join(f'{count}{what}' for count, what in counts if count)}".strip()


def _listed(dictionary: Dictionary) -> list[Pin]:
    """Return the pins by priority, each one in doubt just above the later one, then near misses."""
    rows = [pin for pin in dictionary.by_priority if pin.key not in dictionary.doubts]
    for pin in dictionary.by_priority:
        if later := dictionary.doubts.get(pin.key):
            rows.insert(rows.index(later) if later in rows else len(rows), pin)
    return [*rows, *dictionary.near_misses]
