"""Counts what a hosted API would bill for a prompt. No budget ever uses these counts."""

import os
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import Path

import msgspec
import tiktoken
from tiktoken_ext.openai_public import ENCODING_CONSTRUCTORS

from ctxchat.app.llm.catalogue import HOSTED_VOCABULARY
from ctxchat.app.llm.errors import ModelError
from ctxchat.memory.assembly.assembler import SEPARATOR
from ctxchat.memory.core.estimate import estimated_tokens
from ctxchat.memory.core.prompt import Prompt

TURN_TOKENS, REPLY_TOKENS = 4, 3
"""What an API adds around each message, and before the reply, in place of our template."""


class _Vocabulary(msgspec.Struct):
    pat_str: str
    mergeable_ranks: dict[bytes, int]


def download_vocabulary(name: str, target: Path) -> None:
    """Save a tiktoken vocabulary in our own file, since tiktoken goes online on a cache miss."""
    os.environ["TIKTOKEN_CACHE_DIR"] = ""
    vocabulary = msgspec.convert(ENCODING_CONSTRUCTORS[name](), _Vocabulary)
    target.write_bytes(msgspec.msgpack.encode(vocabulary))


class HostedCounter:
    def __init__(self) -> None:
        self.is_estimate = not HOSTED_VOCABULARY.path.exists()
        self.count = lru_cache(maxsize=4096)(estimated_tokens if self.is_estimate else self._exact)

    def billed(self, prompt: Prompt) -> int:
        """Return the input tokens that a hosted API would charge for."""
        text, blocks = prompt.text, prompt.blocks
        # Blocks that are joined by the separator share one message, and the separator is a token.
        joined = sum(text[a.end : b.start] == SEPARATOR for a, b in pairwise(blocks))
        overhead = (len(blocks) - joined) * TURN_TOKENS + joined + REPLY_TOKENS
        return overhead + sum(self.count(text[block.start : block.end]) for block in blocks)

    def _exact(self, text: str) -> int:
        return len(self._encoding.encode_ordinary(text))

    @cached_property
    def _encoding(self) -> tiktoken.Encoding:
        path = HOSTED_VOCABULARY.path
        try:
            stored = msgspec.msgpack.decode(path.read_bytes(), type=_Vocabulary)
            return tiktoken.Encoding(path.stem, **msgspec.structs.asdict(stored), special_tokens={})
        except ValueError as error:
            raise ModelError(
                f"{path} is damaged; delete it, and run `ctxchat models pull {path.stem}`"
            ) from error
