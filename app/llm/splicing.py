"""Saves the keys and values of text that the model has read, and puts them into later prompts.

There are two kinds of saved span. A *line* that recall may send is read in idle time, after
nothing but a fixed opening and its date, so it has no trace of any other text. A *stand-in* is a
stretch of the cache that a changed prompt has moved. It serves until reading ahead has replaced
it, and only while everything that was read before it may still be sent.
"""

from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ctxchat.app.llm import native
from ctxchat.app.llm.cache import Cache, Notes, State
from ctxchat.app.llm.state_files import StateFiles
from ctxchat.app.llm.wire import Generate, SaveLines
from ctxchat.memory.core.prompt import Line, shared_length

SHORTEST_STAND_IN = 12
"""Fewer tokens are as quick to read as to splice."""
LONGEST_LINE, EVICT_EVERY = 256, 25
LINES_SHARE = 0.75
"""A chat's lines take at most this share of the space on disk, and leave room for its cache."""


class SavedSpan(NamedTuple):
    ids: list[int]
    position: int
    """Where the first token stood when the span was saved."""
    data: bytearray
    sources: frozenset[str] = frozenset()


class Placed(NamedTuple):
    """A range of a prompt's tokens whose keys and values are ready to be appended."""

    start: int
    end: int
    sources: frozenset[str]


class Splicer:
    def __init__(self, cache: Cache, vocabulary: native.Vocabulary, files: StateFiles) -> None:
        self._cache = cache
        self._vocabulary = vocabulary
        self._files = files
        self._stand_ins: list[SavedSpan] = []
        self._read_aside: list[int] = []
        """The opening and the date that the last line was read after, which the next can reuse."""
        self._written = 0
        """How many lines have been written since old files were last deleted."""

    def keep_moved(self, request: Generate, reused: int) -> None:
        """Before the cache is cut to `reused` tokens, save what the prompt has further on."""
        cache, past = self._cache, request.ids[: request.past]
        self._stand_ins = [
            span
            for span in self._stand_ins
            if request.allows(span.sources)
            and _find(span.ids, past, reused - len(span.ids) + 1) >= 0
        ]
        if request.allows(sources := cache.notes.sources):
            cached = cache.ids
            for start, end in _moved(cached, past, reused, cache.notes.committed):
                data = native.save_span(cache.llama, start, end)
                self._stand_ins.append(SavedSpan(cached[start:end], start, data, sources))
        while sum(len(span.data) for span in self._stand_ins) > self._files.max_bytes:
            del self._stand_ins[0]

    def stage(self, request: Generate) -> list[Placed]:
        """Load the saved spans that the rest of the prompt has, and return them in order.

        The last token is left to be read, since the reply starts from its logits.
        """
        llama, ids, placed = self._cache.llama, request.ids[:-1], list[Placed]()
        found = [*self._found_stand_ins(request), *self._found_lines(request)]
        for at, span in sorted(found, key=lambda pair: pair[0]):
            start, end = max(at, placed[-1].end if placed else llama.n_tokens), at + len(span.ids)
            first = span.position + start - at
            if start < end <= len(ids) and native.stage_span(llama, span.data, first, start):
                placed.append(Placed(start, end, span.sources))
        return placed

    def save_lines(self, request: SaveLines, interrupted: Callable[[], bool]) -> None:
        """Read and save the lines that are not saved yet, in order, while there is room."""
        llama, limit = self._cache.llama, self._files.max_bytes
        room = min(limit * LINES_SHARE, limit - native.state_size(llama))
        kept: list[Path] = []
        self._read_aside = []
        with suppress(native.AbortedError):
            for line in request.lines:
                path = self._files.line_path(request.folder, line)
                if room <= 0 or interrupted():
                    break
                # A write fails if the disk is full or the chat was deleted, and so would the rest.
                if not path.exists() and not self._save_line(request, line, path, interrupted):
                    break
                room -= self._files.touch(path)
                kept.append(path)
                if self._written >= EVICT_EVERY:
                    self._evict(request.folder, [])
        native.clear_aside(llama)
        self._evict(request.folder, kept)

    def _evict(self, folder: str, kept: Sequence[Path]) -> None:
        """Make room, so that the chat's cache would go last, and its best lines just before."""
        if self._written:
            for path in (*reversed(kept), self._files.cache_path(folder)):
                self._files.touch(path)
            self._files.evict(folder)
        self._written = 0

    def _save_line(
        self, request: SaveLines, line: Line, path: Path, interrupted: Callable[[], bool]
    ) -> bool:
        """Return False if the line could not be written. One that is too long is passed over."""
        llama, ids = self._cache.llama, self._encode(line.text)
        before = request.opening + self._encode(line.context)
        if not 0 < len(ids) <= min(LONGEST_LINE, llama.n_ctx() - llama.n_tokens - len(before)):
            return True
        with native.abortable(llama, interrupted):
            shared = shared_length(self._read_aside, before)
            data = native.read_aside(llama, before + ids, shared, len(before))
        self._read_aside, self._written = before, self._written + 1
        self._files.write(path, State(before + ids, Notes(), data))
        return path.exists()

    def _found_stand_ins(self, request: Generate) -> Iterator[tuple[int, SavedSpan]]:
        past, reused = request.ids[: request.past], self._cache.llama.n_tokens
        for span in self._stand_ins:
            at = _find(span.ids, past, reused - len(span.ids) + 1)
            if at >= 0 and request.allows(span.sources):
                yield at, span

    def _found_lines(self, request: Generate) -> Iterator[tuple[int, SavedSpan]]:
        assert request.splicing
        assert request.lane
        before_message, reused = request.ids[: request.splicing.until], self._cache.llama.n_tokens
        for line in dict.fromkeys(request.splicing.lines):
            ids, path = self._encode(line.text), self._files.line_path(request.lane.folder, line)
            at = _find(ids, before_message, reused - len(ids) + 1) if ids else -1
            state = self._files.read(path) if at >= 0 else None
            while state and at >= 0:
                yield at, SavedSpan(ids, len(state.ids) - len(ids), state.data)
                at = _find(ids, before_message, at + 1)

    def _encode(self, line: str) -> list[int]:
        """Return the tokens that the line has between other lines. Alone, it can have others."""
        around, tokens = (self._vocabulary.encode(f"\n{text}x") for text in ("", line))
        return tokens[len(around) - 1 : -1]


def _find(part: Sequence[int], whole: Sequence[int], start: int) -> int:
    """Return the first index of `part` in `whole` from `start` on, or -1."""
    part_bytes, whole_bytes = (array("i", tokens).tobytes() for tokens in (part, whole))
    size = array("i").itemsize
    at = whole_bytes.find(part_bytes, max(start, 0) * size)
    while at > 0 and at % size:
        at = whole_bytes.find(part_bytes, at + 1)
    return at // size


def _moved(
    cached: list[int], prompt: list[int], reused: int, committed: int
) -> Iterator[tuple[int, int]]:
    """Yield the ranges of `cached` that the prompt has too, past the `reused` tokens of both.

    A range starts within the `committed` tokens, so no draft or discarded reply was read before it.
    """
    starts = {
        tuple(cached[at : at + SHORTEST_STAND_IN]): at
        for at in reversed(range(reused, min(committed, len(cached) - SHORTEST_STAND_IN + 1)))
    }
    at = reused
    while at < len(prompt):
        start = starts.get(tuple(prompt[at : at + SHORTEST_STAND_IN]))
        length = 1 if start is None else shared_length(cached[start:], prompt[at:])
        if start is not None:
            yield start, start + length
        at += length
