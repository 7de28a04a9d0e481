"""The panels of the comparison, and how a scene is laid out on them."""

import math
from collections.abc import Sequence
from typing import Literal, get_args

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import OptionList, Static

from ctxchat.app.compare.contenders import MAX_COLUMNS
from ctxchat.app.compare.fates import Fate
from ctxchat.app.compare.recording import Recording, Step
from ctxchat.app.compare.scene import Column, Scene
from ctxchat.app.compare.track import Track
from ctxchat.app.compare.verdict import outcome
from ctxchat.app.tui.compare import drawing
from ctxchat.app.tui.prompt_text import COLOURS, coloured
from ctxchat.app.tui.text import MUTED, one_line, plain
from ctxchat.memory.core.prompt import Prompt
from ctxchat.memory.language.text import shorten

Panel = Literal["columns", "probes", "map"]
TALL_ROWS = 32
"""A screen with this many rows has room for taller charts and more text."""
NO_PROBES = "No fact has been pinned or probed up to here. Press n to write a probe."


class ColumnView(VerticalScroll, can_focus=False):
    def __init__(self) -> None:
        super().__init__(classes="panel")
        self.overview, self.prompt = Static(), Static(classes="exact")
        self.prompt.border_title = "exact prompt"
        self._drawn: object = None

    def compose(self) -> ComposeResult:
        yield self.overview
        yield self.prompt

    def show(self, column: Column | None, overview: Content) -> None:
        self.overview.update(overview)
        prompt = column and column.prompt
        self.prompt.display = isinstance(prompt, Prompt)
        if isinstance(prompt, Prompt) and prompt is not self._drawn:
            self.prompt.update(coloured(prompt, reasons=False))
        self._drawn = prompt


class Board(Vertical):
    def __init__(self, recording: Recording) -> None:
        super().__init__()
        self._recording = recording
        self._head = Static(id="head", classes="panel")
        self._head.border_title = one_line(recording.title)
        self._columns = [ColumnView() for _ in range(MAX_COLUMNS)]
        self.probes = OptionList(compact=True)
        self._verdict = Static(id="verdict")
        self._map = Static()
        self._strip = Static(id="strip", classes="panel")
        self._strip.border_subtitle = drawing.legend()
        self._rows: list[Content] = []
        self._panel: Panel | None = None

    def compose(self) -> ComposeResult:
        yield self._head
        yield Horizontal(*self._columns, id="columns")
        with Vertical(id="probes", classes="panel") as probes:
            probes.border_title = "Probes"
            probes.border_subtitle = "enter show its prompts · n new · d delete · a answers"
            yield self._verdict
            yield self.probes
        with VerticalScroll(id="map", classes="panel") as memory_map:
            memory_map.border_title = "Memory map"
            yield self._map
        yield self._strip

    def _open(self, panel: Panel) -> None:
        self._panel = panel
        for name in get_args(Panel):
            self.query_one(f"#{name}").display = name == panel
        self._strip.display = panel == "columns"
        self.screen.set_focus({"probes": self.probes, "map": self.query_one("#map")}.get(panel))

    def on_mount(self) -> None:
        self._open("columns")

    def scroll_columns(self, lines: int) -> None:
        for column in self._columns:
            column.scroll_relative(y=lines, animate=False)

    def show(self, scene: Scene, tracks: Sequence[Track], panel: Panel) -> None:
        names = [track.contender.name for track in tracks]
        fates = [column.fates if column else () for column in scene.columns]
        width = self.size.width - 5  # Inside a panel's border and padding, beside its scroll bar.
        if panel != self._panel:
            self._open(panel)
        self._show_head(scene, names)
        if panel == "map":
            self._map.update(drawing.whole_map(names, fates, width))
        elif panel == "probes":
            self._show_probes(scene, names, width)
        else:
            self._show_columns(scene, tracks)
            self._show_strip(names, fates, width)

    def _show_strip(
        self, names: Sequence[str], fates: Sequence[Sequence[Fate]], width: int
    ) -> None:
        """Squeeze the memory map into one line for each strategy."""
        messages = len(self._recording.history)
        cells = max(width - drawing.name_cells(names)[0].cell_length, 1)
        per_cell = max(math.ceil(messages / cells), 1)
        scale = (
            f"{per_cell} messages a cell; m shows each" if per_cell > 1 else "one cell a message"
        )
        self._strip.border_title = f"Memory map: {scale}"
        gap = " " if 2 * messages <= cells else ""
        self._strip.update(drawing.map_rows(names, fates, per_cell, gap))

    def _show_head(self, scene: Scene, names: Sequence[str]) -> None:
        step, turns = scene.step, len(self._recording.turns)
        where = {
            "turn": f"turn {scene.turn:,} of {turns:,} · message #{step.messages_before + 1}",
            "end": f"after all {turns:,} turns",
        }
        self._head.border_subtitle = where.get(
            step.kind, f"probe after message #{step.messages_before}"
        )
        lines = [one_line(step.caption, "bold $text-accent")] if step.caption else []
        lines += (
            line.truncate(2 * self.size.width, ellipsis=True) for line in self._message_lines(step)
        )
        checks = {
            name: column.check
            for name, column in zip(names, scene.columns, strict=True)
            if column and column.check
        }
        if len(checks) == len(names):
            lines.append(drawing.with_names(outcome(checks), "bold"))
        self._head.update(Content("\n").join(lines))

    def _message_lines(self, step: Step) -> list[Content]:
        """Return the step's message, with the message before it if the screen is tall."""
        if not step.message.strip():
            return [] if step.caption else [plain("The end, with no new message yet.", MUTED)]
        lines = []
        if step.messages_before and not step.fact and self.screen.size.height >= TALL_ROWS:
            before = self._recording.history[step.messages_before - 1]
            line = one_line(f"{before.role} {shorten(before.text, 400)}", MUTED)
            lines.append(line.truncate(self.size.width - 4, ellipsis=True))
        speaker = "probe" if step.fact else "draft" if step.kind == "end" else "user"
        needs = ("  needs ", one_line(step.fact, COLOURS["pins"])) if step.fact else ()
        text = one_line(shorten(step.message, 400))
        return [*lines, Content.assemble((f"{speaker} ", "bold $text-success"), text, *needs)]

    def _show_columns(self, scene: Scene, tracks: Sequence[Track]) -> None:
        width = max(self.size.width // len(tracks) - 5, 8)
        height = 3 if self.screen.size.height >= TALL_ROWS else 1
        ceiling, turns = max(track.settings.budget for track in tracks), len(self._recording.turns)
        for index, view in enumerate(self._columns):
            view.display = index < len(tracks)
        for view, track, column in zip(self._columns, tracks, scene.columns, strict=False):
            view.border_title = one_line(track.contender.name)
            text = plain("…", MUTED)
            if column:
                chart = drawing.chart(column.sizes, turns, ceiling, width, height)
                turn = scene.turn if scene.step.kind == "turn" else 0
                text = drawing.overview(column, turn, chart, width)
            if height > 1:
                # The description always takes three lines, so that the columns stay level.
                about = plain(track.contender.about, MUTED).wrap(width)
                padded = [*about, Content(), Content()][:3]
                text = Content("\n").join([*padded, text])
            view.show(column, text)

    def _show_probes(self, scene: Scene, names: Sequence[str], width: int) -> None:
        lines = [
            drawing.with_names(line, "" if index else "bold")
            for index, line in enumerate(scene.verdict)
        ]
        if scene.probes == []:
            lines.append(plain(NO_PROBES, MUTED))
        self._verdict.update(Content("\n").join(lines))
        self._verdict.display = bool(lines)
        rows = drawing.probe_rows(scene, names, width)
        if scene.probes is not None and rows != self._rows:
            self._rows = rows
            index = self.probes.highlighted or 0
            self.probes.set_options(rows)
            self.probes.highlighted = min(index, len(rows) - 1) if rows else None
