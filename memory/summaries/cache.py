"""Where the text of each summary is stored."""

from typing import NamedTuple

from ctxchat.memory.store.database import Database
from ctxchat.memory.store.derived import DerivedCache

VERSION = 3
"""Raise this version when the same source would give another summary."""


class StoredSummary(NamedTuple):
    first: int
    last: int
    text: str
    method: str
    note: str


def summary_cache(db: Database) -> DerivedCache[StoredSummary]:
    """Return the cache of summaries, where each is filed under the last message that it covers."""
    return DerivedCache(db, "summary", VERSION, StoredSummary)
