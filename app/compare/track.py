"""Replays a recording with one contender. It only reads views, so the chat never changes."""

from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import NamedTuple

from cachetools import LRUCache

from ctxchat.app.chat.assistant import Assistant, Summariser
from ctxchat.app.compare.contenders import Contender
from ctxchat.app.compare.facts import blocks_with, is_in_answer
from ctxchat.app.compare.fates import MEANINGS, Fate, fate_in, fates_of
from ctxchat.app.compare.recording import Recording, Step
from ctxchat.app.llm.hosted import HostedCounter
from ctxchat.app.llm.wire import Sampling, Text
from ctxchat.memory.assembly.assembler import assemble
from ctxchat.memory.core.errors import CtxchatError, DoesNotFitError, SettingsError
from ctxchat.memory.core.progress import Progress
from ctxchat.memory.core.prompt import Prompt, shared_length
from ctxchat.memory.core.thinking import split_thinking
from ctxchat.memory.extractors import Extractors
from ctxchat.memory.strategies import select
from ctxchat.memory.upkeep import embed_project, upkeep_for
from ctxchat.memory.view import Memory, View

ANSWER_TOKENS = 128
CACHED_PROMPTS = 256


class PromptSize(NamedTuple):
    tokens: int
    evaluated: int
    """The tokens that the model must evaluate, because they are not in its KV cache."""
    billed: int


@dataclass(frozen=True)
class Check:
    """How one probe went for one contender."""

    found_as: Fate | None
    """How the fact reached the prompt, if it did."""
    answer: str | None
    """This is None until the model has answered."""
    in_answer: bool | None

    @property
    def in_prompt(self) -> bool:
        return self.found_as is not None


class Track:
    def __init__(
        self,
        recording: Recording,
        contender: Contender,
        assistant: Assistant,
        hosted: HostedCounter,
    ) -> None:
        self.recording = recording
        self.contender = contender
        self._assistant = assistant
        self.hosted = hosted
        self._tokenizer = tokenizer = assistant.memory.tokenizer
        try:
            self.settings = recording.settings_for(contender).fitted_to_context(tokenizer.context)
        except SettingsError as error:
            raise SettingsError(f"{contender.name}: {error}") from None
        embedders = assistant.workspace.embedders
        # Each track has its own memory, since a memory resumes its work from its latest view.
        self._memory = Memory(
            recording.db, tokenizer, embedders, Extractors(recording.db, embedders.reader)
        )
        self._is_embedded = False
        self._prompts: LRUCache[Step, Prompt | CtxchatError] = LRUCache(CACHED_PROMPTS)
        self._kv_cache: dict[bool, tuple[Prompt, str]] = {}
        self.sizes: list[PromptSize | None] = []
        """The prompt's size at each turn measured so far, or None if it would be refused."""
        self.answers: dict[Step, str] = {}

    def prompt(self, step: Step, progress: Progress) -> Prompt | CtxchatError:
        """Return what would be sent at the step, or the error that says why nothing would."""
        if (result := self._prompts.get(step)) is None:
            try:
                result = self._build(step, progress)
            except (DoesNotFitError, SettingsError) as refusal:
                # A copy is cached, since the error's traceback would keep whole views alive.
                result = type(refusal)(*refusal.args)
            self._prompts[step] = result
        return result

    def fates(self, step: Step, progress: Progress) -> list[Fate]:
        return fates_of(
            self._prompt_or_none(step, progress), self.recording.history[: step.messages_before]
        )

    def found_as(self, fact: str, step: Step, progress: Progress) -> Fate | None:
        """Return how the fact reached the step's prompt, or None if it did not."""
        if not (prompt := self._prompt_or_none(step, progress)):
            return None
        history = self.recording.history
        fates = {fate_in(block, prompt, history) for block in blocks_with(fact, prompt)}
        return next((fate for fate in MEANINGS if fate in fates), None)

    def check(self, probe: Step, progress: Progress) -> Check:
        answer = self.answers.get(probe)
        in_answer = None if answer is None else is_in_answer(probe.fact, answer)
        return Check(self.found_as(probe.fact, probe, progress), answer, in_answer)

    def measure(self, turns: int, progress: Progress) -> None:
        """Extend `sizes` to this many turns."""
        with suppress(SettingsError):  # The same error then refuses each turn below.
            self._embed(progress)
        for step in self.recording.turns[len(self.sizes) : turns]:
            progress.report(f"Replaying with {self.contender.name}", len(self.sizes), turns)
            prompt = self._prompt_or_none(step, progress.quiet())
            self.sizes.append(self._size(prompt, step) if prompt else None)

    def answer(
        self, step: Step, progress: Progress, on_text: Callable[[str], object] = lambda _: None
    ) -> None:
        """Put the model's reply in `answers`, and call `on_text` with the reply as it grows.

        Decoding is greedy, so two answers differ only if their prompts do.
        """
        if step in self.answers:
            return
        text = ""
        if prompt := self._prompt_or_none(step, progress):
            max_tokens = min(self.settings.max_reply, ANSWER_TOKENS)
            penalty = self.settings.repeat_penalty
            sampling = Sampling(max_tokens, temperature=0, top_p=1, repeat_penalty=penalty, seed=0)
            events = self._assistant.engine.generate(prompt.ids, sampling, progress.check)
            with closing(events):
                for event in events:
                    if isinstance(event, Text):
                        text += event.text
                        on_text(text)
        self.answers[step] = split_thinking(text).answer.strip()

    def _prompt_or_none(self, step: Step, progress: Progress) -> Prompt | None:
        prompt = self.prompt(step, progress)
        return prompt if isinstance(prompt, Prompt) else None

    def _build(self, step: Step, progress: Progress) -> Prompt:
        self._embed(progress)
        view = self._view(step, progress)
        selection = select(view)
        if selection.plan and self.settings.summaries == "model":
            summariser = Summariser(self._assistant.engine, progress)
            view.summaries.improve(selection.plan.spans, summariser)
            selection = select(view)
        return assemble(selection, self._tokenizer, self.settings)

    def _embed(self, progress: Progress) -> None:
        """Embed the whole chat once, as a live chat is embedded between turns.

        No step learns of later messages from this, since a vector depends only on its own message.
        """
        if not self._is_embedded:
            view = self._view(Step("end", len(self.recording.history), ""), progress)
            if upkeep_for(view).embeds:
                embed_project(view)
            self._is_embedded = True

    def _view(self, step: Step, progress: Progress) -> View:
        recording = self.recording
        history = recording.history[: step.messages_before]
        following = recording.message_after(step.messages_before)
        return self._memory.view(
            recording.chat, history, self.settings, step.message, progress, replayed=following
        )

    def _size(self, prompt: Prompt, step: Step) -> PromptSize:
        """Measure the prompt of the next turn, simulating the model's KV cache.

        The cache holds the latest prompt with recall and the latest without, each with its reply.
        """
        reused = 0
        for cached, reply in self._kv_cache.values():
            shared = shared_length(cached.ids, prompt.ids)
            if prompt.text.startswith(cached.text + reply):
                shared += self._tokenizer.count(reply)
            reused = max(reused, shared)
        following = self.recording.history[step.messages_before + 1 : step.messages_before + 2]
        reply = "".join(message.text for message in following if message.role == "assistant")
        self._kv_cache[prompt.has_recall] = (prompt, reply)
        return PromptSize(prompt.tokens, max(prompt.tokens - reused, 1), self.hosted.billed(prompt))


def tracks_for(
    recording: Recording, contenders: Sequence[Contender], assistant: Assistant
) -> list[Track]:
    hosted = HostedCounter()
    return [Track(recording, contender, assistant, hosted) for contender in contenders]
