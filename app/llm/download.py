"""Fetches a catalogue entry. This is the only thing that ever opens a connection.

It does so from a child process, so the app never imports a network client and a download can
be stopped at once.
"""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from ctxchat.app.llm.catalogue import Entry
from ctxchat.app.llm.child import Child
from ctxchat.app.llm.errors import ModelError


class Step(NamedTuple):
    what: str
    done: int
    total: int | None


class Download:
    def __init__(self, entry: Entry) -> None:
        self._child = Child("ctxchat.app.llm.fetch", entry.name)

    def __iter__(self) -> Iterator[Step]:
        """Yield the download's progress, until the entry is at its path."""
        try:
            for line in self._child.output:
                yield msgspec.json.decode(line, type=Step)
            if failure := self._child.failure("download"):
                raise ModelError(failure)
        finally:
            self.cancel()

    def cancel(self) -> None:
        self._child.kill()
