"""Keeps a chat's KV cache while the model does something else, and from one run to the next."""

import os
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from llama_cpp import Llama

from ctxchat.app.llm import native
from ctxchat.app.llm.wire import CacheLane
from ctxchat.memory.core.prompt import shared_length

WORTH_LOADING = 16
"""A state is loaded only if it saves more tokens than this. Fewer are as quick to evaluate."""
SUFFIX = ".state"
"""Files without this suffix are deleted, since their format lost part of a sliding window."""


class State(NamedTuple):
    ids: list[int]
    data: bytearray


class _Header(NamedTuple):
    """The first line of a file, as JSON. The state's bytes follow it."""

    ids: list[int]
    checksum: int
    """Without this check, llama.cpp would load a damaged file and answer nonsense from it."""


class States:
    """The model has one cache. This holds a copy for each lane of the chat that is in use.

    A chat's main lane goes to disk when another chat is used, and at the end.
    """

    def __init__(self, name: str, max_bytes: int) -> None:
        """`name` is equal for models whose states are interchangeable."""
        self._name = name + SUFFIX
        self._max_bytes = max_bytes
        self._folder = ""
        self._current_lane: CacheLane | None = None
        self._copies: dict[bool, State] = {}
        """The saved states of the chat in use, by whether their lane has recall."""
        self._on_disk: list[int] = []

    def enter(self, llama: Llama, lane: CacheLane | None, ids: list[int]) -> None:
        """Switch lanes: save the previous lane's cache, and load the best match for `ids`."""
        previous = self._current_lane
        if lane != previous:
            self._copy_cache(llama)
            self._current_lane = lane
        if not lane:
            return
        if not previous or previous.folder != lane.folder:
            # Left in the cache, another chat's text would be saved as this one's.
            native.rewind(llama, shared_length(native.cached_ids(llama), ids))
        if lane.folder != self._folder:
            self._write()
            self._folder, self._copies = lane.folder, self._read(lane.folder)
        shared = shared_length(native.cached_ids(llama), ids) + WORTH_LOADING
        for state in self._copies.values():
            if (length := shared_length(state.ids, ids)) > shared:
                shared = length
                native.load_state(llama, *state)

    def close(self, llama: Llama) -> None:
        self._copy_cache(llama)
        self._write()

    def _copy_cache(self, llama: Llama) -> None:
        if self._current_lane and 0 < native.state_size(llama) <= self._max_bytes:
            ids, old = native.cached_ids(llama), self._copies.get(self._current_lane.recalls)
            if ids and not (old and old.ids[: len(ids)] == ids):
                self._copies[self._current_lane.recalls] = State(ids, native.save_state(llama))

    def _read(self, folder: str) -> dict[bool, State]:
        self._on_disk = []
        path = Path(folder, self._name)
        with suppress(OSError, ValueError, msgspec.DecodeError), path.open("rb") as file:
            ids, checksum = msgspec.json.decode(file.readline(), type=_Header)
            state = State(ids, bytearray(path.stat().st_size - file.tell()))
            file.readinto(state.data)
            if checksum == _checksum(state):
                path.touch()
                self._on_disk = state.ids
                return {False: state}
        return {}  # It is only a cache, so a missing or damaged one is no error.

    def _write(self) -> None:
        state = self._copies.get(False) or self._copies.get(True)
        if not state or state.ids == self._on_disk:
            return
        # The folder is never made here. If it is gone, its chat was deleted.
        temporary = Path(self._folder, f"{os.getpid()}.{self._name}")
        with suppress(OSError):
            try:
                temporary.touch(mode=0o600)
                with temporary.open("wb") as file:
                    file.write(msgspec.json.encode(_Header(state.ids, _checksum(state))) + b"\n")
                    file.write(state.data)
                temporary.replace(temporary.with_name(self._name))
            finally:
                temporary.unlink(missing_ok=True)
            self._evict(temporary.parent.parent)

    def _evict(self, root: Path) -> None:
        """Delete the least recently used states that exceed the size limit."""
        files = sorted(((f.stat(), f) for f in root.glob("*/*")), key=lambda f: -f[0].st_mtime_ns)
        used = 0
        for stat, file in files:
            is_current = file.suffix == SUFFIX
            used += stat.st_size if is_current else 0
            if used > self._max_bytes or not is_current:
                file.unlink()


def _checksum(state: State) -> int:
    return zlib.crc32(state.data, zlib.crc32(repr(state.ids).encode()))
