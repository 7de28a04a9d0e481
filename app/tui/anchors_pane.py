"""The chat's queries and other code, with the keys that rerun and repair them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import OptionList, Static

from ctxchat.app.chat.snapshot import Snapshot
from ctxchat.app.chat.workspace import Workspace
from ctxchat.app.tui.keys import named
from ctxchat.app.tui.pane import MemoryPane
from ctxchat.app.tui.text import MUTED, notify, one_line, plain, reported
from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.prompt import Prompt
from ctxchat.memory.sql.anchors import Anchor, lineage
from ctxchat.memory.sql.attachment import Attachment

MAX_LISTED = 500
MAX_ANCESTORS = 6
MAX_CHARACTERS = 20_000
HINT = "SQL and fenced code in the chat are listed here. Press a to attach a SQLite file."


@dataclass(frozen=True)
class _Shown:
    chat: str = ""
    anchors: Sequence[Anchor] = ()
    attached: Attachment | None = None
    equivalents: dict[str, str] = field(default_factory=dict)
    in_prompt: frozenset[str] = frozenset()
    """The names of the anchors whose whole text is in the next prompt."""


class AnchorsPane(MemoryPane):
    BINDINGS = named(
        "anchors",
        Binding("r", "run", "Run", tooltip="Run it on the attached file; so does Enter"),
        Binding("a", "screen.attach", "Attach", tooltip="Attach a SQLite file, read-only"),
        Binding("i", "insert", "Use", tooltip="Name it in the draft, which brings it back whole"),
        Binding("c", "copy", "Copy"),
        Binding("g", "source", "Source", tooltip="Go to its message"),
        Binding("f", "repair", "Repair", tooltip="Suggest what a damaged query said"),
        Binding("u", "undo", "Undo repair", show=False),
    )

    def __init__(self, workspace: Workspace, insert: Callable[[str], object]) -> None:
        super().__init__(id="anchors")
        self._workspace = workspace
        self._insert = insert
        self._list = OptionList(compact=True)
        self._shown = _Shown()

    def compose(self) -> ComposeResult:
        yield self._list
        with VerticalScroll(classes="reading", can_focus=False):
            yield Static(id="anchor-text")

    def on_mount(self) -> None:
        self._draw(self._shown)

    def show(
        self,
        chat: str,
        anchors: Sequence[Anchor],
        attached: Attachment | None,
        snapshot: Snapshot | None,
    ) -> None:
        sent = snapshot.prompt.text if snapshot and isinstance(snapshot.prompt, Prompt) else ""
        in_prompt = frozenset(a.name for a in anchors[-MAX_LISTED:] if a.text in sent)
        equivalents = snapshot.view.equivalents.canonical if snapshot else {}
        shown = _Shown(chat, anchors, attached, equivalents, in_prompt)
        if shown != self._shown:
            self._draw(shown)

    def _draw(self, shown: _Shown) -> None:
        index = self._list.highlighted
        follows_newest = index == self._list.option_count - 1 or shown.chat != self._shown.chat
        self._shown = shown
        listed = shown.anchors[-MAX_LISTED:]
        self.set_class(not listed and not shown.attached, "unused")
        file = f" · {shown.attached.path.name}" if shown.attached else ""
        self.border_title = one_line(f"Anchors{file}")
        self._list.set_options(self._row(anchor) for anchor in listed)
        if listed:
            last = len(listed) - 1
            self._list.highlighted = last if index is None or follows_newest else min(index, last)
        self._show_text()

    def _row(self, anchor: Anchor) -> Content:
        is_in_prompt = anchor.name in self._shown.in_prompt
        mark = plain("● ", "$text-success") if is_in_prompt else plain("○ ", MUTED)
        states = "".join(f"{state} " for state in anchor.states)
        return Content.assemble(
            mark,
            plain(f"{anchor.name:<5}", "bold"),
            plain(f"← {anchor.parent} " if anchor.parent else "", MUTED),
            plain(states, "$text-warning"),
            one_line(anchor.question or anchor.code.about),
        )

    @property
    def _highlighted(self) -> Anchor | None:
        index = self._list.highlighted
        return None if index is None else self._shown.anchors[-MAX_LISTED:][index]

    @on(OptionList.OptionHighlighted)
    def _show_text(self) -> None:
        text = plain(HINT, MUTED)
        if anchor := self._highlighted:
            about = [anchor.code.about]
            if ancestors := lineage(self._shown.anchors, anchor)[:MAX_ANCESTORS]:
                about.append("from " + " ← ".join(ancestors))
            if equivalent := self._shown.equivalents.get(anchor.name):
                about.append(f"equivalent to {equivalent}")
            code = plain(anchor.text[:MAX_CHARACTERS], "$text-accent")
            text = Content.assemble(code, "\n", plain(" · ".join(about), MUTED))
        self.query_one("#anchor-text", Static).update(text)

    @on(OptionList.OptionSelected)
    def action_run(self) -> None:
        from ctxchat.app.tui.sql_dialogs import ResultDialog  # Kept out of start-up.

        with reported(self):
            if anchor := self._highlighted:
                sql = anchor.runnable_sql
                if not self._shown.attached:
                    raise CtxchatError("no file is attached; press a to attach one")
                self.app.push_screen(ResultDialog(anchor.name, sql, self._shown.attached))

    def action_insert(self) -> None:
        if anchor := self._highlighted:
            self._insert(f"{'query' if anchor.is_sql else 'code'} {anchor.name} ")

    def action_copy(self) -> None:
        if anchor := self._highlighted:
            self.app.copy_to_clipboard(anchor.text)
            notify(self, f"Copied {anchor.name}.")

    def action_source(self) -> None:
        if anchor := self._highlighted:
            self.post_message(self.SourceWanted(anchor.message.position))

    def action_repair(self) -> None:
        from ctxchat.app.tui.sql_dialogs import RepairDialog  # Kept out of start-up.

        if anchor := self._highlighted:
            accept = partial(self._workspace.anchors.repair, self._shown.chat, anchor)
            dialog = RepairDialog(anchor, self._shown.anchors, self._shown.attached, accept)
            self.app.push_screen(dialog, self.edited)

    def action_undo(self) -> None:
        with reported(self):
            if anchor := self._highlighted:
                self._workspace.anchors.undo_repair(self._shown.chat, anchor)
                self.edited()
