"""Adds what no person said to a chat: a tool's result, a write-back or a change of state."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from ctxchat.app.chat.workspace import Workspace
from ctxchat.memory.cards.scored import ScoredCards
from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.messages import Message, RecordRole, parse_time
from ctxchat.memory.core.progress import UNWATCHED, Progress
from ctxchat.memory.language.records import LONGEST_RECORD

CLOCK_SKEW = timedelta(minutes=5)
"""A record's time may be this far in the future, since it can come from another machine."""


def add_record(
    workspace: Workspace,
    chat: str,
    kind: RecordRole,
    text: str,
    at: datetime | None = None,
    progress: Progress = UNWATCHED,
) -> Message:
    if not text.strip():
        raise CtxchatError("the record is empty; give some text to store")
    if at and parse_time(at.isoformat()) > datetime.now(UTC) + CLOCK_SKEW:
        raise CtxchatError(f"{at:%Y-%m-%d %H:%M} is in the future; give the time when it happened")
    with workspace.locked(chat, progress):
        history, time = workspace.history(chat), at.isoformat() if at else None
        parent = history[-1] if history else None
        return workspace.log.append(chat, parent, kind, text.strip(), created_at=time)


def effects_of(record: Message, scored_cards: ScoredCards) -> Iterator[tuple[str, str]]:
    """Yield what the record changed, as (effect, detail).

    The effect is `cut`, `stage`, `replaces`, or the status that the record gave an action.
    """
    ledger = scored_cards.ledger
    fragment = ledger.cards[record.id].parts[0].fragment
    if fragment.is_cut:
        yield (
            "cut",
            f"stored whole, but only its first {LONGEST_RECORD:,} characters are read; split it",
        )
    if fragment.stage and fragment.stage == ledger.stage:
        yield "stage", fragment.stage
    for action in scored_cards.facts.actions.values():
        if record in (action.source, action.ended_by):
            yield action.status, scored_cards.mask(action.line(scored_cards.today))
    for old, new in scored_cards.facts.replacements():
        is_direct = scored_cards.facts.endings[old.id].by == new
        if is_direct and new.message == record and new.statement.topic != "stage":
            yield "replaces", scored_cards.mask(old.setting[1] if old.setting else old.text)
