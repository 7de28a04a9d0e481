"""Small dialogs. One that cannot save says why and stays open, so nothing typed is lost."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from textual import on
from textual.app import ComposeResult
from textual.await_complete import AwaitComplete
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Label, OptionList, Static

from ctxchat.app.tui.editor import Editor
from ctxchat.app.tui.text import plain, sentence
from ctxchat.memory.core.errors import CtxchatError

T = TypeVar("T")


class Dialog(ModalScreen[T]):
    """A titled box with a line for errors, and its keys along the bottom."""

    DEFAULT_CLASSES = "dialog"
    BINDINGS = [Binding("escape", "dismiss", "Close")]

    def __init__(self, title: str, keys: str) -> None:
        super().__init__()
        self._heading = title
        self._keys = keys

    def compose(self) -> ComposeResult:
        with Vertical(classes="box") as box:
            box.border_title = plain(self._heading)
            box.border_subtitle = plain(self._keys)
            yield from self.body()
            yield Static(classes="problem")

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def dismiss(self, result: T | None = None) -> AwaitComplete:
        """Close only once: two presses of Enter can arrive together."""
        return super().dismiss(result) if self.is_active else AwaitComplete()

    def show_problem(self, problem: str) -> None:
        line = self.query_one(".problem", Static)
        line.update(plain(sentence(problem)))
        line.display = bool(problem)


class Action(Dialog[bool]):
    """A dialog that does something, and closes with True if that worked."""

    def finish(self, action: Callable[[], object]) -> None:
        """Run the action and close, or show its error and stay open."""
        try:
            if self.is_active:
                action()
                self.dismiss(True)
        except CtxchatError as error:
            self.show_problem(str(error))


class Confirm(Dialog[bool]):
    BINDINGS = [Binding("y", "dismiss(True)", "Yes"), Binding("n", "dismiss", "No")]

    def __init__(self, title: str, question: str) -> None:
        super().__init__(title, "y yes · n no")
        self._question = question

    def body(self) -> ComposeResult:
        yield Static(plain(self._question))


class Form(Action):
    """Asks for one text for each label, and passes them to `save`."""

    def __init__(self, title: str, fields: Mapping[str, str], save: Callable[..., object]) -> None:
        super().__init__(title, "enter save · ctrl+j new line · esc cancel")
        self._fields = fields
        self._save = save

    def body(self) -> ComposeResult:
        for label, text in self._fields.items():
            yield Label(plain(label))
            yield Editor(text)

    def on_mount(self) -> None:
        # A form that is filled in is usually opened for its last field, such as a pin's value.
        editors = self.query(Editor)
        (editors.last() if editors.first().text else editors.first()).focus()

    @on(Editor.Submitted)
    def _submit(self) -> None:
        editors = list(self.query(Editor))
        if self.focused is not editors[-1] and not editors[-1].text:
            editors[-1].focus()
            return
        self.finish(lambda: self._save(*(editor.text for editor in editors)))


class Picker(Action):
    """Lists rows, and passes the index of the chosen one to `choose`."""

    def __init__(
        self, title: str, verb: str, rows: Sequence[Content], choose: Callable[[int], object]
    ) -> None:
        super().__init__(title, f"enter {verb} · esc close")
        self._rows = rows
        self._choose = choose

    def body(self) -> ComposeResult:
        if self._rows:
            yield OptionList(*self._rows, compact=True)
        else:
            yield Label("There is nothing yet.")

    @on(OptionList.OptionSelected)
    def _chosen(self, event: OptionList.OptionSelected) -> None:
        self.finish(lambda: self._choose(event.option_index))
