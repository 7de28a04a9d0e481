"""The messages and hand edits of a project's chats, in one order of time."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Generic, NamedTuple, Protocol, TypeVar

from ctxchat.memory.messages import Message, moment, on_path
from ctxchat.memory.store.projects import Strand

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
class Place(Generic[Edit]):
    """How much of one chat has been taken."""

    last: Message | None = None
    edits: tuple[Edit, ...] = ()
    order: Order = START


class Happening(NamedTuple, Generic[Edit]):
    strand: Strand
    what: Message | Edit
    place: Place[Edit]
    """How much of its chat has been taken with it."""


def since(
    places: Mapping[str, Place[Edit]],
    strands: Sequence[Strand],
    edits: Mapping[str, Sequence[Edit]],
) -> list[Happening[Edit]] | None:
    """What follows these places, or None if the chats as they are do not go on from there."""
    if not places.keys() <= {strand.chat for strand in strands}:
        return None
    rests = []
    for strand in strands:
        place, own = places.get(strand.chat, Place()), edits[strand.chat]
        is_on_path = not place.last or on_path(strand.history, place.last.position, place.last.id)
        before = (e for e in own[len(place.edits) :] if place.last and e.after < place.last.id)
        if not is_on_path or tuple(own[: len(place.edits)]) != place.edits or any(before):
            return None
        rests.append(_rest(strand, own, place))
    found = list(heapq.merge(*rests, key=lambda happening: happening.place.order))
    reached = max((place.order for place in places.values()), default=START)
    is_late = len(strands) > 1 and found and found[0].place.order < reached
    return None if is_late else found


def _rest(strand: Strand, edits: Sequence[Edit], place: Place[Edit]) -> Iterator[Happening[Edit]]:
    """Within a chat the log's order holds, whatever the clocks say."""
    messages = strand.history[place.last.position if place.last else 0 :]
    if messages and messages[-1].status == "partial":  # It is still being written.
        messages = messages[:-1]

    def position(what: Message | Edit) -> tuple[int, bool]:
        return (what.id, False) if isinstance(what, Message) else (what.after, True)

    rest: list[Message | Edit] = [*messages, *edits[len(place.edits) :]]
    for what in sorted(rest, key=position):
        at = what.created_at if isinstance(what, Message) else what.at
        order = (max(moment(at), place.order[0]), *position(what))
        if isinstance(what, Message):
            place = Place(what, place.edits, order)
        else:
            place = Place(place.last, (*place.edits, what), order)
        yield Happening(strand, what, place)
