"""The audit log, the newest compression first."""

from textual import on
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Label, OptionList, Static

from ctxchat.app.chat.workspace import Workspace
from ctxchat.app.tui.dialogs import Dialog
from ctxchat.app.tui.text import MUTED, one_line, plain
from ctxchat.memory.core.prompt import runs_label
from ctxchat.memory.language.text import shorten
from ctxchat.memory.store.audit import Audit, AuditEntry

MAX_LISTED = 500
COLUMNS = "{:<9} {:<8} {:<12} {:>17} {:>6} {:>9} {:>8}"


class AuditDialog(Dialog[None]):
    def __init__(self, workspace: Workspace, chat: str) -> None:
        super().__init__("Audit", "↑↓ select · esc close")
        self._entries = Audit(workspace.db, chat).entries(MAX_LISTED)[::-1]

    def body(self) -> ComposeResult:
        if not self._entries:
            yield Label("Nothing in this chat has been compressed yet.")
            return
        names = ("strategy", "kind", "messages", "tokens", "ratio", "repaired", "seconds")
        yield Label(COLUMNS.format(*names))
        yield OptionList(*map(_row, self._entries), compact=True)
        with VerticalScroll(can_focus=False):
            yield Static(id="steps")

    @on(OptionList.OptionHighlighted)
    def _show_steps(self, event: OptionList.OptionHighlighted) -> None:
        entry = self._entries[event.option_index]
        lines = [plain(entry.time, "bold")]
        if entry.quality:
            lines.append(plain(f"{'quality':<9}", MUTED) + str(entry.quality))
        lines += (plain(f"{name:<9}", MUTED) + one_line(outcome) for name, outcome in entry.steps)
        self.query_one("#steps", Static).update(Content("\n").join(lines))


def _row(entry: AuditEntry) -> Content:
    figures = (entry.tokens, f"{entry.ratio:.2f}", entry.repaired, f"{entry.seconds:.3f}")
    messages = shorten(runs_label(entry.messages), 12)
    return plain(COLUMNS.format(entry.strategy, entry.kind, messages, *figures))
