"""Search all chats: by keyword as one types, and by meaning a moment later."""

from dataclasses import dataclass

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.message import Message as Event
from textual.widgets import Input, Label, OptionList

from ctxchat.app.chat.workspace import Workspace
from ctxchat.app.tui.dialogs import Dialog
from ctxchat.app.tui.text import MUTED, one_line, plain
from ctxchat.app.tui.workers import Workers
from ctxchat.memory.core.progress import Progress
from ctxchat.memory.language.terms import keywords, matches, search_terms
from ctxchat.memory.search.all_chats import Result, Results, search

LIMIT = 50


@dataclass
class _Searched(Event):
    text: str
    results: Results | None
    note: str


class SearchScreen(Dialog[Result]):
    """Closes with the message to go to."""

    BINDINGS = [
        Binding("up", "cursor_up", "Earlier result", show=False),
        Binding("down", "cursor_down", "Later result", show=False),
    ]

    def __init__(self, workspace: Workspace, chat: str, work: Workers) -> None:
        super().__init__("Search all chats", "↑↓ choose · enter go there · esc close")
        self._workspace = workspace
        self._chat = chat
        self._assistant = work.assistant
        self._results: list[Result] = []
        self._results_query = ""
        self._searches = work.searches

    def body(self) -> ComposeResult:
        yield Input(placeholder="Words, or what it was about", compact=True)
        yield Label()
        results = OptionList(compact=True)
        results.can_focus = False
        yield results

    def on_unmount(self) -> None:
        self._searches.cancel()

    @on(Input.Changed)
    def _typed(self, event: Input.Changed) -> None:
        self._searches.cancel()
        self._searches.submit("", lambda progress: self._search(event.value, progress))

    def _search(self, text: str, progress: Progress) -> None:
        if not keywords(text):
            self.post_message(_Searched(text, None, ""))
            return
        db, settings = self._workspace.db, self._workspace.settings(self._chat)
        by_keyword = search(db, text, LIMIT)
        embeddings = self._assistant and self._assistant.memory.embeddings(settings, chat="")
        note = "by keyword; searching by meaning…" if embeddings else "by keyword only"
        self.post_message(_Searched(text, by_keyword, note))
        if embeddings:
            results = search(db, text, LIMIT, embeddings.by_segment, progress=progress)
            note = "by keyword and meaning"
            if results.unembedded:
                note += f"; {results.unembedded:,} messages await `ctxchat digest`"
            self.post_message(_Searched(text, results, note))

    @on(_Searched)
    def _show(self, event: _Searched) -> None:
        if event.text != self.query_one(Input).value:
            return
        options = self.query_one(OptionList)
        # Better results must not move the cursor off the one that the user went to.
        chosen = self._results[options.highlighted].message if options.highlighted else None
        self._results = list(event.results.results) if event.results else []
        self._results_query = event.text
        options.set_options(_row(result, event.text) for result in self._results)
        indices = (index for index, result in enumerate(self._results) if result.message == chosen)
        options.highlighted = next(indices, 0) if self._results else None
        count = (
            f"The best {LIMIT}" if len(self._results) == LIMIT else f"{len(self._results)} found"
        )
        self.query_one(Label).update(plain(f"{count} {event.note}" if event.results else ""))

    def action_cursor_up(self) -> None:
        self.query_one(OptionList).action_cursor_up()

    def action_cursor_down(self) -> None:
        self.query_one(OptionList).action_cursor_down()

    @on(Input.Submitted)
    @on(OptionList.OptionSelected)
    def _go(self) -> None:
        index = self.query_one(OptionList).highlighted
        if index is not None and self._results_query == self.query_one(Input).value:
            self.dismiss(self._results[index])


def _row(result: Result, text: str) -> Content:
    line = one_line(result.snippet)
    for start, end in matches(line.plain, search_terms(text) or keywords(text)):
        line = line.stylize("bold $text-warning", start, end)
    message = result.message
    where = f"#{message.position} {message.role} · {message.day} · {result.why} · "
    return Content.assemble(
        line, "\n  ", (where, MUTED), one_line(result.chat.name, "$text-primary")
    )
