"""Choose a model from this machine or the catalogue, downloading it if need be."""

from dataclasses import dataclass

from rich.filesize import decimal
from textual import on, work
from textual.app import ComposeResult
from textual.await_complete import AwaitComplete
from textual.content import Content
from textual.message import Message
from textual.widgets import Input, Label, OptionList, ProgressBar

from ctxchat.app.llm.catalogue import (
    CHAT_MODELS,
    RECALL_MODELS,
    Entry,
    comes_with,
    entry_named,
    fallback_for,
)
from ctxchat.app.llm.discover import Offer, offers, recall_offers
from ctxchat.app.llm.download import Download, Step
from ctxchat.app.llm.errors import ModelError
from ctxchat.app.tui.dialogs import Dialog
from ctxchat.app.tui.text import MUTED, one_line


@dataclass
class _DownloadAdvanced(Message):
    entry: Entry
    step: Step


@dataclass
class _DownloadEnded(Message):
    entry: Entry
    error: ModelError | None


class ModelsScreen(Dialog[str]):
    """Closes with the name or the path of the chosen model."""

    def __init__(self, problem: str, has_model: bool) -> None:
        super().__init__("Choose a model", "enter choose · tab type a path · esc cancel")
        self._problem = problem
        self._has_model = has_model
        self._offers: list[Offer] = offers() + recall_offers()
        self._downloaded_model: str | None = None
        self._download: Download | None = None

    def body(self) -> ComposeResult:
        yield Label("It runs on this machine. A download is the only use of the network.")
        width = min(max(len(offer.name) for offer in self._offers), 36)
        rows = [
            Content.assemble(
                one_line(offer.name, "bold").truncate(width, ellipsis=True, pad=True),
                f"  {decimal(offer.size):>9}  ",
                (offer.status, "$text-success" if offer.path else MUTED),
            )
            for offer in self._offers
        ]
        yield OptionList(*rows, compact=True)
        yield Input(placeholder="or the path of a GGUF file", compact=True)
        yield Label(id="step", classes="download")
        yield ProgressBar(classes="download")

    def on_mount(self) -> None:
        self.show_problem(self._problem)

    def on_unmount(self) -> None:
        if self._download:
            self._download.cancel()

    @on(Input.Submitted)
    def _typed(self, event: Input.Submitted) -> None:
        # File managers put quotes around a path that is dragged or copied.
        if path := event.value.strip().strip("'\""):
            self.dismiss(path)

    @on(OptionList.OptionSelected)
    def _picked(self, event: OptionList.OptionSelected) -> None:
        offer = self._offers[event.option_index]
        if offer.path:
            self.dismiss(offer.name)
        elif not self._download:
            self._start_download(entry_named(offer.name))

    def _start_download(self, entry: Entry) -> None:
        self._download = Download(entry)
        self.show_problem("")
        self.add_class("downloading")
        self.post_message(_DownloadAdvanced(entry, Step("Downloading", 0, entry.download_bytes)))
        self._run_download(entry, self._download)

    def dismiss(self, result: str | None = None) -> AwaitComplete:
        """A chat model that was downloaded is used, even if what comes with it is cancelled."""
        return super().dismiss(result or self._downloaded_model)

    @work(thread=True)
    def _run_download(self, entry: Entry, download: Download) -> None:
        try:
            for step in download:
                self.post_message(_DownloadAdvanced(entry, step))
        except ModelError as error:
            self.post_message(_DownloadEnded(entry, error))
        else:
            self.post_message(_DownloadEnded(entry, None))

    @on(_DownloadAdvanced)
    def _show_step(self, event: _DownloadAdvanced) -> None:
        what, done, total = event.step
        size = f": {decimal(done)} of {decimal(total)}" if total else "…"
        self.query_one("#step", Label).update(f"{what} {event.entry.name}{size}")
        self.query_one(ProgressBar).update(total=total, progress=done)

    @on(_DownloadEnded)
    def _download_ended(self, event: _DownloadEnded) -> None:
        self._download = None
        self.remove_class("downloading")
        names = [offer.name for offer in self._offers]
        if not event.error:
            if event.entry in CHAT_MODELS:
                self._downloaded_model = event.entry.name
            if extras := comes_with(event.entry):
                self._start_download(extras[0])
            elif self._downloaded_model or self._has_model:
                self.dismiss()
            else:  # A chat model has yet to be chosen.
                self._offers = offers()
                self.call_later(self.recompose)
        elif event.entry in RECALL_MODELS:
            self.show_problem(f"{event.error}. Press Esc to go on without it.")
        elif (other := fallback_for(event.entry)) and other.name in names:
            self.query_one(OptionList).highlighted = names.index(other.name)
            self.show_problem(f"{event.error}. Press Enter for {other.name} instead.")
        else:
            self.show_problem(f"{event.error}. Try again later, or give the path of a GGUF file.")
