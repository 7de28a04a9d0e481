"""Runs one request on llama.cpp, reusing what its cache shares with the prompt."""

import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import psutil
from llama_cpp import Llama, __version__
from msgspec.structs import replace

from ctxchat.app.llm import native
from ctxchat.app.llm.cache import Cache
from ctxchat.app.llm.reply import sample_reply
from ctxchat.app.llm.splicing import Placed, Splicer
from ctxchat.app.llm.state_files import StateFiles
from ctxchat.app.llm.states import States
from ctxchat.app.llm.wire import Done, Event, Generate, Job, Runtime, Started
from ctxchat.memory.core.cpus import allowed_cpus
from ctxchat.memory.core.hashing import stable_hash
from ctxchat.memory.core.prompt import join_runs

SMALLEST_CONTEXT, CONTEXT_STEP = 4096, 2048
READ_AHEAD_BATCH = 32
"""The batch is small, since reading ahead is often interrupted and loses its current batch."""
FIRST_BATCH_AFTER_SPLICING = 64
"""This batch moves the spliced keys, and so must not be aborted. It is therefore kept short."""
UNSETTLED_TOKENS = 4
"""So many tokens at the end of a draft may change as the user types on."""


def default_threads() -> int:
    return min(allowed_cpus(), max(psutil.cpu_count(logical=False) or 1, 2))


def load(
    path: Path, runtime: Runtime, context: int = SMALLEST_CONTEXT, *, splices: bool = False
) -> Llama:
    threads = runtime.threads or default_threads()
    on_gpu = native.uses_gpu(runtime.gpu_layers)
    try:
        return (native.SplicingLlama if splices else Llama)(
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
        self._cache = Cache(self._load(SMALLEST_CONTEXT))
        # Phi scales positions in another way once its context is larger than this.
        is_yarn = self._vocabulary.setting("rope.scaling.type") == "yarn"
        original = self._vocabulary.setting("rope.scaling.original_context_length")
        self._rescales_past = int(original) if original and not is_yarn else math.inf
        self._open_states()

    @property
    def _llama(self) -> Llama:
        return self._cache.llama

    def close(self) -> None:
        self._states.close()

    def run(self, request: Job, interrupted: Callable[[], bool]) -> Iterator[Event]:
        """Yield the request's events. They end without `Done` if the request is interrupted."""
        if isinstance(request, Generate):
            allowed = request.splicing if self._splicer else None
            yield from self._generate(replace(request, splicing=allowed), interrupted)
            return
        if self._splicer:
            self._splicer.save_lines(request, interrupted)
        if not interrupted():
            yield Done(request.job, "complete", 0)

    def _generate(self, request: Generate, interrupted: Callable[[], bool]) -> Iterator[Event]:
        job, sampling = request.job, request.sampling
        self._size_context(request)
        self._states.enter(request)
        reused, splicer = self._make_room(request), self._splicer
        placed = splicer.stage(request) if splicer and sampling and request.splicing else []
        try:
            yield self._started(request, reused, placed)
            self._read(request, reused, placed, interrupted)
        finally:
            if placed:
                native.clear_aside(self._llama)
        if interrupted():
            return
        if not sampling:
            yield Done(job, "complete", 0)
        elif sampling.logit_words:
            first_tokens = [self._vocabulary.encode(word)[0] for word in sampling.logit_words]
            yield Done(job, "complete", 0, native.logits(self._llama, first_tokens))
        else:
            for event in sample_reply(self._llama, self._vocabulary, job, request.ids, sampling):
                if isinstance(event, Done) or event.text:
                    yield event
                if interrupted():
                    return

    def _make_room(self, request: Generate) -> int:
        """Cut the cache to what the prompt can use, and return how many tokens that is."""
        reused = self._cache.reusable(request)
        if request.sampling:  # The last token is always read, as the reply starts from its logits.
            reused = min(reused, len(request.ids) - 1)
        if reused < len(request.ids):
            if self._splicer and request.splicing:
                self._splicer.keep_moved(request, reused)
            reused = self._cache.rewind(reused)
            self._cache.begin(request)
        return reused

    def _started(self, request: Generate, reused: int, placed: Sequence[Placed]) -> Started:
        ranges = join_runs([*self._cache.notes.spliced, *(span[:2] for span in placed)], gap=0)
        characters, ids = self._vocabulary.characters, request.ids
        spliced = tuple((characters(ids[:start]), characters(ids[:end])) for start, end in ranges)
        reused += sum(span.end - span.start for span in placed)
        return Started(request.job, reused, spliced if request.sampling else ())

    def _read(
        self,
        request: Generate,
        at: int,
        placed: Sequence[Placed],
        interrupted: Callable[[], bool],
    ) -> None:
        """Bring the prompt into the cache from the token `at` on, by splicing and by reading.

        It is read batch by batch, because a GPU cannot be stopped inside a batch.
        """
        ids, spans = request.ids, {span.start: span for span in placed}
        checkpoints = self._checkpoints(request)
        size = self._runtime.batch if request.sampling else READ_AHEAD_BATCH
        must_finish = bool(placed)
        while at < len(ids) and (must_finish or not interrupted()):
            if span := spans.get(at):
                self._cache.splice(ids[at : span.end], span.sources)
                at = span.end
                continue
            if at in checkpoints and at not in self._cache.notes.checkpoints:
                self._cache.add_checkpoint(drop_after=request.past)
            limit = at + (FIRST_BATCH_AFTER_SPLICING if must_finish else size)
            end = min(stop for stop in (limit, len(ids), *spans, *checkpoints) if stop > at)
            # A recurrent model finishes each short batch, as an abort would undo earlier ones.
            must_finish = must_finish or (self._vocabulary.is_recurrent and not request.sampling)
            self._evaluate(ids[at:end], (lambda: False) if must_finish else interrupted)
            at, must_finish = self._llama.n_tokens, False

    def _checkpoints(self, request: Generate) -> set[int]:
        """Return the places at which a later prompt is likely to part from this one."""
        if not (self._vocabulary.is_recurrent and request.lane):
            return set()
        settled = 0 if request.sampling else len(request.ids) - UNSETTLED_TOKENS
        return {request.past, max(settled, request.past)} - {0}

    def _evaluate(self, ids: Sequence[int], interrupted: Callable[[], bool]) -> None:
        try:
            with native.abortable(self._llama, interrupted):
                self._llama.eval(ids)
        except native.AbortedError:
            if self._vocabulary.is_recurrent:  # Some layers have taken the batch in.
                self._cache.back_to_checkpoint(self._llama.n_tokens)

    def _open_states(self) -> None:
        stat, flash = self._path.stat(), self._llama.context_params.flash_attn_type
        is_rescaled = self._llama.n_ctx() > self._rescales_past
        name = stable_hash(
            self._path.name, stat.st_size, stat.st_mtime_ns, flash, is_rescaled, __version__
        )
        files = StateFiles(name, self._runtime.states_mb * 2**20)
        self._states = States(self._cache, files)
        can_splice = native.can_splice(self._llama)
        self._splicer = Splicer(self._cache, self._vocabulary, files) if can_splice else None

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
            self._states.close()
            self._llama.close()
            self._cache = Cache(self._load(size))
            self._open_states()
        elif grows:
            state = self._cache.copy()
            self._llama.close()
            self._cache.llama = self._load(size)
            self._cache.load(state)

    def _load(self, context: int) -> Llama:
        splices = self._runtime.splice and not self._vocabulary.is_recurrent
        return load(self._path, self._runtime, context, splices=splices)
