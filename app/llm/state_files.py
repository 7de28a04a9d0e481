"""Saved keys and values on disk: a folder for each chat, and one size limit for all of them."""

import os
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from ctxchat.app.llm.cache import Notes, State
from ctxchat.memory.core.hashing import stable_hash
from ctxchat.memory.core.prompt import Line

CACHE_SUFFIX, LINE_SUFFIX = ".cache", ".line"
"""A file with any other suffix is of an earlier format, and is deleted."""
LINES_VERSION = 1
"""Raise this when lines are read after another opening."""


class _Header(NamedTuple):
    """The first line of a file, as JSON. The state's bytes follow it."""

    ids: list[int]
    notes: Notes
    checksum: int
    """Without this check, llama.cpp would load a damaged file and answer nonsense from it."""


class StateFiles:
    """These files only save time, so one that cannot be read or written is no error."""

    def __init__(self, name: str, max_bytes: int) -> None:
        """`name` is equal for models whose states are interchangeable."""
        self._name = name
        self.max_bytes = max_bytes

    def cache_path(self, folder: str) -> Path:
        return Path(folder, self._name + CACHE_SUFFIX)

    def line_path(self, folder: str, line: Line) -> Path:
        return Path(folder, stable_hash(self._name, LINES_VERSION, *line) + LINE_SUFFIX)

    def read(self, path: Path) -> State | None:
        with suppress(OSError, ValueError, msgspec.DecodeError), path.open("rb") as file:
            ids, notes, checksum = msgspec.json.decode(file.readline(), type=_Header)
            state = State(ids, notes, bytearray(path.stat().st_size - file.tell()))
            file.readinto(state.data)
            if checksum == _checksum(state):
                self.touch(path)
                return state
        with suppress(OSError):
            path.unlink()  # A damaged file would keep a sound one from being saved.
        return None

    def write(self, path: Path, state: State) -> None:
        # The folder is never made here. If it is gone, its chat was deleted.
        temporary = path.with_name(f"{os.getpid()}.{path.name}")
        header = _Header(state.ids, state.notes, _checksum(state))
        with suppress(OSError):
            try:
                temporary.touch(mode=0o600)
                with temporary.open("wb") as file:
                    file.writelines([msgspec.json.encode(header), b"\n", state.data])
                temporary.replace(path)
            finally:
                temporary.unlink(missing_ok=True)

    def touch(self, path: Path) -> int:
        """Mark the file as used, and return its size, which is 0 if it is missing."""
        with suppress(OSError):
            os.utime(path)
            return path.stat().st_size
        return 0

    def evict(self, folder: str) -> None:
        """Delete the least recently used files of all chats, as far as they exceed the limit."""
        with suppress(OSError):
            files = [(path.stat(), path) for path in Path(folder).parent.glob("*/*")]
            used = 0
            for stat, path in sorted(files, key=lambda file: -file[0].st_mtime_ns):
                is_current = path.suffix in (CACHE_SUFFIX, LINE_SUFFIX)
                if is_current and used + stat.st_size <= self.max_bytes:
                    used += stat.st_size
                else:
                    path.unlink()


def _checksum(state: State) -> int:
    checksum = zlib.crc32(repr((state.ids, state.notes.spliced)).encode())
    for data in (state.data, *state.notes.checkpoints.values()):
        checksum = zlib.crc32(data, checksum)
    return checksum
