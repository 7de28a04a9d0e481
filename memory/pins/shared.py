"""One dictionary for a project: each chat's pins, less those that a later chat replaced."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from ctxchat.memory.language.secrets import masked
from ctxchat.memory.messages import moment
from ctxchat.memory.pins.compare import same_value
from ctxchat.memory.pins.focus import NEARBY, Focus
from ctxchat.memory.pins.fold import Fold
from ctxchat.memory.pins.pin import Lender, Pin, fold_key, free_key
from ctxchat.memory.pins.reading.statement import Statement
from ctxchat.memory.pins.targets import target_of, withdrawn_by
from ctxchat.memory.store.projects import Strand


class _Said(NamedTuple):
    at: str
    chat: str
    what: Pin | Statement
    """A pin as it stands, or a withdrawal."""


def pooled(
    holdings: Sequence[tuple[Strand, Fold, Sequence[Pin]]],
) -> tuple[list[Pin], dict[str, Pin]]:
    """The pins as the first chat sees them, and what other chats say against the locked ones."""
    said, own = [], holdings[0][0].chat
    for strand, fold, pins in holdings:
        times = {event.pin.key: event.at for event in fold.events if event.pin}
        for pin in pins:
            lender = Lender(strand.chat, pin.key, masked(strand.title))
            seen = replace(pin, lender=lender, message=None, changed_at=0)
            said.append(_Said(times[pin.key], strand.chat, pin if strand.chat == own else seen))
        said += (_Said(at, strand.chat, statement) for at, statement in fold.withdrawals)
    standing, objections = _settled(tuple(said))
    named = {pin: pin for pin in holdings[0][2] if pin in standing}
    for pin in standing:
        if pin.lender:
            named[pin] = replace(pin, key=free_key(pin.key, named.values()))
    conflicts = {
        named[pin].key: replace(other, key=named[pin].key)
        for pin, other in objections.items()
        if pin in named
    }
    # Shared pins lead, as they change least.
    return sorted(named.values(), key=lambda pin: not pin.lender), conflicts


@lru_cache(maxsize=4)
def _settled(said: tuple[_Said, ...]) -> tuple[dict[Pin, str], dict[Pin, Pin]]:
    """The pins that stand, each with its chat, and the objections."""
    standing: dict[Pin, str] = {}
    objections: dict[Pin, Pin] = {}
    for _, chat, what in sorted(said, key=lambda one: moment(one.at)):
        others = {pin: owner for pin, owner in reversed(standing.items()) if owner != chat}
        if isinstance(what, Statement):
            for pin in withdrawn_by(what, [pin for pin in others if not pin.locked]):
                del standing[pin]
        elif (old := _rival(what, chat, others)) and old.locked and not what.locked:
            if not same_value(old.reads, what.reads):
                objections[old] = what
        else:
            standing.pop(old or what, None)
            standing[what] = chat
    return standing, objections


def _rival(pin: Pin, chat: str, others: dict[Pin, str]) -> Pin | None:
    """The pin of another chat that is about the same thing."""
    for other, owner in others.items():
        is_meant = pin.replaces == (owner, other.key) or other.replaces == (chat, pin.key)
        is_alike = pin.form == other.form == "attribute" or pin.reads == other.reads
        if is_meant or (is_alike and fold_key(pin.key) == fold_key(other.key)):
            return other
    if pin.form == "detail" or not pin.quote:  # A request's details belong to that request.
        return None
    far = max((other.changed_at for other in others), default=0) + NEARBY + 1
    statement = Statement(pin.form, pin.reads, pin.subject, pin.slot, pin.kind, message=far)
    return target_of(statement, [other for other in others if other.form != "detail"], Focus())
