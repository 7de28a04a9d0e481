"""One turn: choose the prompt, commit the message, stream the reply, store it."""

import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

from msgspec.structs import replace

from ctxchat.app.chat.assistant import Assistant
from ctxchat.app.chat.reuse import reuse_for
from ctxchat.app.chat.workspace import Workspace
from ctxchat.app.llm.wire import Done, Sampling, Started, Text
from ctxchat.memory.assembly.assembler import assemble
from ctxchat.memory.core.errors import CancelledError, CtxchatError
from ctxchat.memory.core.messages import Message, Status, check_length
from ctxchat.memory.core.progress import UNWATCHED, Progress
from ctxchat.memory.core.prompt import Prompt
from ctxchat.memory.prompt_log import log_prompt
from ctxchat.memory.strategies import select

SAVE_SECONDS = 0.25
"""At most this much of a streaming reply is lost if the program is killed."""


@dataclass(frozen=True)
class Sent:
    """The message is on disk, and the model is about to start."""

    message: Message
    prompt: Prompt


@dataclass(frozen=True)
class Finished:
    reply: Message
    prompt: Prompt
    reused_tokens: int
    first_token_s: float
    tokens_per_s: float | None

    @property
    def evaluated_tokens(self) -> int:
        return self.prompt.tokens - self.reused_tokens


TurnEvent = Sent | str | Finished


def take_turn(
    assistant: Assistant,
    chat: str,
    text: str,
    progress: Progress = UNWATCHED,
    instead_of: Message | None = None,
) -> Generator[TurnEvent, None, None]:
    """Yield `Sent`, the pieces of the reply, and `Finished`.

    `instead_of` branches at an earlier message of the user's: with other text the turn is an edit,
    and with the same text it regenerates the reply. Before `Sent`, an error leaves the chat as it
    was. After `Sent`, whatever there is of the reply is stored.
    """
    began = time.perf_counter()
    if not text.strip():
        raise CtxchatError("the message is empty; type something to send")
    check_length(text)
    workspace = assistant.workspace
    with workspace.locked(chat, progress):
        history, message = _locate_turn(workspace, chat, text, instead_of)
        assistant.engine.stop_reading()  # The embedder needs the cores for a moment.
        view = assistant.view(chat, text, progress, history)
        selection = select(view)
        prompt = assemble(selection, assistant.memory.tokenizer, view.settings)
        choosing_seconds = time.perf_counter() - began
        if not message:
            with workspace.db.write():
                message = workspace.log.append(chat, history[-1] if history else None, "user", text)
                workspace.chats.name_after(chat, text)
        yield Sent(message, prompt)

        settings = view.settings
        # With a fixed seed, a regenerated reply would otherwise be the same again.
        attempt = len(workspace.log.children(chat, message.id))
        seed = None if settings.seed is None else settings.seed + attempt
        sampling = Sampling(
            settings.max_reply, settings.temperature, settings.top_p, settings.repeat_penalty, seed
        )
        reply = _Reply(workspace, chat, message, prompt)
        reuse = reuse_for(workspace, view, prompt, message)
        events = assistant.engine.generate(prompt.ids, sampling, progress.check, reuse=reuse)
        reused, first_token_at = 0, 0.0
        # The prompt is logged last, so that the reply does not wait, and also after an error.
        with ExitStack() as ending, closing(events), reply.saved_on_error():
            ending.callback(log_prompt, workspace.db, view, selection, prompt, choosing_seconds)
            for event in events:
                match event:
                    case Started():
                        reused = event.reused
                        prompt = reply.prompt = replace(prompt, spliced=event.spliced)
                    case Text():
                        first_token_at = first_token_at or time.perf_counter()
                        reply.add(event.text)
                        yield event.text
                    case Done():
                        ended = time.perf_counter()
                        speed = (
                            (event.tokens - 1) / (ended - first_token_at)
                            if first_token_at
                            else None
                        )
                        stored = reply.save(event.ending)
                        finished = Finished(
                            stored, prompt, reused, (first_token_at or ended) - began, speed
                        )
    yield finished


def _locate_turn(
    workspace: Workspace, chat: str, text: str, instead_of: Message | None
) -> tuple[Sequence[Message], Message | None]:
    """Return the history before this turn's message, and the message if it is stored already."""
    if instead_of:
        history = workspace.log.path(instead_of.parent)
        return history, instead_of if instead_of.content == text else None
    history = workspace.history(chat)
    if history and history[-1].role == "user" and history[-1].content == text:
        return history[:-1], history[-1]  # The message got no reply, and is sent again.
    return history, None


class _Reply:
    """A reply that is written to the log as it grows."""

    def __init__(self, workspace: Workspace, chat: str, message: Message, prompt: Prompt) -> None:
        self._log = workspace.log
        self._chat = chat
        self._message = message
        self.prompt = prompt
        self._text = ""
        self._stored: Message | None = None
        self._saved_at = -SAVE_SECONDS

    def add(self, piece: str) -> None:
        self._text += piece
        if time.monotonic() - self._saved_at >= SAVE_SECONDS:
            self.save("partial")

    def save(self, status: Status) -> Message:
        if self._stored:
            self._stored = self._log.extend_reply(self._stored, self._text, status)
        else:
            self._stored = self._log.append(
                self._chat,
                self._message,
                "assistant",
                self._text,
                status=status,
                prompt=self.prompt,
            )
        self._saved_at = time.monotonic()
        return self._stored

    @contextmanager
    def saved_on_error(self) -> Iterator[None]:
        """Store what there is of the reply if its stream breaks off, for any reason."""
        try:
            yield
        except BaseException as error:
            if self._text:
                on_purpose = isinstance(error, CancelledError | GeneratorExit | KeyboardInterrupt)
                self.save("stopped" if on_purpose else "partial")
            raise
