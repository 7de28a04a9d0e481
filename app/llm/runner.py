"""Runs one request on llama.cpp, reusing what its cache shares with the prompt."""

import codecs
import os
import secrets
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import psutil
from llama_cpp import Llama, __version__, llama_supports_gpu_offload

from ctxchat.app.llm import native
from ctxchat.app.llm.states import States
from ctxchat.app.llm.wire import Done, Event, Generate, Read, Runtime, Started, Text
from ctxchat.memory.digest import digest
from ctxchat.memory.prompt import shared_length

SMALLEST_CONTEXT = 4096
READ_AHEAD_BATCH = 32
"""Reading ahead is often cut short, and then loses the batch that it was in."""


def default_threads() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(allowed or 1, max(psutil.cpu_count(logical=False) or 1, 2))


def load(path: Path, runtime: Runtime, context: int = SMALLEST_CONTEXT) -> Llama:
    threads = runtime.threads or default_threads()
    on_gpu = llama_supports_gpu_offload() and runtime.gpu_layers != 0
    try:
        return Llama(
            str(path),
            n_ctx=context,
            n_batch=runtime.batch,
            n_ubatch=runtime.batch,
            n_threads=threads,
            n_threads_batch=threads,
            n_gpu_layers=runtime.gpu_layers,
            flash_attn=on_gpu if runtime.flash_attention is None else runtime.flash_attention,
            verbose=False,
        )
    except ValueError:
        raise native.load_failure(path) from None


class Runner:
    def __init__(self, path: Path, runtime: Runtime) -> None:
        self._path = path
        self._runtime = runtime
        self._vocabulary = native.Vocabulary(path)
        self._llama = load(path, runtime)
        stat, flash = path.stat(), self._llama.context_params.flash_attn_type
        name = digest(path.name, stat.st_size, stat.st_mtime_ns, flash, __version__)
        self._states = States(name, runtime.states_mb * 2**20)

    def close(self) -> None:
        self._states.close(self._llama)

    def run(self, request: Generate, interrupted: Callable[[], bool]) -> Iterator[Event]:
        """The request's events. They end without `Done` if it is interrupted."""
        job, sampling = request.job, request.sampling
        self._make_room(len(request.ids) + (sampling.max_tokens if sampling else 0))
        self._states.enter(self._llama, request.lane, request.ids)
        # A reply's last token is always evaluated, as the first choice is made from its logits.
        known = request.ids[:-1] if sampling else request.ids
        reused = shared_length(native.cached_ids(self._llama), known)
        if reused < len(request.ids):
            reused = native.rewind(self._llama, reused)
        yield Started(job, reused)
        batch = self._runtime.batch if sampling else READ_AHEAD_BATCH
        # Batch by batch, because a GPU cannot be stopped inside one.
        for start in range(reused, len(request.ids), batch):
            self._evaluate(request.ids[start : start + batch], interrupted)
            if interrupted():
                return
            if not sampling:
                yield Read(job, self._llama.n_tokens)
        if not sampling:
            yield Read(job, len(request.ids))
            yield Done(job, "complete", 0)
            return
        if sampling.weighs:
            firsts = [self._vocabulary.encode(word)[0] for word in sampling.weighs]
            yield Done(job, "complete", 0, native.logits(self._llama, firsts))
            return
        self._llama.set_seed(secrets.randbits(31) if sampling.seed is None else sampling.seed)
        tokens = self._llama.generate(
            [],
            reset=False,
            temp=sampling.temperature,
            top_p=sampling.top_p,
            repeat_penalty=sampling.repeat_penalty,
        )
        # A token can end in the middle of a character.
        decoder = codecs.getincrementaldecoder("utf-8")(errors="ignore")
        for count, token in enumerate(tokens, start=1):
            if self._vocabulary.ends_reply(token):
                yield Done(job, "complete", count)
                return
            if text := decoder.decode(self._vocabulary.piece(token)):
                yield Text(job, text)
            if count == sampling.max_tokens:
                yield Done(job, "length", count)
                return
            if interrupted():
                return

    def _make_room(self, tokens: int) -> None:
        """The cache grows with need, so that a generous budget costs no memory until used."""
        if tokens > self._llama.n_ctx():
            state = native.cached_ids(self._llama), native.save_state(self._llama)
            self._llama.close()
            self._llama = load(self._path, self._runtime, 1 << (tokens - 1).bit_length())
            native.load_state(self._llama, *state)

    def _evaluate(self, ids: Sequence[int], interrupted: Callable[[], bool]) -> None:
        try:
            with native.abortable(self._llama, interrupted):
                self._llama.eval(ids)
        except RuntimeError:
            if not interrupted():
                raise
