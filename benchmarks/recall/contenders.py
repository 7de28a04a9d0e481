"""Gives our strategies and other libraries' memories one interface, for comparing them."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from benchmarks.data import Row
from benchmarks.scratch import store_chat
from ctxchat.app.chat.assistant import Assistant
from ctxchat.app.llm.catalogue import EMBEDDER
from ctxchat.app.llm.embedder import EncoderProcess, ProcessEmbedder
from ctxchat.memory.core.hashing import stable_hash
from ctxchat.memory.core.progress import UNWATCHED
from ctxchat.memory.core.prompt import Prompt
from ctxchat.memory.core.settings import combine
from ctxchat.memory.strategies import STRATEGIES, build_prompt

PEER_TITLES = {
    "langchain": "LangChain",
    "llamaindex": "LlamaIndex",
    "llamaindex-tuned": "LlamaIndex, tuned",
}
SPLICED, SPLICING = "auto-spliced", "splice = true\n"
"""The name of `auto` with splicing, and the line under `[llama]` that turns that on."""
CONTENDERS = ("auto", "semantic", "pinned", "window", *PEER_TITLES)


class OurMemory:
    def __init__(
        self, assistant: Assistant, messages: Sequence[Row], settings: Mapping[str, object]
    ) -> None:
        """A chat of these very messages is used again, with all that was derived from it."""
        self.assistant, chats, name = assistant, assistant.workspace.chats, stable_hash(messages)
        known = (chat for chat in chats.all() if (chat.title, chat.length) == (name, len(messages)))
        self.chat = next((c.id for c in known), "") or store_chat(assistant.workspace, messages)
        chats.rename(self.chat, name)
        chats.save_settings(self.chat, settings)
        assistant.digest(self.chat)

    def prompt(self, text: str) -> Prompt:
        return build_prompt(self.assistant.view(self.chat, text))


def title(name: str) -> str:
    others = {SPLICED: "`auto`, spliced", "release": "Release 0.1.0", "shifted": "Shifted window"}
    return (PEER_TITLES | others).get(name, f"`{name}`")


def contender(name: str, assistant: Assistant, messages: Sequence[Row], **settings: Any) -> Any:
    """Return the strategy or peer of this name, after giving it the messages."""
    name = "auto" if name == SPLICED else name
    if name in STRATEGIES:
        return OurMemory(assistant, messages, {"strategy": name, **settings})
    if name not in PEER_TITLES:
        raise SystemExit(f"No strategy or peer is called {name}.")
    try:
        from benchmarks.recall.peers import PEERS  # Their libraries are optional.
    except ModuleNotFoundError as error:
        remedy = "Run pip install '.[peers]', or leave the peers out with --only."
        raise SystemExit(f"{error}. {remedy}") from error

    def embed(text: str) -> list[float]:
        return _embedder().embed([text], UNWATCHED.check)[0].tolist()

    peer = PEERS[name](assistant.memory.tokenizer, combine(settings), embed)
    for message in messages:
        peer.add(message["role"], message["content"])
    return peer


@cache
def _embedder() -> ProcessEmbedder:
    return ProcessEmbedder(EncoderProcess(), EMBEDDER.path)
