"""Keeps a chat's KV cache while the model does something else, and from one run to the next."""

from ctxchat.app.llm import native
from ctxchat.app.llm.cache import Cache, State
from ctxchat.app.llm.state_files import StateFiles
from ctxchat.app.llm.wire import CacheLane, Generate
from ctxchat.memory.core.prompt import Runs

WORTH_LOADING = 16
"""A state is copied or loaded only if that saves more tokens. Fewer are as quick to evaluate."""


class States:
    """The model has one cache. This holds a copy for each lane of the chat that is in use.

    A chat's main lane goes to disk when another chat is used, and at the end.
    """

    def __init__(self, cache: Cache, files: StateFiles) -> None:
        self._cache = cache
        self._files = files
        self._folder = ""
        self._current_lane: CacheLane | None = None
        self._copies: dict[bool, State] = {}
        """The saved states of the chat in use, by whether their lane has recall."""
        self._on_disk: tuple[list[int], Runs] | None = None

    def enter(self, request: Generate) -> None:
        """Switch lanes: save the previous lane's cache, and load the best match for the request."""
        cache, previous, lane = self._cache, self._current_lane, request.lane
        is_same_chat = bool(previous and lane and previous.folder == lane.folder)
        lost = cache.llama.n_tokens - cache.reusable(request)
        if previous and is_same_chat and lane != previous and lost <= WORTH_LOADING:
            self._copies.pop(previous.recalls, None)  # The cache itself is a newer copy of it.
        elif lane != previous:
            self._copy_cache()
        self._current_lane = lane
        if not lane:
            return
        if not is_same_chat:
            # Left in the cache, another chat's text would be saved as this one's.
            cache.rewind(cache.reusable(request))
        if lane.folder != self._folder:
            self._write()
            self._folder, self._copies = lane.folder, self._read(lane.folder)
        shared = cache.reusable(request) + WORTH_LOADING if cache.llama.n_tokens else 0
        for state in self._copies.values():
            if (length := state.notes.reusable(state.ids, request)) > shared:
                shared = length
                cache.load(state)

    def close(self) -> None:
        self._copy_cache()
        self._write()

    def _copy_cache(self) -> None:
        cache, lane = self._cache, self._current_lane
        if lane and (ids := cache.ids) and native.state_size(cache.llama) <= self._files.max_bytes:
            old = self._copies.get(lane.recalls)
            if not (old and old.ids[: len(ids)] == ids and not old.notes.spliced):
                self._copies[lane.recalls] = cache.copy()

    def _read(self, folder: str) -> dict[bool, State]:
        state = self._files.read(self._files.cache_path(folder))
        self._on_disk = (state.ids, state.notes.spliced) if state else None
        return {False: state} if state else {}

    def _write(self) -> None:
        state = self._copies.get(False) or self._copies.get(True)
        if state and (state.ids, state.notes.spliced) != self._on_disk:
            self._files.write(self._files.cache_path(self._folder), state)
            self._files.evict(self._folder)
