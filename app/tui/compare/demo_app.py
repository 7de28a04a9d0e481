"""`ctxchat demo`: a menu of scenarios, each played on the comparison screen."""

from contextlib import ExitStack

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import OptionList

from ctxchat.app.chat.assistant import Assistant
from ctxchat.app.compare.contenders import Contender, default_columns
from ctxchat.app.compare.recording import Recording
from ctxchat.app.compare.sources import bundled, file_recording
from ctxchat.app.tui.compare.screen import CompareScreen
from ctxchat.app.tui.key_line import KeyLine
from ctxchat.app.tui.text import MUTED, one_line, reported
from ctxchat.app.tui.themed_app import ThemedApp
from ctxchat.memory.core.settings import Settings


class DemoApp(ThemedApp):
    ENABLE_COMMAND_PALETTE = False
    BINDINGS = [Binding("ctrl+q,q", "quit", "Quit", key_display="q")]

    def __init__(
        self,
        assistant: Assistant,
        files: ExitStack,
        recording: Recording | None,
        contenders: list[Contender] | None,
        answers: bool,
        price: float | None,
    ) -> None:
        """Play only `recording` if one is given. `files` keeps chosen scenarios open until exit."""
        super().__init__(assistant.workspace.config)
        self._assistant = assistant
        self._files = files
        self._contenders = contenders
        self._answers = answers
        self._price = price
        self._scenarios = bundled()
        self._only_screen = recording and self._screen_for(recording)

    def compose(self) -> ComposeResult:
        rows = (
            Content("\n").join([one_line(s.title, "bold"), one_line(s.about, MUTED), Content()])
            for s in self._scenarios
        )
        menu = _Menu(*rows, id="scenarios", classes="panel")
        menu.border_title = "What does a model remember? Choose a story"
        yield menu
        yield KeyLine()

    def on_mount(self) -> None:
        if self._only_screen:
            self.push_screen(self._only_screen, lambda _: self.exit())

    @on(OptionList.OptionSelected, "#scenarios")
    def _chosen(self, event: OptionList.OptionSelected) -> None:
        path, workspace = self._scenarios[event.option_index].path, self._assistant.workspace
        with reported(self):
            opened = file_recording(workspace, path, path.read_text("utf-8"))
            screen = self._screen_for(self._files.enter_context(opened))
            self.push_screen(screen, lambda _: event.option_list.action_cursor_down())

    def _screen_for(self, recording: Recording) -> CompareScreen:
        chosen = self._contenders or recording.contenders or default_columns(Settings().strategy)
        return CompareScreen(
            self._assistant,
            recording,
            list(chosen),
            is_demo=True,
            answers=self._answers,
            price=self._price,
        )


class _Menu(OptionList):
    BINDINGS = [Binding("space", "select", "Play"), Binding("escape", "app.quit", show=False)]
