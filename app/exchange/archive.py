"""Our own format, which holds a whole chat: every branch, its settings and the hand edits."""

from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from ctxchat.app.exchange.openai import UnreadableError
from ctxchat.memory.messages import Message, moment
from ctxchat.memory.pins.dictionary import Pins
from ctxchat.memory.pins.edits import Edit, PinEdits
from ctxchat.memory.pins.pin import Change, Pin
from ctxchat.memory.prompt import Use
from ctxchat.memory.settings import combine
from ctxchat.memory.sql.repairs import Repair, Repairs
from ctxchat.memory.store.chats import Chat, Chats
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.log import Log
from ctxchat.memory.store.probes import Probe, Probes
from ctxchat.memory.store.prompts import Prompts
from ctxchat.memory.strategies import strategy_named
from ctxchat.memory.summaries.edits import SummaryEdit, SummaryEdits
from ctxchat.memory.tiers.edits import CardEdits
from ctxchat.memory.tiers.edits import Edit as CardEdit


class Archive(msgspec.Struct, frozen=True):
    format: Literal["ctxchat-1"]
    title: str
    settings: dict[str, Any]
    messages: list[Message]
    """The active branch, so that other programs can read this as OpenAI messages."""
    other_branches: list[Message]
    pins: list[Pin]
    """For readers. An import derives them again."""
    pin_edits: list[Edit]
    summary_edits: list[SummaryEdit]
    probes: list[Probe] = []
    repairs: list[Repair] = []
    project: str = ""
    card_edits: list[CardEdit] = []
    card_uses: list[tuple[int, Use]] = []
    """The chat's own cards that each reply was given."""


def as_archive(db: Database, chat: Chat) -> Any:
    branch, pins = Log(db).path(chat.head), Pins(db)
    everything = Log(db).everything(chat.id)
    own = {message.id for message in everything}
    active = {message.id for message in branch}
    archive = Archive(
        "ctxchat-1",
        chat.title,
        chat.settings,
        list(branch),
        [message for message in everything if message.id not in active],
        list(pins.of(chat.id, branch, shared=False).pins),
        pins.edits.of(chat.id),
        SummaryEdits(db).of(chat.id),
        Probes(db).of(chat.id),
        Repairs(db).of(chat.id),
        chat.project,
        CardEdits(db).of(chat.id),
        [(m.id, use) for m in everything for use in Prompts(db).uses(m.id) if use.card in own],
    )
    return msgspec.to_builtins(archive)


def is_archive(record: Any) -> bool:
    return isinstance(record, dict) and str(record.get("format")).startswith("ctxchat-")


def restore(db: Database, record: Any) -> Chat:
    """Store the archive as a new chat, all of it or none."""
    archive = msgspec.convert(record, Archive)
    strategy_named(combine(archive.settings).strategy)
    chats, log = Chats(db), Log(db)
    stored: dict[int | None, Message] = {}

    def new_id(old: int) -> int:
        if old not in stored:
            raise UnreadableError(f"it refers to a message with the id {old}, which it lacks")
        return stored[old].id

    def moved(change: Change) -> Change:
        if not (change.pin and change.pin.message_id):
            return change
        return replace(change, pin=replace(change.pin, message_id=new_id(change.pin.message_id)))

    with db.write():
        chat = chats.create(archive.title, archive.settings).id
        for m in sorted([*archive.messages, *archive.other_branches], key=lambda m: m.id):
            parent = stored[m.parent] if m.parent and new_id(m.parent) else None
            stored[m.id] = log.append(
                chat, parent, m.role, m.content, status=m.status, created_at=m.created_at
            )
        if archive.messages:
            log.move_head(chat, new_id(archive.messages[-1].id))
        for edit in archive.pin_edits:
            changes = [moved(change) for change in edit.changes]
            PinEdits(db).add(
                chat, replace(edit, after=edit.after and new_id(edit.after), changes=changes)
            )
        for summary in archive.summary_edits:
            after = new_id(summary.after) if summary.after else log.newest(chat)
            moved_summary = replace(summary, last_id=new_id(summary.last_id), after=after)
            SummaryEdits(db).add(chat, moved_summary)
        for probe in archive.probes:
            Probes(db).add(chat, probe)
        for repair in archive.repairs:
            ids = {"message": new_id(repair.message), "after": new_id(repair.after)}
            Repairs(db).add(chat, replace(repair, **ids))
        chats.set_project(chat, archive.project)
        for change in archive.card_edits:
            moment(change.at)
            ids = {
                name: (old := getattr(change, name)) and new_id(old)
                for name in ("message", "after")
            }
            CardEdits(db).add(chat, replace(change, **ids))
        for reply, use in archive.card_uses:
            Prompts(db).add_use(new_id(reply), use._replace(card=new_id(use.card)))
    return chats.get(chat)
