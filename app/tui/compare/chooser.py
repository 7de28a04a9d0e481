"""Picks the columns: strategies, each with any settings of its own."""

from collections.abc import Callable, Sequence

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import HorizontalGroup
from textual.widgets import Input, Label, Select

from ctxchat.app.compare.contenders import MAX_COLUMNS, Contender, as_columns, read_contenders
from ctxchat.app.tui.dialogs import Action
from ctxchat.memory.strategies import STRATEGIES


class Chooser(Action):
    BINDINGS = [Binding("ctrl+s", "save", "Compare")]

    def __init__(
        self, chosen: Sequence[Contender], choose: Callable[[list[Contender]], object]
    ) -> None:
        super().__init__("Strategies to compare", "tab next · ctrl+s compare · esc cancel")
        self._choose = choose
        self._rows = [_row(contender) for contender in chosen[:MAX_COLUMNS]]
        self._rows += [_row(None) for _ in range(MAX_COLUMNS - len(chosen))]

    def body(self) -> ComposeResult:
        yield Label("Two to four. One may stand twice, with other settings, such as:")
        yield Label("budget=1024 compact_after_messages=8 keep_recent=2")
        for row in self._rows:
            yield HorizontalGroup(*row)

    @on(Input.Submitted)
    def action_save(self) -> None:
        rows = (
            f"{strategy.value} {settings.value}"
            for strategy, settings in self._rows
            if not strategy.is_blank()
        )
        self.finish(lambda: self._choose(as_columns(read_contenders(", ".join(rows)))))


def _row(contender: Contender | None) -> tuple[Select[str], Input]:
    """Return the fields for one column's strategy and its settings."""
    strategy = contender.strategy if contender else Select.NULL
    settings = " ".join(contender.assignments) if contender else ""
    return (
        Select.from_values(STRATEGIES, prompt="none", value=strategy, compact=True),
        Input(settings, "as in this chat", compact=True),
    )
