"""The layout: all panes at once where there is room, and tabs where there is not."""

from collections.abc import Callable

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container, Vertical
from textual.screen import Screen
from textual.widgets import Tab, Tabs

from ctxchat.app.chat.assistant import Assistant
from ctxchat.app.chat.workspace import Workspace
from ctxchat.app.tui.anchors_pane import AnchorsPane
from ctxchat.app.tui.conversation import Conversation
from ctxchat.app.tui.editor import DraftEditor, Editor
from ctxchat.app.tui.key_line import KeyLine
from ctxchat.app.tui.keys import named
from ctxchat.app.tui.pane import MemoryPane
from ctxchat.app.tui.pins_pane import PinsPane
from ctxchat.app.tui.prompt_pane import PromptPane
from ctxchat.app.tui.status_bar import StatusBar
from ctxchat.app.tui.summaries_pane import SummariesPane

WIDE = 120
TABS = {
    "conversation": "Conversation",
    "pins": "Pins F2",
    "summaries": "Summaries F3",
    "prompt": "Prompt F4",
    "anchors": "Anchors F7",
}


class PanesScreen(Screen[None]):
    AUTO_FOCUS = "#draft"
    # With priority, a key typed straight after one of these already goes to the pane.
    BINDINGS = named(
        "chat",
        Binding("f2", "pane('pins')", "Pins", show=False, priority=True),
        Binding("f3", "pane('summaries')", "Summaries", show=False, priority=True),
        Binding("f4", "pane('prompt')", "Prompt", show=False, priority=True),
        Binding("f7", "pane('anchors')", "Anchors", show=False, priority=True),
        Binding("f5", "zoom", "Zoom", show=False, tooltip="Let one pane fill the screen, or undo"),
    )

    def __init__(self, workspace: Workspace, assistant: Callable[[], Assistant | None]) -> None:
        super().__init__()
        self.conversation = Conversation(workspace.log)
        self.editor = DraftEditor(placeholder="Message", id="draft")
        self.pins = PinsPane(workspace)
        self.summaries = SummariesPane(assistant)
        self.anchors = AnchorsPane(workspace, self._add_to_draft)
        self.prompt = PromptPane(workspace.log)
        self.status = StatusBar()
        self._zoomed = False

    def compose(self) -> ComposeResult:
        tabs = Tabs(*(Tab(label, id=f"tab-{name}") for name, label in TABS.items()))
        tabs.can_focus = False
        panes = (self.pins, self.summaries, self.anchors, self.prompt)
        for pane in panes:
            pane.border_subtitle = TABS[str(pane.id)].split()[-1]
        yield tabs
        with Container(id="body"):
            yield Vertical(self.conversation.add_class("current"), self.editor, id="left")
            yield Vertical(*panes, id="right")
        yield self.status
        yield KeyLine()

    def on_resize(self) -> None:
        self.set_class(self._zoomed or self.size.width < WIDE, "tabbed")

    def action_zoom(self) -> None:
        self._zoomed = not self._zoomed
        self.on_resize()

    def action_pane(self, name: str) -> None:
        self._bring_forward(name)
        pane = self.query_one(f"#{name}")
        self.set_focus(next(w for w in (pane, *pane.query("*")) if w.can_focus), False)

    def action_pin_text(self) -> None:
        message = self.conversation.selected
        if text := self.get_selected_text() or (message and message.text):
            self.pins.action_add(text, message)

    def action_diff(self) -> None:
        self.prompt.action_diff()
        if self.has_class("tabbed"):
            self.action_pane("prompt")

    @on(Conversation.LeftDownward)
    def back_to_draft(self) -> None:
        self._bring_forward("conversation")
        self.set_focus(self.editor)

    def _add_to_draft(self, text: str) -> None:
        self.editor.insert(text)
        self.back_to_draft()

    @on(Editor.LeftUpward)
    async def _into_conversation(self) -> None:
        self.action_pane("conversation")
        await self.conversation.action_last()

    @on(Conversation.Selected)
    def _show_its_prompt(self, event: Conversation.Selected) -> None:
        is_reply = event.message and event.message.role == "assistant"
        self.prompt.show_reply(event.message if is_reply else None)

    @on(MemoryPane.SourceWanted)
    async def _show_source(self, event: MemoryPane.SourceWanted) -> None:
        await self.conversation.go_to(event.position)
        self.action_pane("conversation")

    @on(Tabs.TabActivated)
    def _tab_clicked(self, event: Tabs.TabActivated) -> None:
        name = str(event.tab.id).removeprefix("tab-")
        if event.tab is event.tabs.active_tab and not self.query_one(f"#{name}").has_class(
            "current"
        ):
            self.action_pane(name)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if event.widget is self.editor:
            self.conversation.deselect()
            if not self.has_class("tabbed"):
                self._bring_forward("conversation")
        for pane in self.query(".pane"):
            if pane.has_focus_within:
                self._bring_forward(str(pane.id))

    def _bring_forward(self, name: str) -> None:
        for pane in self.query(".pane"):
            pane.set_class(pane.id == name, "current")
        self.query_one("#body").set_class(name != "conversation", "on-memory")
        self.query_one(Tabs).active = f"tab-{name}"
