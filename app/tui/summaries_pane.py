"""The summary nodes as a tree, with the keys that correct them."""

from collections.abc import Callable
from functools import partial

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static, Tree
from textual.widgets.tree import TreeNode

from ctxchat.app.chat.assistant import Assistant
from ctxchat.app.chat.snapshot import Snapshot
from ctxchat.app.tui.dialogs import Confirm, Form
from ctxchat.app.tui.keys import named
from ctxchat.app.tui.pane import MemoryPane
from ctxchat.app.tui.text import MUTED, notify, plain, reported
from ctxchat.memory.core.prompt import runs_label
from ctxchat.memory.language.quality import Quality
from ctxchat.memory.summaries.nodes import BY_HAND, Summary
from ctxchat.memory.view import View


class SummariesPane(MemoryPane):
    BORDER_TITLE = "Summaries"
    BINDINGS = named(
        "summaries",
        Binding("e", "edit", "Edit", tooltip="Rewrite it; your text is then in every prompt"),
        Binding("r", "redo", "Redo", tooltip="Drop your edit, and summarise afresh"),
        Binding("g", "source", "Source", tooltip="Go to the first message that it covers"),
    )

    def __init__(self, assistant: Callable[[], Assistant | None]) -> None:
        super().__init__(id="summaries")
        self._assistant = assistant
        self._tree: Tree[Summary] = Tree("")
        self._tree.show_root = False
        self._tree.guide_depth = 2
        self._view: View | None = None
        self._shown: object = None
        self._hint = ""
        self._qualities: dict[Summary, Quality] = {}

    def compose(self) -> ComposeResult:
        yield self._tree
        with VerticalScroll(classes="reading", can_focus=False):
            yield Static(id="summary-text")

    def show(self, snapshot: Snapshot | None) -> None:
        self._view = snapshot.view if snapshot else None
        summaries = (snapshot.summaries if snapshot else None) or []
        self._hint = _hint(snapshot)
        shown = [(s.span.identity, s.messages, s.text, s.method, s.note) for s in summaries]
        if shown != self._shown:
            self._shown = shown
            line = self._tree.cursor_line
            self._qualities = {}
            self._tree.clear()
            for summary in summaries:
                _add_node(self._tree.root, summary)
            self._tree.cursor_line = max(line, 0)
        self.call_after_refresh(self._show_text)

    @property
    def _highlighted(self) -> Summary | None:
        node = self._tree.cursor_node
        return node.data if node and self._shown else None

    @on(Tree.NodeExpanded)
    def _expand(self, event: Tree.NodeExpanded[Summary]) -> None:
        if self._view and event.node.data and not event.node.children:
            with reported(self):
                for summary in self._view.summaries.for_spans(event.node.data.span.children):
                    _add_node(event.node, summary)

    @on(Tree.NodeHighlighted)
    def _show_text(self) -> None:
        text = plain(self._hint, MUTED)
        if summary := self._highlighted:
            note = plain(f"({summary.note})\n" if summary.note else "", "$text-warning")
            quality = plain(f"\n{self._quality(summary)}", MUTED)
            text = Content.assemble(note, plain(summary.text, "$text-accent"), quality)
        self.query_one("#summary-text", Static).update(text)

    def _quality(self, summary: Summary) -> Quality | None:
        """Return the summary's quality, which is measured when the summary is first shown."""
        if self._view and summary not in self._qualities:
            self._qualities[summary] = self._view.summary_quality(summary.span, summary.text)
        return self._qualities.get(summary)

    def action_edit(self) -> None:
        if self._view and (summary := self._highlighted) and (assistant := self._assistant()):
            save = partial(assistant.edit_summary, self._view.chat, summary.span)
            fields = {summary.span.label: self._view.summaries.draft_for(summary)}
            self.app.push_screen(Form("Edit summary", fields, save), self.edited)

    def action_redo(self) -> None:
        view, summary, assistant = self._view, self._highlighted, self._assistant()
        if not (view and summary and assistant):
            return

        def redo(agreed: bool | None = True) -> None:
            if agreed:
                with reported(self):
                    assistant.redo_summary(view.chat, summary.span)
                self.edited()

        if summary.method == BY_HAND:
            question = (
                f"Drop your text for {summary.span.label}, and summarise those messages afresh?"
            )
            self.app.push_screen(Confirm("Redo summary", question), redo)
        elif view.settings.summaries == "model":
            redo()
        else:
            notify(self, "It would come out the same. Settings can have the model write it.")

    def action_source(self) -> None:
        if summary := self._highlighted:
            self.post_message(self.SourceWanted(summary.span.first))


def _add_node(parent: TreeNode[Summary], summary: Summary) -> None:
    line = Text.assemble(
        (f"{runs_label(summary.messages):<11}", "bold"),
        f" {summary.span.tokens:>6,} → {summary.tokens:,} tokens  ",
        (summary.method, "italic"),
    )
    has_parts = bool(summary.span.children)
    parent.add(line if has_parts else Text("  ") + line, summary, allow_expand=has_parts)


def _hint(snapshot: Snapshot | None) -> str:
    """Return the text that says when summaries are made, for a pane that has none."""
    if not snapshot:
        return ""
    settings = snapshot.view.settings
    if snapshot.summaries is None:
        return f"The {settings.strategy} strategy makes no summaries."
    if not (load := snapshot.load):
        return "Every message is summarised as soon as it has been answered."
    if load.most_messages:
        return (
            f"Old messages are summarised once there are over {load.most_messages}, "
            f"or over {load.most_tokens:,} tokens of them."
        )
    return f"The whole chat is sent for as long as it fits in {load.most_tokens:,} tokens."
