"""All that the screen must not wait for. Results come back as messages."""

import importlib
import time
from collections.abc import Callable, Sequence
from contextlib import closing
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
from ctxchat.app.tui.text import doing
from ctxchat.memory.core.errors import CancelledError, CtxchatError
from ctxchat.memory.core.messages import Message
from ctxchat.memory.core.progress import Progress
from ctxchat.memory.facts.pins.dictionary import Dictionary
from ctxchat.memory.facts.reader.statement import Pair, Passage
from ctxchat.memory.sql.anchors import Anchor
from ctxchat.memory.sql.attachment import Attachment
from ctxchat.memory.view import Prefill

REPORT_SECONDS = 0.2
CONSOLIDATING = "consolidating"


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
        """Whether the text is in the log already."""
        return self.instead_of is not None and self.instead_of.content == self.text


@dataclass
class ModelLoaded(Event):
    error: ModelError | None = None


@dataclass
class TurnSent(Event):
    turn: Turn


@dataclass
class TurnEnded(Event):
    turn: Turn


@dataclass
class MemoryRead(Event):
    chat: str
    dictionary: Dictionary
    snapshot: Snapshot | None
    """None while there is no model to count tokens."""
    anchors: Sequence[Anchor] = ()
    attached: Attachment | None = None


@dataclass
class Digested(Event):
    chat: str


@dataclass
class Recalled(Event):
    """Recall has caught up with the draft."""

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
        self._reported = ("", 0.0)
        self._model = ""
        self._consolidated: object = None
        self.assistant: Assistant | None = None
        self.turn: Turn | None = None
        self._prefill: dict[tuple[str, int | None], Prefill] = {}
        # A thread each, so that a preview waits for no reply and a reply for no summary.
        self._threads = [
            Background(lambda chat, error: post(WorkFailed(chat, error)), self._report)
            for _ in range(5)
        ]
        self._replies, self._previews, self._digests, self._readings, self.searches = self._threads

    @property
    def busy(self) -> bool:
        return any(thread.busy for thread in self._threads)

    @property
    def has_model(self) -> bool:
        return bool(self._model)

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
        self._readings.cancel()
        self.stop_consolidating()
        self._digests.cancel(chat)  # It is taken up again after the reply.
        self._replies.submit(chat, lambda _: self._take(turn))

    def read_memory(self, chat: str, draft: str) -> None:
        def read(progress: Progress) -> None:
            if self.assistant:
                # Recall is too dear for every key press, so it follows the draft at its pauses.
                prefill = self._given(chat) if draft else None
                snapshot = take_snapshot(
                    self.assistant.view(chat, draft, progress, prefill=prefill)
                )
                view = snapshot.view
                self._post(
                    MemoryRead(chat, view.dictionary, snapshot, view.anchors, view.attachment)
                )
            else:
                workspace = self._workspace
                anchors = workspace.anchors.in_branch(chat, workspace.history(chat), progress)
                dictionary, attached = (
                    workspace.dictionary(chat, progress),
                    workspace.attachments.read(chat),
                )
                self._post(MemoryRead(chat, dictionary, None, anchors, attached))

        self._previews.submit(chat, read)

    def read_ahead(self, chat: str, draft: str) -> None:
        def read(progress: Progress) -> None:
            if self.assistant and not self.turn:
                before, place = self._given(chat) if draft else None, self._place(chat)
                try:
                    self._prefill = {
                        place: read_ahead(self.assistant, chat, draft, before, progress)
                    }
                except CtxchatError:  # The preview meets the same error, and shows it.
                    self._prefill = {place: Prefill(query=draft)}
                self._post(Recalled(chat))

        self._readings.submit(chat, read)

    def digest(self, chat: str) -> None:
        def digest(progress: Progress) -> None:
            if self.assistant:
                self.assistant.digest(chat, progress)
                self._post(Digested(chat))

        self.stop_consolidating()
        self._digests.submit(chat, digest)

    def consolidate(self, chat: str) -> None:
        """Once for each state of a chat, so that an idle screen stays idle."""

        def consolidate(progress: Progress) -> None:
            place = (self._place(chat), self._workspace.settings(chat))
            if self.assistant and place != self._consolidated:
                self.assistant.consolidate(chat, progress)
                self._consolidated = place
                self._post(Recalled(chat))

        self._digests.submit(CONSOLIDATING, consolidate)

    def stop_consolidating(self) -> None:
        self._digests.cancel(CONSOLIDATING)

    def stop(self, chat: str | None = None) -> None:
        """Stop what is being done for one chat, or for all."""
        if self.turn and chat in (self.turn.chat, None):
            self.turn.progress.cancel()
        self.stop_consolidating()
        for thread in (self._previews, self._digests, self._readings):
            thread.cancel(chat)
        if self.assistant:
            self.assistant.engine.stop_reading()

    def leave(self, chat: str) -> None:
        """The chat is no longer shown. Its reply and summaries go on."""
        self._previews.cancel(chat)
        self._readings.cancel(chat)
        self.stop_consolidating()

    def close(self) -> None:
        self.stop()
        for thread in self._threads:
            thread.close()
        if self.assistant:
            self.assistant.close()

    def _place(self, chat: str) -> tuple[str, int | None]:
        return chat, self._workspace.chats.get(chat).head

    def _given(self, chat: str) -> Prefill:
        """What the model was given for the draft. It is void once the branch has moved on."""
        return self._prefill.get(self._place(chat), Prefill(query=""))

    def _take(self, turn: Turn) -> None:
        try:
            if not self.assistant:
                raise CancelledError  # The failure to load has been reported.
            prefill = self._given(turn.chat)
            events = take_turn(
                self.assistant, turn.chat, turn.text, turn.progress, turn.instead_of, prefill
            )
            with closing(events):
                for event in events:
                    match event:
                        case Sent():
                            turn.sent = event
                            self._post(TurnSent(turn))
                        case str():
                            turn.reply += event
                        case Finished():
                            turn.finished = event
        finally:
            self._post(TurnEnded(turn))

    def _report(self, what: str, done: int, total: int) -> None:
        before, at = self._reported
        if what != before or time.monotonic() - at > REPORT_SECONDS:
            self._reported = (what, time.monotonic())
            self._post(Working(doing(what, done, total)))

    def _warm_up(self, progress: Progress) -> None:
        """Start-up left these out. At the first turn, they would take a core from the model."""
        importlib.import_module("ctxchat.app.tui.markdown")
        if reader := self._workspace.embedders.reader():
            reader.read(Passage("Hello"), progress.check)
            reader.relate([Pair("", "Hello", "", "", "Hello", "", 1)], progress.check)
