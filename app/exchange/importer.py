"""Imports files of conversations. One that cannot be read is skipped, with the reason."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

from ctxchat.app.exchange.archive import is_archive, restore
from ctxchat.app.exchange.files import UNREADABLE, Found, check_nesting, read_files, reason
from ctxchat.app.exchange.formats import first_release, read_conversation
from ctxchat.app.exchange.merge import Merged, store
from ctxchat.memory.core.errors import CtxchatError, StoreError
from ctxchat.memory.core.progress import UNWATCHED, Progress
from ctxchat.memory.store.chats import Chat, Chats
from ctxchat.memory.store.database import Database

KNOWN = "it is here already"


@dataclass(frozen=True)
class Skipped:
    where: str
    reason: str
    chat: str | None = None
    """The one that has it already."""


@dataclass
class Report:
    chats: dict[str, Chat] = field(default_factory=dict)
    """By id, those that are new, or that grew."""
    skipped: list[Skipped] = field(default_factory=list)
    added: Counter[str] = field(default_factory=Counter)
    """By chat, how many messages and hand edits."""
    left_out: Counter[str] = field(default_factory=Counter)
    """Of the conversations that were imported, the parts that are no message."""

    @property
    def imported(self) -> list[Chat]:
        return list(self.chats.values())


def import_files(db: Database, paths: Iterable[Path], progress: Progress = UNWATCHED) -> Report:
    report = Report()
    for path in paths:
        progress.report(f"Reading {path.name}", 0, 1)
        for name, records in read_files(path):
            taken: set[str] = set()
            for done, found in enumerate(records):
                progress.report(f"Importing {name}", done, len(records))
                try:
                    merged = _import(db, found, Path(name).stem, taken, report)
                except StoreError:
                    raise
                except (*UNREADABLE, TypeError, OverflowError, CtxchatError) as error:
                    report.skipped.append(Skipped(found.where, reason(error)))
                    continue
                taken.add(merged.chat)
                if merged.is_new or merged.added:
                    report.chats[merged.chat] = Chats(db).get(merged.chat)
                    report.added[merged.chat] += merged.added
                else:
                    report.skipped.append(Skipped(found.where, KNOWN, merged.chat))
    return report


def _import(db: Database, found: Found, title: str, taken: set[str], report: Report) -> Merged:
    if isinstance(found.record, Exception):
        raise found.record
    check_nesting(found.record)
    if is_archive(found.record):
        return restore(db, found.record)
    conversation = read_conversation(found.record)
    misread = cache(partial(first_release.read, found.record))
    merged = store(db, conversation, misread, title, taken)
    if merged.added:
        report.left_out += conversation.left_out
    return merged
