"""The keys, read from the bindings themselves so that the list cannot go stale."""

from collections.abc import Iterator

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content
from textual.dom import DOMNode
from textual.widgets import Static

from ctxchat.app.tui.anchors_pane import AnchorsPane
from ctxchat.app.tui.chat_screen import ChatScreen
from ctxchat.app.tui.conversation import Conversation
from ctxchat.app.tui.dialogs import Dialog
from ctxchat.app.tui.editor import Editor
from ctxchat.app.tui.panes_screen import PanesScreen
from ctxchat.app.tui.pins_pane import PinsPane
from ctxchat.app.tui.prompt_pane import PromptPane
from ctxchat.app.tui.summaries_pane import SummariesPane
from ctxchat.app.tui.text import MUTED, plain


def bindings_of(*owners: type[DOMNode]) -> Iterator[Binding]:
    return (b for owner in owners for b in owner.BINDINGS if isinstance(b, Binding))


class HelpScreen(Dialog[None]):
    def __init__(self) -> None:
        super().__init__("Keys", "↑↓ scroll · esc close")

    def body(self) -> ComposeResult:
        from ctxchat.app.tui.compare.screen import CompareScreen  # Kept out of start-up.
        from ctxchat.app.tui.tiers_dialog import TiersDialog

        sections: list[tuple[str, str, tuple[type[DOMNode], ...]]] = [
            ("Anywhere", "Tab moves between panes", (type(self.app), PanesScreen, ChatScreen)),
            ("Draft", "Up from its start selects a message", (Editor,)),
            ("Conversation", "selecting a reply shows its prompt", (Conversation,)),
            ("Pins", "● automatic  ■ locked  ○ outside the prompt  ! in conflict", (PinsPane,)),
            ("Summaries", "Enter opens a node", (SummariesPane,)),
            ("Anchors", "● whole in the next prompt  ← grew out of", (AnchorsPane,)),
            ("Prompt", "grey text is the model's template", (PromptPane,)),
            (
                "Tiers",
                "after Ctrl+T; ? a possible action  ■ set by hand  ○ all replaced",
                (TiersDialog,),
            ),
            ("Compare", "after F6; the chat itself is never changed", (CompareScreen,)),
        ]
        lines = []
        for title, hint, owners in sections:
            lines.append(Content.assemble((title, "bold"), "  ", (hint, MUTED)))
            for binding in bindings_of(*owners):
                key = plain(f"  {binding.key.split(',')[0]:<9}", "$text-primary")
                lines.append(key + (binding.tooltip or binding.description))
            lines.append(Content())
        with VerticalScroll():
            yield Static(Content("\n").join(lines[:-1]))
