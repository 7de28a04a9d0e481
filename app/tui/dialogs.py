"""Small dialogs. One that cannot save says why and stays open, so nothing typed is lost."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from textual import on
from textual.app import ComposeResult
from textual.await_complete import AwaitComplete
from textual.binding import Binding
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Label, Static

from ctxchat.app.tui.editor import Editor
from ctxchat.app.tui.text import plain, sentence
from ctxchat.memory.errors import CtxchatError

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
        """Two presses of Enter can arrive together, and the second must close nothing else."""
        return super().dismiss(result) if self.is_active else AwaitComplete()

    def complain(self, problem: str) -> None:
        line = self.query_one(".problem", Static)
        line.update(plain(sentence(problem)))
        line.display = bool(problem)


class Confirm(Dialog[bool]):
    BINDINGS = [Binding("y", "dismiss(True)", "Yes"), Binding("n", "dismiss", "No")]

    def __init__(self, title: str, question: str) -> None:
        super().__init__(title, "y yes · n no")
        self._question = question

    def body(self) -> ComposeResult:
        yield Static(plain(self._question))


class Form(Dialog[bool]):
    """Asks for one text for each label, and passes them to `save`."""

    def __init__(self, title: str, fields: Mapping[str, str], save: Callable[..., object]) -> None:
        super().__init__(title, "enter save · ctrl+j new line · esc cancel")
        self._fields = fields
        self._save = save

    def body(self) -> ComposeResult:
        for label, text in self._fields.items():
            yield Label(label)
            yield Editor(text)

    def on_mount(self) -> None:
        # An existing pin is usually opened for its value.
        editors = self.query(Editor)
        (editors.last() if editors.first().text else editors.first()).focus()

    @on(Editor.Submitted)
    def _submit(self) -> None:
        if not self.is_active:
            return
        editors = list(self.query(Editor))
        if self.focused is not editors[-1] and not editors[-1].text:
            editors[-1].focus()
            return
        try:
            self._save(*(editor.text for editor in editors))
        except CtxchatError as error:
            self.complain(str(error))
        else:
            self.dismiss(True)
