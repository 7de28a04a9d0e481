"""The model's KV cache, with what must be known about it to reuse a part safely."""

from typing import NamedTuple

import msgspec
from llama_cpp import Llama
from msgspec.structs import replace

from ctxchat.app.llm import native
from ctxchat.app.llm.wire import Generate
from ctxchat.memory.core.prompt import Runs, shared_length

MAX_CHECKPOINTS = 3


class Notes(msgspec.Struct, frozen=True):
    """What the token ids of a cache do not tell."""

    spliced: Runs = ()
    """The (start, end) of each range of tokens that was spliced in, and so is approximate."""
    sources: frozenset[str] = frozenset()
    """All that the keys and values may have traces of; see `Splicing.sources`."""
    committed: int = 0
    """The tokens after so many may be those of an unsent draft or of a discarded reply."""
    checkpoints: dict[int, bytearray] = {}
    """By number of tokens, the state of a recurrent model's layers after reading so many."""

    def reusable(self, cached: list[int], request: Generate) -> int:
        """Return how many of the cached tokens can stay for this request."""
        shared = shared_length(cached, request.ids)
        # Reading ahead has time to replace spliced tokens by exact ones.
        if not self.spliced or (request.sampling and request.allows(self.sources)):
            return shared
        return min(shared, self.spliced[0][0])


class State(NamedTuple):
    """A copy of a cache."""

    ids: list[int]
    notes: Notes
    data: bytearray


class Cache:
    def __init__(self, llama: Llama) -> None:
        self.llama = llama
        self.notes = Notes()

    @property
    def ids(self) -> list[int]:
        return native.cached_ids(self.llama)

    def reusable(self, request: Generate) -> int:
        return self.notes.reusable(self.ids, request)

    def copy(self) -> State:
        return State(self.ids, self.notes, native.save_state(self.llama))

    def load(self, state: State) -> None:
        native.load_state(self.llama, state.ids, state.data)
        self.notes = state.notes if self.llama.n_tokens else Notes()

    def rewind(self, length: int) -> int:
        """Keep at most `length` tokens, and return how many are kept."""
        if native.is_recurrent(self.llama) and length < self.llama.n_tokens:
            return self.back_to_checkpoint(length)
        return self._cut_notes(native.rewind(self.llama, length))

    def back_to_checkpoint(self, length: int) -> int:
        """Rewind a recurrent model, which can only go back to a checkpoint or to the start."""
        if kept := max((at for at in self.notes.checkpoints if at <= length), default=0):
            native.load_checkpoint(self.llama, kept, self.notes.checkpoints[kept])
        else:
            native.clear(self.llama)
        return self._cut_notes(self.llama.n_tokens)

    def add_checkpoint(self, drop_after: int) -> None:
        """Save a recurrent model's state here, in place of any saved after `drop_after` tokens."""
        kept = sorted(at for at in self.notes.checkpoints if at <= drop_after)
        checkpoints = {at: self.notes.checkpoints[at] for at in kept[1 - MAX_CHECKPOINTS :]}
        checkpoints[self.llama.n_tokens] = native.save_checkpoint(self.llama)
        self.notes = replace(self.notes, checkpoints=checkpoints)

    def begin(self, request: Generate) -> None:
        """Note that the rest of the cache will come from this request."""
        sources = request.splicing.sources if request.splicing else frozenset()
        self.notes = replace(
            self.notes,
            sources=sources | self.notes.sources if self.notes.spliced else sources,
            committed=(len(request.ids) if request.sampling else request.past) if sources else 0,
        )

    def splice(self, ids: list[int], sources: frozenset[str]) -> None:
        """Append these tokens, whose keys and values `native.stage_span` has put in place."""
        start, notes = self.llama.n_tokens, self.notes
        native.append_staged(self.llama, ids)
        spliced = (*notes.spliced, (start, start + len(ids)))
        self.notes = replace(notes, spliced=spliced, sources=notes.sources | sources)

    def _cut_notes(self, length: int) -> int:
        notes = self.notes
        self.notes = replace(
            notes,
            spliced=tuple(
                (start, min(end, length)) for start, end in notes.spliced if start < length
            ),
            committed=min(notes.committed, length),
            checkpoints={at: data for at, data in notes.checkpoints.items() if at <= length},
        )
        return length
