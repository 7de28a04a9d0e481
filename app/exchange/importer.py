"""Imports files of conversations. One that cannot be read is skipped, with the reason."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

from ctxchat.app.exchange.archive import is_archive, restore
from ctxchat.app.exchange.files import READ_ERRORS, FileItem, check_nesting, read_files, reason
from ctxchat.app.exchange.formats import first_release, read_conversation
from ctxchat.app.exchange.merge import Merged, store
from ctxchat.memory.core.errors import CtxchatError, StoreError
from ctxchat.memory.core.progress import UNWATCHED, Progress
from ctxchat.memory.store.chats import Chat, Chats
from ctxchat.memory.store.database import Database

ALREADY_HERE = "it is here already"


@dataclass(frozen=True)
class Skipped:
    where: str
    reason: str
    chat: str | None = None
    """The id of the chat that holds the conversation already, if that is why it was skipped."""


@dataclass
class Report:
    chats: dict[str, Chat] = field(default_factory=dict)
    """The chats that are new or that grew, by id."""
    skipped: list[Skipped] = field(default_factory=list)
    added: Counter[str] = field(default_factory=Counter)
    """How many messages and hand edits were added to each chat."""
    left_out: Counter[str] = field(default_factory=Counter)
    """How many parts of the imported conversations could not be kept, by kind."""

    @property
    def imported(self) -> list[Chat]:
        return list(self.chats.values())


def import_files(db: Database, paths: Iterable[Path], progress: Progress = UNWATCHED) -> Report:
    report = Report()
    for path in paths:
        progress.report(f"Reading {path.name}", 0, 1)
        for name, items in read_files(path):
            taken: set[str] = set()
            for item in progress.each(f"Importing {name}", items):
                try:
                    merged = _import(db, item, Path(name).stem, taken, report)
                except StoreError:
                    raise
                except (*READ_ERRORS, TypeError, OverflowError, CtxchatError) as error:
                    report.skipped.append(Skipped(item.where, reason(error)))
                    continue
                taken.add(merged.chat)
                if merged.is_new or merged.added:
                    report.chats[merged.chat] = Chats(db).get(merged.chat)
                    report.added[merged.chat] += merged.added
                else:
                    report.skipped.append(Skipped(item.where, ALREADY_HERE, merged.chat))
    return report


def _import(db: Database, item: FileItem, title: str, taken: set[str], report: Report) -> Merged:
    if isinstance(item.record, Exception):
        raise item.record
    check_nesting(item.record)
    if is_archive(item.record):
        return restore(db, item.record)
    conversation = read_conversation(item.record)
    misread = cache(partial(first_release.read, item.record))
    merged = store(db, conversation, misread, title, taken)
    if merged.added:
        report.left_out += conversation.left_out
    return merged
