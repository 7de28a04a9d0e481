"""Runs on other threads all that the screen must not wait for, and posts the results to it."""

import importlib
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field

from textual.message import Message as Event

from ctxchat.app.chat.assistant import Assistant
from ctxchat.app.chat.background import Background
from ctxchat.app.chat.config import save_choice
from ctxchat.app.chat.read_ahead import read_ahead
from ctxchat.app.chat.snapshot import Snapshot, take_snapshot
from ctxchat.app.chat.turn import Finished, Sent, take_turn
from ctxchat.app.chat.workspace import Workspace
from ctxchat.app.llm.discover import lasting_name
from ctxchat.app.llm.errors import ModelError
from ctxchat.app.tui.text import progress_text
from ctxchat.memory.core.errors import CancelledError, CtxchatError
from ctxchat.memory.core.messages import Message
from ctxchat.memory.core.progress import Progress
from ctxchat.memory.core.prompt import Prompt
from ctxchat.memory.facts.pins.dictionary import Dictionary
from ctxchat.memory.facts.reader.statement import Pair, Passage
from ctxchat.memory.sql.anchors import Anchor
from ctxchat.memory.sql.attachment import Attachment

REPORT_SECONDS = 0.2
CONSOLIDATING = "consolidating"
"""The name of the consolidation task. Other tasks are named by the id of their chat."""


@dataclass
class Turn:
    """A turn under way. The worker fills it in, and the screen reads it."""

    chat: str
    text: str
    instead_of: Message | None
    progress: Progress = field(default_factory=Progress)
    sent: Sent | None = None
    reply: str = ""
    finished: Finished | None = None

    @property
    def is_retry(self) -> bool:
        """Whether the turn asks for another reply to a message that is in the log already."""
        return self.instead_of is not None and self.instead_of.content == self.text

    @property
    def is_logged(self) -> bool:
        return self.sent is not None or self.is_retry


@dataclass
class ModelLoaded(Event):
    error: ModelError | None = None


@dataclass
class TurnSent(Event):
    turn: Turn
    prompt: Prompt


@dataclass
class TurnEnded(Event):
    turn: Turn


@dataclass
class MemoryRead(Event):
    chat: str
    dictionary: Dictionary
    snapshot: Snapshot | None
    """The snapshot is None while there is no model to count tokens with."""
    anchors: Sequence[Anchor] = ()
    attached: Attachment | None = None


@dataclass
class Digested(Event):
    chat: str


@dataclass
class PreviewOutdated(Event):
    """Recall for the draft or a consolidation has ended, so the next prompt may differ."""

    chat: str


@dataclass
class Working(Event):
    what: str


@dataclass
class WorkFailed(Event):
    chat: str
    error: Exception


class Workers:
    def __init__(self, workspace: Workspace, post: Callable[[Event], object]) -> None:
        self._workspace = workspace
        self._post = post
        self._last_report = ("", 0.0)
        self._model = ""
        self._last_consolidated: object = None
        self._prefilled_draft: dict[tuple[str, int | None], str] = {}
        self.assistant: Assistant | None = None
        self.turn: Turn | None = None
        # Each kind of work has a thread, so a preview waits for no reply, nor a reply for a digest.
        self._threads = [
            Background(lambda chat, error: post(WorkFailed(chat, error)), self._report)
            for _ in range(5)
        ]
        self._replies, self._previews, self._digests, self._prefills, self.searches = self._threads

    @property
    def busy(self) -> bool:
        return any(thread.busy for thread in self._threads)

    @property
    def has_model(self) -> bool:
        """Whether a model is loaded, or is being loaded."""
        return bool(self._model)

    def require_assistant(self) -> Assistant:
        if not self.assistant:
            raise CtxchatError("this needs a model's tokenizer; press Ctrl+L to choose one")
        return self.assistant

    def load_model(self, name: str, *, remember: bool = False) -> None:
        def load(_: Progress) -> None:
            try:
                assistant = Assistant.load(self._workspace, name)
            except ModelError as error:
                self._model = self.assistant.name if self.assistant else ""
                self._post(ModelLoaded(error))
                return
            if self.assistant:
                self.assistant.close()
            self.assistant = assistant
            assistant.engine.start()
            self._post(ModelLoaded())
            self._digests.submit("", self._warm_up)
            if remember:
                save_choice("model", lasting_name(name))

        self._model = name
        self._replies.submit("", load)

    def send(self, chat: str, text: str, instead_of: Message | None) -> None:
        turn = self.turn = Turn(chat, text, instead_of, Progress(self._report))
        self._prefills.cancel()
        self.stop_consolidating()
        self._digests.cancel(chat)  # The digest is started again after the reply.
        self._replies.submit(chat, lambda _: self._take_turn(turn))

    def preview(self, chat: str, draft: str) -> None:
        """Post what the panes show of the chat's memory and, given a model, the draft's prompt."""

        def preview(progress: Progress) -> None:
            if self.assistant:
                # Recall is too slow for every key press, so that of the last prefill is shown.
                earlier = self._prefilled_draft.get(self._branch(chat), "") if draft else None
                view = self.assistant.view(chat, draft, progress, recall_for=earlier)
                snapshot = take_snapshot(view)
                dictionary, anchors, attached = view.dictionary, view.anchors, view.attachment
            else:
                workspace, snapshot = self._workspace, None
                anchors = workspace.anchors.in_branch(chat, workspace.history(chat), progress)
                dictionary = workspace.dictionary(chat, progress)
                attached = workspace.attachments.read(chat)
            self._post(MemoryRead(chat, dictionary, snapshot, anchors, attached))

        self._previews.submit(chat, preview)

    def prefill(self, chat: str, draft: str) -> None:
        """Recall for the draft, and have the model read its prompt into the KV cache."""

        def prefill(progress: Progress) -> None:
            if not self.assistant or self.turn:
                return
            branch = self._branch(chat)
            with suppress(CtxchatError):  # The preview meets the same error, and shows it.
                read_ahead(self.assistant, chat, draft, progress)
            self._prefilled_draft = {branch: draft}
            self._post(PreviewOutdated(chat))

        self._prefills.submit(chat, prefill)

    def digest(self, chat: str) -> None:
        def digest(progress: Progress) -> None:
            if self.assistant:
                self.assistant.engine.stop_reading()  # The reader needs the cores first.
                self.assistant.digest(chat, progress)
                self._post(Digested(chat))

        self.stop_consolidating()
        self._digests.submit(chat, digest)

    def consolidate(self, chat: str) -> None:
        """Consolidate the chat's graph, but only once for the same branch and settings."""

        def consolidate(progress: Progress) -> None:
            state = (self._branch(chat), self._workspace.settings(chat))
            if self.assistant and state != self._last_consolidated:
                self.assistant.consolidate(chat, progress)
                self._last_consolidated = state
                self._post(PreviewOutdated(chat))

        self._digests.submit(CONSOLIDATING, consolidate)

    def stop_consolidating(self) -> None:
        self._digests.cancel(CONSOLIDATING)

    def stop(self, chat: str | None = None) -> None:
        """Stop what is being done for one chat, or for all."""
        if self.turn and chat in (self.turn.chat, None):
            self.turn.progress.cancel()
        self.stop_consolidating()
        for thread in (self._previews, self._digests, self._prefills):
            thread.cancel(chat)
        if self.assistant:
            self.assistant.engine.stop_reading()

    def leave(self, chat: str) -> None:
        """Stop the work that only an open chat needs. Its reply and its digest go on."""
        self._previews.cancel(chat)
        self._prefills.cancel(chat)
        self.stop_consolidating()

    def close(self) -> None:
        self.stop()
        for thread in self._threads:
            thread.close()
        if self.assistant:
            self.assistant.close()

    def _branch(self, chat: str) -> tuple[str, int | None]:
        """Return the chat and the id of its last message, which together name the branch."""
        return chat, self._workspace.chats.get(chat).head

    def _take_turn(self, turn: Turn) -> None:
        try:
            if not self.assistant:
                raise CancelledError  # The failure to load has been reported.
            events = take_turn(self.assistant, turn.chat, turn.text, turn.progress, turn.instead_of)
            with closing(events):
                for event in events:
                    match event:
                        case Sent():
                            turn.sent = event
                            self._post(TurnSent(turn, event.prompt))
                        case str():
                            turn.reply += event
                        case Finished():
                            turn.finished = event
        finally:
            self._post(TurnEnded(turn))

    def _report(self, what: str, done: int, total: int) -> None:
        last_what, last_time = self._last_report
        if what != last_what or time.monotonic() - last_time > REPORT_SECONDS:
            self._last_report = (what, time.monotonic())
            self._post(Working(progress_text(what, done, total)))

    def _warm_up(self, progress: Progress) -> None:
        """Load Markdown and the reader now, so that they do not slow down the first reply."""
        importlib.import_module("ctxchat.app.tui.markdown")
        if reader := self._workspace.embedders.reader():
            reader.read(Passage("Hello"), progress.check)
            reader.relate([Pair("", "Hello", "", "", "Hello", "", 1)], progress.check)
