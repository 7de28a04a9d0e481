"""Lays out the panes, side by side where there is room and as tabs where there is not."""

from collections.abc import Callable

from textual import events, on
from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.widgets import Tab, Tabs

from ctxchat.app.chat.assistant import Assistant
from ctxchat.app.chat.snapshot import Snapshot
from ctxchat.app.chat.workspace import Workspace
from ctxchat.app.tui.anchors_pane import AnchorsPane
from ctxchat.app.tui.conversation import Conversation
from ctxchat.app.tui.editor import DraftEditor, Editor
from ctxchat.app.tui.pane import MemoryPane
from ctxchat.app.tui.pins_pane import PinsPane
from ctxchat.app.tui.prompt_pane import PromptPane
from ctxchat.app.tui.summaries_pane import SummariesPane
from ctxchat.app.tui.workers import MemoryRead

SIDE_BY_SIDE_COLUMNS = 120
PANE_KEYS = {"pins": "F2", "summaries": "F3", "prompt": "F4", "anchors": "F7"}


class Panes(Vertical):
    """Holds the conversation, the draft and the memory panes, and moves the focus among them."""

    def __init__(self, workspace: Workspace, assistant: Callable[[], Assistant | None]) -> None:
        super().__init__()
        self.conversation = Conversation(workspace.log)
        self.editor = DraftEditor(placeholder="Message", id="draft")
        self.pins = PinsPane(workspace)
        self.summaries = SummariesPane(assistant)
        self.anchors = AnchorsPane(workspace, self._add_to_draft)
        self.prompt = PromptPane(workspace.log)
        self.snapshot: Snapshot | None = None
        """The state of memory that the panes show, or None while no model is loaded."""
        self._is_zoomed = False

    def compose(self) -> ComposeResult:
        tabs = Tabs(
            Tab("Conversation", id="tab-conversation"),
            *(Tab(f"{name.title()} {key}", id=f"tab-{name}") for name, key in PANE_KEYS.items()),
        )
        tabs.can_focus = False
        memory_panes = (self.pins, self.summaries, self.anchors, self.prompt)
        for pane in memory_panes:
            pane.border_subtitle = PANE_KEYS[str(pane.id)]
        yield tabs
        with Container(id="body"):
            yield Vertical(self.conversation.add_class("current"), self.editor, id="left")
            yield Vertical(*memory_panes, id="right")

    def on_mount(self) -> None:
        self._choose_layout()

    def on_resize(self) -> None:
        self._choose_layout()

    def toggle_zoom(self) -> None:
        self._is_zoomed = not self._is_zoomed
        self._choose_layout()

    def _choose_layout(self) -> None:
        self.set_class(self._is_zoomed or self.app.size.width < SIDE_BY_SIDE_COLUMNS, "tabbed")

    # What the panes show

    def show_memory(self, memory: MemoryRead, *, is_replying: bool) -> None:
        snapshot = self.snapshot = memory.snapshot
        pins_in_prompt = snapshot.pins_in_prompt if snapshot else None
        self.pins.show(memory.chat, memory.dictionary, pins_in_prompt)
        self.summaries.show(snapshot)
        self.anchors.show(memory.chat, memory.anchors, memory.attached, snapshot)
        self.prompt.show(snapshot)
        self.conversation.show_breaches(snapshot.breaches if snapshot and not is_replying else [])
        position, caption = snapshot.verbatim_from() if snapshot else (0, "")
        self.conversation.mark_verbatim_start(position, caption)

    def toggle_prompt_diff(self) -> None:
        self.prompt.action_diff()
        if self.has_class("tabbed"):
            self.focus_pane("prompt")

    async def go_to_message(self, position: int) -> None:
        await self.conversation.go_to(position)
        self.focus_pane("conversation")

    @on(MemoryPane.SourceWanted)
    async def _show_source(self, event: MemoryPane.SourceWanted) -> None:
        await self.go_to_message(event.position)

    @on(Conversation.Selected)
    def _show_prompt_of_selection(self, event: Conversation.Selected) -> None:
        is_reply = event.message and event.message.role == "assistant"
        self.prompt.show_reply(event.message if is_reply else None)

    def _add_to_draft(self, text: str) -> None:
        self.editor.insert(text)
        self.focus_draft()

    # Focus

    @property
    def is_at_draft(self) -> bool:
        """Whether the draft has the focus, with the conversation above it."""
        return self.editor.has_focus and self.conversation.has_class("current")

    def focus_pane(self, name: str) -> None:
        self._bring_forward(name)
        pane = self.query_one(f"#{name}")
        focusable = next(widget for widget in (pane, *pane.query("*")) if widget.can_focus)
        self.screen.set_focus(focusable, scroll_visible=False)

    @on(Conversation.LeftDownward)
    def focus_draft(self) -> None:
        self._bring_forward("conversation")
        self.screen.set_focus(self.editor)

    @on(Editor.LeftUpward)
    async def _select_last_message(self) -> None:
        self.focus_pane("conversation")
        await self.conversation.action_last()

    @on(Tabs.TabActivated)
    def _focus_clicked_tab(self, event: Tabs.TabActivated) -> None:
        # Bringing a pane forward activates its tab too, and that must not move the focus.
        name = str(event.tab.id).removeprefix("tab-")
        is_forward = self.query_one(f"#{name}").has_class("current")
        if event.tab is event.tabs.active_tab and not is_forward:
            self.focus_pane(name)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if event.widget is self.editor:
            self.conversation.deselect()
            if not self.has_class("tabbed"):
                self._bring_forward("conversation")
        for pane in self.query(".pane"):
            if pane.has_focus_within:
                self._bring_forward(str(pane.id))

    def _bring_forward(self, name: str) -> None:
        """Make this the pane that is visible when the panes are tabs."""
        for pane in self.query(".pane"):
            pane.set_class(pane.id == name, "current")
        self.query_one("#body").set_class(name != "conversation", "on-memory")
        self.query_one(Tabs).active = f"tab-{name}"
