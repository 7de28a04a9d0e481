"""Other libraries' chat memories, on our tokenizer, template and embedder.

They need `pip install '.[peers]'`.
"""

from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_messages, trim_messages
from llama_index.core.base.embeddings.base import BaseEmbedding
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import Memory, VectorMemoryBlock
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.schema import NodeWithScore
from llama_index.vector_stores.qdrant import QdrantVectorStore
from qdrant_client import AsyncQdrantClient

from ctxchat.memory.core.protocols import Rendered, Speaker, Tokenizer, Turn
from ctxchat.memory.core.settings import Settings

Embed = Callable[[str], list[float]]
ROLES: dict[str, Speaker] = {"system": "system", "human": "user", "ai": "assistant"}


class Trimmed:
    """LangChain's `trim_messages`, counting with the real template."""

    def __init__(self, tokenizer: Tokenizer, settings: Settings, _: Embed) -> None:
        self._tokenizer = tokenizer
        self._budget = settings.budget
        self._messages = convert_to_messages([("system", settings.system)])

    def add(self, role: Speaker, text: str) -> None:
        self._messages += convert_to_messages([(role, text)])

    def prompt(self, text: str) -> Rendered:
        kept = trim_messages(
            self._messages + convert_to_messages([("user", text)]),
            max_tokens=self._budget,
            token_counter=lambda messages: len(self._render(messages).ids) if messages else 0,
            strategy="last",
            include_system=True,
            start_on="human",
        )
        return self._render(kept)

    def _render(self, messages: Sequence[BaseMessage]) -> Rendered:
        return self._tokenizer.render([Turn(ROLES[m.type], m.text) for m in messages])


class _Embedding(BaseEmbedding):
    embed: Embed

    def _get_text_embedding(self, text: str) -> list[float]:
        return self.embed(text)

    def _get_query_embedding(self, query: str) -> list[float]:
        return self.embed(query)

    async def _aget_query_embedding(self, query: str) -> list[float]:
        return self.embed(query)


class _BestFew(BaseNodePostprocessor):
    count: int = 0

    def _postprocess_nodes(self, nodes: list[NodeWithScore], *_: Any, **__: Any) -> Any:
        return nodes[: self.count]

    async def _apostprocess_nodes(self, nodes: list[NodeWithScore], *_: Any, **__: Any) -> Any:
        return nodes[: self.count]


class VectorMemory:
    """LlamaIndex's `Memory` with a `VectorMemoryBlock`, as it comes.

    Its limit leaves out the template and its own markup, so where a prompt is over the budget,
    the worst match goes, and after that the oldest message.
    """

    memory_options: dict[str, Any] = {}
    block_options: dict[str, Any] = {}

    def __init__(self, tokenizer: Tokenizer, settings: Settings, embed: Embed) -> None:
        self._tokenizer = tokenizer
        self._settings = settings
        self._best = _BestFew()
        self._block = VectorMemoryBlock(
            vector_store=QdrantVectorStore("chat", aclient=AsyncQdrantClient(":memory:")),
            embed_model=_Embedding(embed=embed),
            node_postprocessors=[self._best],
            **self.block_options,
        )
        self._memory = Memory.from_defaults(
            token_limit=settings.budget,
            memory_blocks=[self._block],
            tokenizer_fn=lambda text: [0] * tokenizer.count(text),
            **{"token_flush_size": settings.budget // 10} | self.memory_options,
        )

    def add(self, role: Speaker, text: str) -> None:
        self._memory.put(ChatMessage(role=role, content=text))

    def prompt(self, text: str) -> Rendered:
        self._best.count = self._block.similarity_top_k
        while True:
            held = [Turn(m.role.value, m.content or "") for m in self._memory.get(input=text)]
            memory = [turn.content for turn in held if turn.role == "system"]
            turns = [
                Turn("system", "\n".join([*memory, self._settings.system])),
                *(turn for turn in held if turn.role != "system"),
                Turn("user", text),
            ]
            rendered = self._tokenizer.render(turns)
            excess = len(rendered.ids) - self._settings.budget
            if excess <= 0:
                return rendered
            if not self._best.count:
                break
            tokens_a_match = sum(map(self._tokenizer.count, memory)) / self._best.count
            self._best.count = max(self._best.count - max(int(excess / tokens_a_match), 1), 0)
        while len(rendered.ids) > self._settings.budget:
            del turns[1]
            rendered = self._tokenizer.render(turns)
        return rendered


class TunedVectorMemory(VectorMemory):
    """LlamaIndex set for the most recall: one exchange a node, and most of the budget for nodes."""

    memory_options = {"token_flush_size": 1, "chat_history_token_ratio": 0.1}
    block_options = {"similarity_top_k": 50, "retrieval_context_window": 2}


PEERS = {"langchain": Trimmed, "llamaindex": VectorMemory, "llamaindex-tuned": TunedVectorMemory}
