"""The messages and hand edits of a project's chats, in one order of time."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Generic, NamedTuple, Protocol, TypeVar

from ctxchat.memory.core.messages import Message, on_path, parse_time
from ctxchat.memory.store.projects import ChatBranch

Order = tuple[datetime, int, bool]
"""A time, then a message id. An edit comes after the message that it followed."""
START: Order = (datetime.min.replace(tzinfo=UTC), 0, False)


class _Edit(Protocol):
    @property
    def after(self) -> int: ...

    @property
    def at(self) -> str: ...


Edit = TypeVar("Edit", bound=_Edit)


@dataclass(frozen=True)
class Cursor(Generic[Edit]):
    """How much of one chat has been folded."""

    last: Message | None = None
    edits: tuple[Edit, ...] = ()
    order: Order = START


class TimelineEntry(NamedTuple, Generic[Edit]):
    branch: ChatBranch
    item: Message | Edit
    cursor: Cursor[Edit]
    """How much of its chat has been folded once this entry is."""


def since(
    cursors: Mapping[str, Cursor[Edit]],
    branches: Sequence[ChatBranch],
    edits: Mapping[str, Sequence[Edit]],
) -> list[TimelineEntry[Edit]] | None:
    """Return what follows these cursors, or None if the chats do not go on from there."""
    if not cursors.keys() <= {branch.chat for branch in branches}:
        return None
    rests = []
    for branch in branches:
        cursor, own = cursors.get(branch.chat, Cursor()), edits[branch.chat]
        if not _can_resume(cursor, branch.history, own):
            return None
        rests.append(_rest(branch, own, cursor))
    found = list(heapq.merge(*rests, key=lambda entry: entry.cursor.order))
    reached = max((cursor.order for cursor in cursors.values()), default=START)
    is_late = len(branches) > 1 and found and found[0].cursor.order < reached
    return None if is_late else found


def _can_resume(cursor: Cursor[Edit], history: Sequence[Message], edits: Sequence[Edit]) -> bool:
    """Whether all that was folded is still there, and nothing new belongs before any of it."""
    last, folded = cursor.last, cursor.edits
    if tuple(edits[: len(folded)]) != folded:
        return False
    if last and not on_path(history, last.position, last.id):
        return False
    if last and any(edit.after < last.id for edit in edits[len(folded) :]):
        return False
    # An edit that was folded on a shorter branch may be about a message that only now follows.
    length = last.position if last else 0
    return not (folded and length < len(history) and history[length].id <= folded[-1].after)


def _rest(
    branch: ChatBranch, edits: Sequence[Edit], cursor: Cursor[Edit]
) -> Iterator[TimelineEntry[Edit]]:
    """Yield a chat's entries after the cursor, in the log's order, whatever the clocks say."""
    messages = branch.history[cursor.last.position if cursor.last else 0 :]
    if messages and messages[-1].status == "partial":  # It is still being written.
        messages = messages[:-1]

    def position(item: Message | Edit) -> tuple[int, bool]:
        return (item.id, False) if isinstance(item, Message) else (item.after, True)

    rest: list[Message | Edit] = [*messages, *edits[len(cursor.edits) :]]
    for item in sorted(rest, key=position):
        at = item.created_at if isinstance(item, Message) else item.at
        order = (max(parse_time(at), cursor.order[0]), *position(item))
        if isinstance(item, Message):
            cursor = Cursor(item, cursor.edits, order)
        else:
            cursor = Cursor(cursor.last, (*cursor.edits, item), order)
        yield TimelineEntry(branch, item, cursor)
