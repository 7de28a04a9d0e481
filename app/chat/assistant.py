"""A workspace joined to a model."""

import os
from collections.abc import Sequence
from contextlib import closing

from ctxchat.app.chat.model_defaults import model_defaults
from ctxchat.app.chat.reuse import save_recallable_lines
from ctxchat.app.chat.workspace import Workspace
from ctxchat.app.llm.catalogue import CHAT_MODELS
from ctxchat.app.llm.discover import locate
from ctxchat.app.llm.engine import Engine
from ctxchat.app.llm.errors import ModelError
from ctxchat.app.llm.wire import Done, Sampling, Started, Text
from ctxchat.memory.assembly.plan import Span
from ctxchat.memory.assembly.selection import Selection
from ctxchat.memory.core.errors import SettingsError
from ctxchat.memory.core.messages import Message
from ctxchat.memory.core.progress import UNWATCHED, Progress
from ctxchat.memory.core.protocols import Completion, Tokenizer
from ctxchat.memory.core.settings import MIN_BUDGET, Settings
from ctxchat.memory.summaries.edits import SummaryEdits
from ctxchat.memory.upkeep import catch_up, consolidate_graph, warm_up
from ctxchat.memory.view import Memory, View


def chosen_model(workspace: Workspace, given: str | None = None) -> str | None:
    return given or os.environ.get("CTXCHAT_MODEL") or workspace.config.model


def available_model(workspace: Workspace, given: str | None = None) -> str | None:
    """Return the chosen model or else, without asking the user, the best downloaded one."""
    downloaded = (entry.name for entry in CHAT_MODELS if entry.path.exists())
    return chosen_model(workspace, given) or next(downloaded, None)


def default_model(workspace: Workspace, given: str | None = None) -> str:
    if name := available_model(workspace, given):
        return name
    raise ModelError("no model is chosen; see `ctxchat models list`, or pass --model")


class Assistant:
    def __init__(
        self, workspace: Workspace, name: str, tokenizer: Tokenizer, engine: Engine
    ) -> None:
        self.workspace = workspace
        self.name = name
        self.engine = engine
        self.memory = Memory(workspace.db, tokenizer, workspace.embedders, workspace.extractors)

    @classmethod
    def load(cls, workspace: Workspace, name_or_path: str) -> "Assistant":
        """Load the vocabulary only. The weights load when the engine is started or first used."""
        from ctxchat.app.llm.native import uses_gpu  # llama.cpp is slow to import.
        from ctxchat.app.llm.tokenizer import GgufTokenizer

        name, path = locate(name_or_path)
        runtime, tokenizer = workspace.config.llama, GgufTokenizer(path)
        on_gpu = uses_gpu(runtime.gpu_layers)
        workspace.model_defaults = model_defaults(tokenizer.context, on_gpu=on_gpu)
        return cls(workspace, name, tokenizer, Engine(path, runtime))

    def view(
        self,
        chat: str,
        message: str = "",
        progress: Progress = UNWATCHED,
        history: Sequence[Message] | None = None,
        recall_for: str | None = None,
    ) -> View:
        history = self.workspace.history(chat) if history is None else history
        settings = self.workspace.settings(chat)
        return self.memory.view(chat, history, settings, message, progress, recall_for)

    def check(self, settings: Settings) -> None:
        """Refuse settings under which this model could send nothing at all."""
        tokenizer = self.memory.tokenizer
        budget = settings.fitted_to_context(tokenizer.context).budget
        if (tokens := tokenizer.count(settings.system)) > budget - MIN_BUDGET // 2:
            raise SettingsError(
                f"the system text has {tokens:,} tokens, which leaves no room in budget={budget}; "
                "shorten it, or raise budget"
            )

    def digest(
        self, chat: str, progress: Progress = UNWATCHED, *, embed: bool = False, warm: bool = True
    ) -> Selection:
        """Bring the chat's memory up to date, the summaries that the model writes included.

        Messages are embedded if the strategy needs that, or if `embed` asks for it. `warm` also
        fills the caches that a later turn may need, which is wasted on a program about to end.
        """
        self.workspace.attachments.refresh(chat)
        view = self.view(chat, progress=progress)
        selection = catch_up(view, Summariser(self.engine, progress), embed=embed)
        if warm:
            warm_up(view)
            save_recallable_lines(self.workspace, view, self.engine)
        return selection

    def consolidate(self, chat: str, progress: Progress = UNWATCHED) -> None:
        """Run the graph's second stage, which is slow and so is meant for idle time."""
        consolidate_graph(self.view(chat, progress=progress), Summariser(self.engine, progress))

    def edit_summary(self, chat: str, span: Span, text: str) -> None:
        tokenizer = self.memory.tokenizer
        budget = self.workspace.settings(chat).fitted_to_context(tokenizer.context).budget
        SummaryEdits(self.workspace.db).write(chat, span, text, tokenizer, budget)

    def redo_summary(self, chat: str, span: Span) -> None:
        SummaryEdits(self.workspace.db).redo(chat, span)

    def close(self) -> None:
        self.engine.close()


class Summariser:
    """Runs the model for the memory's upkeep, in background jobs that give way to any reply."""

    def __init__(self, engine: Engine, progress: Progress) -> None:
        self._engine = engine
        self._progress = progress

    def complete(self, ids: Sequence[int], max_tokens: int, seed: int) -> Completion:
        sampling = Sampling(max_tokens, temperature=0.3, top_p=0.95, repeat_penalty=1.05, seed=seed)
        events = self._engine.generate(ids, sampling, self._progress.check, background=True)
        text, finished = "", False
        with closing(events):
            for event in events:
                match event:
                    case Started():
                        text = ""
                    case Text():
                        text += event.text
                    case Done():
                        finished = event.ending == "complete"
        return Completion(text, finished)

    def logits(self, ids: Sequence[int], words: Sequence[str]) -> list[float]:
        sampling = Sampling(
            1, temperature=0, top_p=1, repeat_penalty=1, seed=0, logit_words=tuple(words)
        )
        *_, done = self._engine.generate(ids, sampling, self._progress.check, background=True)
        assert isinstance(done, Done)
        return list(done.logits)
