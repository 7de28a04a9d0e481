"""Runs one request on llama.cpp, reusing what its cache shares with the prompt."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import psutil
from llama_cpp import Llama, __version__, llama_supports_gpu_offload

from ctxchat.app.llm import native
from ctxchat.app.llm.reply import sample_reply
from ctxchat.app.llm.states import States
from ctxchat.app.llm.wire import Done, Event, Generate, Read, Runtime, Started
from ctxchat.memory.core.hashing import stable_hash
from ctxchat.memory.core.prompt import shared_length

SMALLEST_CONTEXT, CONTEXT_STEP = 4096, 2048
READ_AHEAD_BATCH = 32
"""The batch is small, since reading ahead is often interrupted and loses its current batch."""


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
        # Phi scales positions in another way once its context is larger than this.
        is_yarn = self._vocabulary.setting("rope.scaling.type") == "yarn"
        original = self._vocabulary.setting("rope.scaling.original_context_length")
        self._rescales_past = int(original) if original and not is_yarn else math.inf
        self._states = self._open_states()

    def close(self) -> None:
        self._states.close(self._llama)

    def run(self, request: Generate, interrupted: Callable[[], bool]) -> Iterator[Event]:
        """Yield the request's events. They end without `Done` if the request is interrupted."""
        job, sampling = request.job, request.sampling
        self._size_context(request)
        self._states.enter(self._llama, request.lane, request.ids)
        # The prompt's last token is always evaluated, since the reply starts from its logits.
        reusable = request.ids[:-1] if sampling else request.ids
        reused = shared_length(native.cached_ids(self._llama), reusable)
        if reused < len(request.ids):
            reused = native.rewind(self._llama, reused)
        yield Started(job, reused)
        batch = self._runtime.batch if sampling else READ_AHEAD_BATCH
        # An aborted batch costs a recurrent model its whole cache, so a short one is finished.
        may_abort = bool(sampling) or not native.is_recurrent(self._llama)
        # The prompt is evaluated batch by batch, because a GPU cannot be stopped inside a batch.
        for start in range(reused, len(request.ids), batch):
            self._evaluate(request.ids[start : start + batch], interrupted, may_abort)
            if interrupted():
                return
            if not sampling:
                yield Read(job, self._llama.n_tokens)
        if not sampling:
            yield Read(job, len(request.ids))
            yield Done(job, "complete", 0)
            return
        if sampling.logit_words:
            first_tokens = [self._vocabulary.encode(word)[0] for word in sampling.logit_words]
            yield Done(job, "complete", 0, native.logits(self._llama, first_tokens))
            return
        for event in sample_reply(self._llama, self._vocabulary, job, request.ids, sampling):
            if isinstance(event, Done) or event.text:
                yield event
            if interrupted():
                return

    def _open_states(self) -> States:
        stat, flash = self._path.stat(), self._llama.context_params.flash_attn_type
        is_rescaled = self._llama.n_ctx() > self._rescales_past
        name = stable_hash(
            self._path.name, stat.st_size, stat.st_mtime_ns, flash, is_rescaled, __version__
        )
        return States(name, self._runtime.states_mb * 2**20)

    def _size_context(self, request: Generate) -> None:
        """Reload the model if the request needs a context of another size.

        The context grows with need, so that a generous budget costs no memory until it is used. It
        shrinks only for a model that rescales positions, whose reply would otherwise depend on
        earlier requests.
        """
        tokens = len(request.ids) + (request.sampling.max_tokens if request.sampling else 0)
        size = max(math.ceil(tokens / CONTEXT_STEP) * CONTEXT_STEP, SMALLEST_CONTEXT)
        grows = tokens > self._llama.n_ctx()
        rescales = (size > self._rescales_past) != (self._llama.n_ctx() > self._rescales_past)
        if rescales and (grows or request.sampling):
            self._states.close(self._llama)
            self._reload(size)
            self._states = self._open_states()
        elif grows:
            state = native.cached_ids(self._llama), native.save_state(self._llama)
            self._reload(size)
            native.load_state(self._llama, *state)

    def _reload(self, context: int) -> None:
        self._llama.close()
        self._llama = load(self._path, self._runtime, context)

    def _evaluate(
        self, ids: Sequence[int], interrupted: Callable[[], bool], may_abort: bool
    ) -> None:
        try:
            with native.abortable(self._llama, lambda: may_abort and interrupted()):
                self._llama.eval(ids)
        except RuntimeError:
            if not interrupted():
                raise
            if native.is_recurrent(self._llama):  # Some layers have taken the batch in.
                native.clear(self._llama)
