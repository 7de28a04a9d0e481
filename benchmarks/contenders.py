"""Our strategies and other libraries' memories behind one face, and the chats that they get."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from pin_scores import Row, rows_of

from ctxchat.app.chat.assistant import Assistant
from ctxchat.app.chat.workspace import Workspace
from ctxchat.app.llm.catalogue import EMBEDDER
from ctxchat.app.llm.embedder import EncoderProcess, ProcessEmbedder
from ctxchat.memory.core.progress import UNWATCHED
from ctxchat.memory.core.prompt import Prompt
from ctxchat.memory.core.settings import combine
from ctxchat.memory.strategies import STRATEGIES, build_prompt


class Ours:
    def __init__(
        self, assistant: Assistant, messages: Sequence[Row], settings: Mapping[str, object]
    ) -> None:
        self.assistant = assistant
        self.chat = store(assistant.workspace, messages, settings)
        assistant.digest(self.chat)

    def prompt(self, text: str) -> Prompt:
        return build_prompt(self.assistant.view(self.chat, text))


def store(workspace: Workspace, messages: Sequence[Row], settings: Mapping[str, object]) -> str:
    chat, parent = workspace.chats.create(settings=settings).id, None
    with workspace.db.write():
        for m in messages:
            at = m.get("created_at")
            parent = workspace.log.append(chat, parent, m["role"], m["content"], created_at=at)
    return chat


def contender(name: str, assistant: Assistant, messages: Sequence[Row], **settings: Any) -> Any:
    """The strategy or peer of this name, having been told the messages."""
    if name in STRATEGIES:
        return Ours(assistant, messages, {"strategy": name, **settings})
    from peers import PEERS

    def embed(text: str) -> list[float]:
        return _embedder().embed([text], UNWATCHED.check)[0].tolist()

    peer = PEERS[name](assistant.memory.tokenizer, combine(settings), embed)
    for message in messages:
        peer.add(message["role"], message["content"])
    return peer


@cache
def _embedder() -> ProcessEmbedder:
    return ProcessEmbedder(EncoderProcess(), EMBEDDER.path)


@contextmanager
def scratch_assistant(model: str, config: str = "") -> Iterator[Assistant]:
    """An assistant with a database of its own, which goes when it does."""
    with tempfile.TemporaryDirectory() as home:
        os.environ["CTXCHAT_HOME"] = home
        Path(home, "config.toml").write_text(config)
        with (
            closing(Workspace()) as workspace,
            closing(Assistant.load(workspace, model)) as assistant,
        ):
            yield assistant


def locomo(data: Path) -> list[Row]:
    """The chats. Every second question is typed in lower case, without its question mark."""
    chats = rows_of(data / "locomo" / "dev.jsonl")
    for chat in chats:
        for question in chat["questions"][1::2]:
            question["question"] = question["question"].lower().replace("?", "")
    return chats
