"""The transcript. Only a window of it is mounted, so a long chat is as quick as a short one."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalGroup, VerticalScroll
from textual.message import Message as Event
from textual.widget import Widget
from textual.widgets import Static

from ctxchat.app.tui.keys import named
from ctxchat.app.tui.message_view import LiveReply, MessageView
from ctxchat.app.tui.text import notify, plain, sentence
from ctxchat.memory.core.messages import Message
from ctxchat.memory.facts.pins.breaches import Breach
from ctxchat.memory.store.log import Log

WINDOW = 20
"""How many messages are mounted at a time."""
WELCOME = """[b]ctxchat[/b]

Say what matters, such as a budget or a rule, and it is pinned.
Old messages become summaries. You can correct both,
and the Prompt pane shows exactly what the model is sent.

[$text-muted]F1 lists the keys. Nothing you type leaves this machine.[/]"""


class Conversation(VerticalScroll):
    BORDER_TITLE = "Conversation"
    BINDINGS = named(
        "conversation",
        Binding("up", "move(-1)", "Earlier message", show=False),
        Binding("down", "move(1)", "Later message", show=False),
        Binding("home", "first", "First message", show=False),
        Binding("end", "last", "Last message", show=False),
        Binding("e", "screen.edit_message", "Edit", tooltip="Edit it, on a new branch"),
        Binding("r", "screen.regenerate", "Regenerate", tooltip="Another reply, on a new branch"),
        Binding("left", "screen.branch(-1)", "Previous branch", show=False),
        Binding("right", "screen.branch(1)", "Branch", key_display="←→", tooltip="Next branch"),
        Binding(
            "p", "screen.pin_text", "Pin", tooltip="Pin the text that you dragged over, or all"
        ),
        Binding("c", "copy", "Copy"),
        Binding(
            "plus",
            "screen.rate(True)",
            "Good reply",
            show=False,
            tooltip="A good reply: its cards gain",
        ),
        Binding(
            "minus", "screen.rate(False)", "Bad reply", show=False, tooltip="A bad reply: they lose"
        ),
        Binding("d", "screen.diff", "Diff", tooltip="How its prompt differs from the one before"),
        Binding("t", "fold", "Unfold", show=False, tooltip="Show thinking, or a long message"),
    )

    @dataclass
    class Selected(Event):
        message: Message | None

    class LeftDownward(Event):
        """Down was pressed on the last message."""

    def __init__(self, log: Log) -> None:
        super().__init__(id="conversation", classes="pane")
        self._message_log = log
        self._chat = ""
        self._history: Sequence[Message] = ()
        self._window_end = 0
        """The position of the last message that is mounted."""
        self._verbatim_start = (0, "")
        self._live: LiveReply | None = None
        self._drawing = asyncio.Lock()
        self.selected: Message | None = None

    def compose(self) -> ComposeResult:
        yield Static(WELCOME, id="welcome")
        yield Static(id="earlier", classes="more")
        yield VerticalGroup(id="messages")
        yield Static(id="later", classes="more")
        yield Static(id="breaches")

    async def show(
        self, chat: str, history: Sequence[Message], *, live: bool = False, stay: bool = False
    ) -> None:
        """Show a branch, and a streaming reply if `live`. Go to its end, unless told to `stay`."""
        keeps_window = stay and self._window_end < len(self._history)
        end = self._window_end if keeps_window else len(history)
        if history[-1:] != self._history[-1:] or live:
            self.show_breaches([])
        self._chat, self._history = chat, history
        async with self._drawing:
            ended_reply = None
            if not live:
                ended_reply, self._live = self._live, None
            await self._draw(end, replacing=ended_reply)
            if live and not self._live:
                self._live = LiveReply()
                await self.mount(self._live)
        if not stay:
            self._select(None)
            self.anchor(bool(history))

    async def stream(self, text: str) -> None:
        async with self._drawing:
            if self._live:
                await self._live.show(text)

    def mark_verbatim_start(self, position: int, caption: str) -> None:
        """Draw a rule above the first message that is sent word for word, given a caption."""
        self._verbatim_start = (position, caption)
        for view in self.query(MessageView):
            is_first = bool(caption) and view.message.position == position
            view.set_class(is_first, "verbatim-start")
            view.set_class(bool(caption) and view.message.position < position, "not-verbatim")
            if is_first:
                view.border_title = plain(caption)
        # If no message is sent word for word, the rule goes under the last one.
        is_under_last = bool(caption) and position > len(self._history) == self._window_end
        messages = self.query_one("#messages")
        messages.set_class(is_under_last, "none-verbatim")
        messages.border_subtitle = plain(caption)

    def show_breaches(self, breaches: Sequence[Breach]) -> None:
        line = self.query_one("#breaches", Static)
        lines = [f"! {sentence(str(breach))}." for breach in breaches[:3]]
        line.update(plain("\n".join([*lines, "Ctrl+R asks for another reply."])))
        line.display = bool(breaches)

    async def go_to(self, position: int) -> None:
        if not 1 <= position <= len(self._history):
            return
        if not self._window_end - WINDOW < position <= self._window_end:
            async with self._drawing:
                await self._draw(min(len(self._history), max(position + WINDOW // 2, WINDOW)))
        self.anchor(False)
        self._select(self._history[position - 1])
        for view in self.query(".selected"):
            self.call_after_refresh(self._reveal, view)

    @property
    def head(self) -> int | None:
        """The id of the last message of the branch that is shown."""
        return self._history[-1].id if self._history else None

    def deselect(self) -> None:
        self._select(None)

    async def on_focus(self) -> None:
        if not self.selected and self.is_vertical_scroll_end:
            await self.go_to(self._window_end)

    async def on_click(self, event: events.Click) -> None:
        for widget in event.widget.ancestors_with_self if event.widget else ():
            if isinstance(widget, MessageView):
                self._select(widget.message)
            elif widget.id == "earlier":
                await self.go_to(self._window_end - WINDOW)
            elif widget.id == "later":
                await self.go_to(self._window_end + 1)

    async def action_move(self, step: int) -> None:
        position = self.selected.position + step if self.selected else self._window_end
        if position > len(self._history):
            self.post_message(self.LeftDownward())
        await self.go_to(position)

    async def action_first(self) -> None:
        await self.go_to(1)

    async def action_last(self) -> None:
        await self.go_to(len(self._history))

    def action_copy(self) -> None:
        if self.selected:
            self.app.copy_to_clipboard(self.selected.text or self.selected.content)
            notify(self, f"Copied message #{self.selected.position}.")

    async def action_fold(self) -> None:
        for view in self.query(".selected").results(MessageView):
            await view.toggle_fold()

    def _reveal(self, view: Widget) -> None:
        self.scroll_to_widget(view, animate=False, top=view.size.height > self.size.height)

    def _select(self, message: Message | None) -> None:
        for view in self.query(MessageView):
            view.set_class(view.message == message, "selected")
        if message != self.selected:
            self.selected = message
            self.post_message(self.Selected(message))

    async def _draw(self, end: int, replacing: Widget | None = None) -> None:
        """Mount the window that ends at this position, keeping the views that it has already."""
        self._window_end = end
        start = max(end - WINDOW, 0)
        wanted = self._history[start:end]
        box = self.query_one("#messages")
        async with self.batch():
            await box.remove_children(
                [view for view in self.query(MessageView) if view.message not in wanted]
            )
            kept = [view.message for view in self.query(MessageView)]
            new_views = [
                MessageView(message, self._message_log.children(self._chat, message.parent))
                for message in wanted
                if message not in kept
            ]
            await box.mount_all(new_views)
            box.sort_children(key=lambda view: view.message.position)  # type: ignore[attr-defined]
            if replacing:
                await replacing.remove()
            self.query_one("#welcome").display = not self._history
            self._show_count("#earlier", "↑ {:,} earlier", start)
            self._show_count("#later", "↓ {:,} later", len(self._history) - end)
            self.mark_verbatim_start(*self._verbatim_start)

    def _show_count(self, selector: str, label: str, count: int) -> None:
        line = self.query_one(selector, Static)
        line.update(label.format(count))
        line.display = count > 0
