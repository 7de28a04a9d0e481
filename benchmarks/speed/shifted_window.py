"""The quickest sliding window: llama-server's `--cache-reuse`, on our own build of llama.cpp.

When old messages leave the window, the keys and values of the rest are shifted and not read again.
"""

import time
from collections.abc import Sequence

import llama_cpp

from benchmarks.data import Row
from ctxchat.app.llm import native
from ctxchat.app.llm.discover import locate
from ctxchat.app.llm.reply import sample_reply
from ctxchat.app.llm.runner import load
from ctxchat.app.llm.tokenizer import GgufTokenizer
from ctxchat.app.llm.wire import Runtime, Sampling, Text
from ctxchat.memory.core.prompt import shared_length
from ctxchat.memory.core.protocols import Turn
from ctxchat.memory.core.settings import Settings

SHORTEST_CHUNK = 16


class ShiftedWindow:
    def __init__(self, model: str, messages: Sequence[Row], settings: Settings) -> None:
        path = locate(model)[1]
        self._llama, self._vocabulary = load(path, Runtime()), native.Vocabulary(path)
        self._tokenizer, self._settings = GgufTokenizer(path), settings
        self._turns = [Turn(message["role"], message["content"]) for message in messages]
        self._llama.eval(self._prompt())

    def reply(self, text: str, sampling: Sampling) -> tuple[str, float, int]:
        """Return the reply, the seconds to its first token, and how many tokens were read.

        The time to choose and tokenize the window is not counted.
        """
        self._turns.append(Turn("user", text))
        ids = self._prompt()
        began, reply, seconds = time.perf_counter(), "", 0.0
        reused = self._shift(ids[:-1])
        self._llama.eval(ids[reused:])
        for event in sample_reply(self._llama, self._vocabulary, 0, ids, sampling):
            if isinstance(event, Text) and event.text:
                reply, seconds = reply + event.text, seconds or time.perf_counter() - began
        self._turns.append(Turn("assistant", reply))
        return reply, seconds or time.perf_counter() - began, len(ids) - reused

    def _prompt(self) -> list[int]:
        while True:
            ids = self._tokenizer.render([Turn("system", self._settings.system), *self._turns]).ids
            if len(ids) <= self._settings.budget and self._turns[0].role == "user":
                return ids
            del self._turns[0]

    def _shift(self, ids: list[int]) -> int:
        """Move each cached chunk that the prompt goes on with into place, and drop the rest."""
        cached, memory = native.cached_ids(self._llama), llama_cpp.llama_get_memory(self._llama.ctx)
        kept = source = shared_length(cached, ids)
        while source < len(cached):
            chunk = cached[source : source + SHORTEST_CHUNK]
            if len(chunk) == SHORTEST_CHUNK and chunk == ids[kept : kept + SHORTEST_CHUNK]:
                length = shared_length(cached[source:], ids[kept:])
                llama_cpp.llama_memory_seq_rm(memory, 0, kept, source)
                llama_cpp.llama_memory_seq_add(memory, 0, source, source + length, kept - source)
                kept, source = kept + length, source + length
            else:
                source += 1
        self._llama.input_ids[:kept] = ids[:kept]
        return native.rewind(self._llama, kept)
