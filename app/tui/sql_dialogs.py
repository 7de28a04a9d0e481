"""The dialogs that show a query's result and that suggest a repair of a query."""

from collections.abc import Callable, Sequence

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.widgets import DataTable, Label, Static

from ctxchat.app.tui.editor import Editor
from ctxchat.app.tui.text import plain
from ctxchat.app.tui.waiting import Waiting
from ctxchat.memory.core.progress import Progress
from ctxchat.memory.language.text import printable
from ctxchat.memory.sql.anchors import Anchor
from ctxchat.memory.sql.attachment import Attachment, Result, cell_text

MAX_RESULTS = 5


class ResultDialog(Waiting):
    def __init__(self, name: str, sql: str, attached: Attachment) -> None:
        super().__init__(f"{name} on {attached.path.name}", "arrows scroll · esc close")
        self._sql = sql
        self._attached = attached

    def body(self) -> ComposeResult:
        yield Static(plain(self._sql[:2000], "$text-accent"), classes="code")
        yield Label(classes="waiting")

    def work(self, progress: Progress) -> list[Result]:
        return self._attached.run(self._sql, progress=progress)

    async def show(self, outcome: list[Result]) -> None:
        for result in outcome[:MAX_RESULTS]:
            table: DataTable[Text] = DataTable(zebra_stripes=True, cursor_type="none")
            await self.mount(table, Label(result.count), before=".problem")
            table.add_columns(*(_cell(name) for name in result.columns))
            table.add_rows(map(_cell, row) for row in result.rows)
        if len(outcome) > MAX_RESULTS:
            self.show_problem(f"only {MAX_RESULTS} results are shown; `ctxchat sql run` shows all")
        self.focus_next()


class RepairDialog(Waiting):
    def __init__(
        self,
        anchor: Anchor,
        anchors: Sequence[Anchor],
        attached: Attachment | None,
        accept: Callable[[str], object],
    ) -> None:
        super().__init__(f"Repair {anchor.name}", "enter accept · ctrl+j new line · esc discard")
        self._anchor = anchor
        self._anchors = anchors
        self._attached = attached
        self._accept = accept
        self._editor = Editor(anchor.text)
        self._editor.disabled = True

    def body(self) -> ComposeResult:
        yield Label("The chat has")
        yield Static(plain(self._anchor.original[:2000], "$text-accent"), classes="code")
        yield Label(classes="waiting")
        yield self._editor

    def work(self, progress: Progress) -> str:
        from ctxchat.memory.sql.diffusion.suggest import suggest_repair  # It imports torch.

        return suggest_repair(self._anchor, self._anchors, self._attached, progress)

    async def show(self, outcome: str) -> None:
        label = Label("An unverified suggestion. Check it, and correct it if need be.")
        await self.mount(label, before=self._editor)
        self._editor.fill(outcome)

    @on(Waiting.Finished)
    def _let_edit(self) -> None:
        self._editor.disabled = False
        self._editor.focus()

    @on(Editor.Submitted)
    def _submit(self) -> None:
        self.finish(lambda: self._accept(self._editor.text))


def _cell(value: object) -> Text:
    is_number = isinstance(value, int | float)
    style = "dim" if value is None else ""
    return Text(printable(cell_text(value)), style, justify="right" if is_number else None)
