"""Strategies side by side, at any step of a chat or a scenario."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.message import Message as Event
from textual.screen import Screen
from textual.widgets import OptionList, Static

from ctxchat.app.chat.assistant import Assistant
from ctxchat.app.compare.contenders import Contender, default_columns
from ctxchat.app.compare.recording import Recording, Step, chat_recording
from ctxchat.app.compare.saving import save_comparison
from ctxchat.app.compare.scene import Scene
from ctxchat.app.tui.compare.board import Board, Panel
from ctxchat.app.tui.compare.chooser import Chooser
from ctxchat.app.tui.compare.player import Player
from ctxchat.app.tui.dialogs import Form
from ctxchat.app.tui.key_line import KeyLine
from ctxchat.app.tui.keys import named
from ctxchat.app.tui.text import notify, one_line, reported, tell_failure
from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.messages import Message
from ctxchat.memory.core.progress import Progress
from ctxchat.memory.store.probes import Probes

FRAME_SECONDS = 0.05


@dataclass
class _Failed(Event):
    error: Exception


class CompareScreen(Screen[None]):
    AUTO_FOCUS = ""
    BINDINGS = named(
        "compare",
        Binding("space", "play", "Play", tooltip="Play or pause; in a demo, to the next caption"),
        Binding("left", "step(-1)", "Step back", show=False, tooltip="One turn back"),
        Binding("right", "step(1)", "Step", key_display="←→", tooltip="One turn on"),
        Binding("pageup", "step(-10)", "Ten turns back", show=False),
        Binding("pagedown", "step(10)", "Ten turns on", show=False),
        Binding("home", "go(0)", "To the first turn", show=False),
        Binding("end", "go(-1)", "To the end", show=False),
        Binding("up", "scroll(-3)", "Scroll the columns up", show=False),
        Binding("down", "scroll(3)", "Scroll the columns down", show=False),
        Binding("s", "choose", "Strategies", tooltip="Choose the columns and their settings"),
        Binding("a", "answer", "Answers", tooltip="Have the model answer in each column"),
        Binding("p", "panel('probes')", "Probes", tooltip="Check the facts, or go back"),
        Binding("n", "new_probe", "Write a probe", show=False),
        Binding("d", "delete_probe", "Delete a probe of yours", show=False),
        Binding("m", "panel('map')", "Map", tooltip="The whole memory map, or go back"),
        Binding("w", "write", "Save", tooltip="Write a web page or a scenario"),
        Binding("escape", "back", "Back", tooltip="Stop the answers, or go back"),
    )

    def __init__(
        self,
        assistant: Assistant,
        recording: Recording,
        contenders: list[Contender],
        *,
        is_demo: bool = False,
        answers: bool = False,
        price: float | None = None,
    ) -> None:
        """The user's choice of columns is written back to `contenders`.

        With `answers`, the model answers every probe without being asked to.
        """
        super().__init__()
        self._assistant = assistant
        self._contenders = contenders
        self._is_demo = is_demo
        self._always_answers = answers
        self._price = assistant.workspace.config.price if price is None else price
        self.player = Player(
            assistant, recording, contenders, lambda error: self.post_message(_Failed(error))
        )
        self.board = Board(recording)
        self.scene: Scene | None = None
        """The scene that is on the screen now."""
        self._panel: Panel = "columns"
        self._is_answering = False
        self._activity = Static(id="progress")

    def compose(self) -> ComposeResult:
        yield self.board
        yield self._activity
        yield KeyLine()

    def on_mount(self) -> None:
        self.set_interval(FRAME_SECONDS, self._draw_frame)
        self._show("columns")

    def on_unmount(self) -> None:
        self.player.close()

    def on_resize(self) -> None:
        self.scene = None

    @on(_Failed)
    def _failed(self, event: _Failed) -> None:
        self.player.is_playing = False
        tell_failure(self, event.error)

    def _show(self, panel: Panel, *, answers: bool = False) -> None:
        is_probe = panel == "probes" or bool(self.player.step.fact)
        self._panel = panel
        self._is_answering = answers or (self._always_answers and is_probe)
        self.player.build_scene(probes=panel == "probes", answers=self._is_answering)

    def _draw_frame(self) -> None:
        player = self.player
        if (scene := player.scene) and scene is not self.scene and self.board.size:
            self.scene = scene
            self.board.show(scene, player.tracks, self._panel)
        elif player.should_advance:
            self._go_to(player.index + 1)
        hint = "Space goes on" if self._is_demo and not player.is_playing else ""
        status = one_line(player.activity or ("" if player.is_at_end else hint))
        if status != self._activity.content:
            self._activity.update(status)

    # Moving

    def _go_to(self, index: int) -> None:
        was_at_end = self.player.is_at_end
        self.player.go_to(index)
        # A demo shows the probes' results at its end, and the columns everywhere else.
        if self._is_demo and (was_at_end or self.player.is_at_end):
            self._show("probes" if self.player.is_at_end else "columns")
        else:
            self._show(self._panel)

    def action_step(self, turns: int) -> None:
        self.player.is_playing = False
        self._go_to(self.player.index + turns)

    def action_go(self, index: int) -> None:
        self.action_step(index % len(self.player.recording.steps) - self.player.index)

    def action_play(self) -> None:
        player = self.player
        if player.is_playing:
            player.is_playing = False
            if self._is_demo:  # In a demo, pausing skips to the next caption.
                self._go_to(player.next_stop or len(player.recording.steps))
        elif player.is_at_end and self._is_demo:
            if not player.is_saving:
                self.dismiss()
        else:
            is_over = not self._is_demo and player.index >= len(player.recording.turns) - 1
            player.is_playing = True
            if self._panel == "probes":
                self._panel = "columns"
            self._go_to(0 if is_over else player.index + 1)

    def action_scroll(self, lines: int) -> None:
        self.board.scroll_columns(lines)

    def action_panel(self, panel: Panel) -> None:
        self.player.probe = None
        if panel != "map":
            self.player.is_playing = False
        self._show("columns" if self._panel == panel else panel)

    def action_back(self) -> None:
        if self.player.is_saving:
            self.player.stop_saving()
            notify(self, "Stopped before the file was written; press w to try again.", "warning")
        elif self._is_answering and self.player.is_busy:
            self._is_answering = False
            self.player.build_scene(probes=self._panel == "probes", answers=False)
        elif self.player.probe:
            self.player.probe = None
            self._show("probes")
        elif self._panel != "columns" and not (self._is_demo and self.player.is_at_end):
            self._show("columns")
        else:
            self.dismiss()

    # Strategies, answers and probes

    def action_choose(self) -> None:
        def choose(contenders: list[Contender]) -> None:
            self.player.choose(contenders)
            self._contenders[:] = contenders
            self._show(self._panel)

        self.player.is_playing = False
        self.app.push_screen(Chooser(self._contenders, choose))

    def action_answer(self) -> None:
        self.player.is_playing = False
        if self._panel == "probes":
            self._show("probes", answers=True)
        elif self.player.step.message.strip():
            self._show("columns", answers=True)
        else:
            notify(
                self, "There is no message here to answer; go back a turn, or press p for probes."
            )

    @property
    def _highlighted(self) -> Step | None:
        rows = (self.scene and self.scene.probes) or ()
        index = self.board.probes.highlighted
        if self._panel != "probes" or index is None or index >= len(rows):
            return None
        probe, _ = rows[index]
        return probe

    @on(OptionList.OptionSelected)
    def _open_probe(self) -> None:
        if probe := self._highlighted:
            self.player.probe = probe
            self._show("columns")

    def action_new_probe(self) -> None:
        recording = self.player.recording

        def save(question: str, fact: str) -> None:
            known = recording.steps[self.player.index].messages_before
            probe = recording.checked_probe(question, fact, known)
            Probes(recording.db).add(recording.chat, probe)
            self.player.probe = Step.for_probe("written", known, probe)
            self._show("columns")

        self.player.is_playing = False
        fields = {"Question": "", "The fact that its answer needs, as the chat has it": ""}
        self.app.push_screen(Form("New probe", fields, save))

    def action_delete_probe(self) -> None:
        with reported(self):
            if not (probe := self._highlighted) or probe.kind != "written":
                raise CtxchatError(
                    "only a probe that you wrote can be deleted; press p to pick one"
                )
            recording = self.player.recording
            Probes(recording.db).remove(recording.chat, probe.probe)
            recording.extra_probes = [p for p in recording.extra_probes if p != probe.probe]
            self._show("probes")

    def action_write(self) -> None:
        def write(path: Path, progress: Progress) -> None:
            save_comparison(path, self.player.tracks, self._assistant.name, self._price, progress)
            notify(self, f"Wrote {path.absolute()}")

        def save(name: str) -> None:
            # `Path.expanduser` would raise for a name such as `~nobody`.
            path = Path(os.path.expanduser(name.strip()))  # noqa: PTH111
            if self.player.is_saving:
                raise CtxchatError("the last file is still being made; try again in a moment")
            if not name.strip() or os.path.lexists(path):
                raise CtxchatError("give the name of a file that does not exist yet")
            self.player.save(partial(write, path))
            self._show(self._panel)

        self.player.is_playing = False
        fields = {"File: a page if it ends in .html, or else a scenario": "comparison.html"}
        self.app.push_screen(Form("Save, with secrets masked", fields, save))


def screen_for_chat(
    assistant: Assistant,
    chat: str,
    draft: str,
    selected: Message | None,
    contenders: list[Contender],
) -> CompareScreen:
    """Return a screen at the selected message's turn, or else at the draft or the last turn."""
    workspace = assistant.workspace
    recording = chat_recording(workspace, workspace.chats.get(chat), draft)
    try:
        for contender in contenders:
            recording.settings_for(contender)
    except CtxchatError:  # The contenders were chosen for a chat with other settings.
        contenders.clear()
    if not contenders:
        contenders.extend(default_columns(workspace.settings(chat).strategy))
    if selected:
        position = selected.position
    else:
        position = len(recording.history) + (1 if draft.strip() else 0)
    screen = CompareScreen(assistant, recording, contenders)
    screen.player.go_to(sum(step.messages_before < position for step in recording.steps) - 1)
    return screen
