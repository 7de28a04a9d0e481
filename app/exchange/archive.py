"""Our own format, which holds a whole chat: every branch, its settings and the hand edits."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial, reduce
from typing import Any, Literal, TypeVar

import msgspec
from msgspec.structs import replace

from ctxchat.app.exchange.conversation import Conversation, Incoming, UnreadableError
from ctxchat.app.exchange.merge import Merged, merge
from ctxchat.memory.core.hashing import stable_hash
from ctxchat.memory.core.messages import Message, parse_time
from ctxchat.memory.core.pin import Change, Pin, Source
from ctxchat.memory.core.prompt import Prompt, pack_prompt, unpack_prompt
from ctxchat.memory.core.settings import combine
from ctxchat.memory.facts.pins.edits import PinEdits
from ctxchat.memory.store.chats import Chat, Chats
from ctxchat.memory.store.checkpoints import drop_checkpoints
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.edit_log import CardEdits, Repairs
from ctxchat.memory.store.edits import CardEdit, PinEdit, Repair, RewriteCard, SummaryEdit
from ctxchat.memory.store.log import Log
from ctxchat.memory.store.origins import Origins
from ctxchat.memory.store.probes import Probe, Probes
from ctxchat.memory.store.prompts import Prompts
from ctxchat.memory.store.upgrade import OldPin, pins_sent, upgraded
from ctxchat.memory.strategies import strategy_named
from ctxchat.memory.summaries.edits import SummaryEdits

T = TypeVar("T")


class Archive(msgspec.Struct, frozen=True):
    format: Literal["ctxchat-1"]
    title: str
    settings: dict[str, Any]
    messages: list[Message]
    """The active branch, so that other programs can read this as OpenAI messages."""
    other_branches: list[Message]
    pins: list[Pin]
    """The pins are for people who read the file. An import derives them again."""
    pin_edits: list[PinEdit]
    summary_edits: list[SummaryEdit]
    probes: list[Probe] = []
    repairs: list[Repair] = []
    card_edits: list[CardEdit] = []
    project: str = ""
    draft: str = ""
    origins: list[str] = []
    """The chat's own origin first, and then the origins that it was imported under."""
    created_at: str = ""
    updated_at: str = ""
    prompts: dict[int, bytes] = {}
    """The packed prompt of each reply, by the reply's id."""


def as_archive(db: Database, chat: Chat, pins: Sequence[Pin]) -> Any:
    branch, everything = Log(db).path(chat.head), Log(db).all_messages(chat.id)
    active = {message.id for message in branch}
    prompts = Prompts(db).of_chat(chat.id).items()
    archive = Archive(
        "ctxchat-1",
        chat.title,
        chat.settings,
        list(branch),
        [message for message in everything if message.id not in active],
        list(pins),
        PinEdits(db).read(chat.id),
        SummaryEdits(db).read(chat.id),
        Probes(db).read(chat.id),
        Repairs(db).read(chat.id),
        CardEdits(db).read(chat.id),
        chat.project,
        Chats(db).draft(chat.id),
        [_own_origin(chat), *Origins(db).read(chat.id)],
        chat.created_at,
        chat.updated_at,
        {reply: pack_prompt(_without_other_chats(prompt)) for reply, prompt in prompts},
    )
    return msgspec.to_builtins(archive, str_keys=True)


def is_archive(record: Any) -> bool:
    return isinstance(record, dict) and str(record.get("format")).startswith("ctxchat-")


def restore(db: Database, record: Any) -> Merged:
    """Store all of the archive or none. A chat that is here already gets only what it lacks."""
    if record["format"] != "ctxchat-1":
        raise UnreadableError("it was written by a newer ctxchat; upgrade to import it")
    archive = msgspec.convert(record, Archive, str_keys=True)
    strategy_named(combine(archive.settings).strategy)
    messages = sorted([*archive.messages, *archive.other_branches], key=lambda m: m.id)
    for time in (
        *(m.created_at for m in messages),
        *(e.at for e in (*archive.pin_edits, *archive.card_edits)),
    ):
        parse_time(time)  # This raises if the time is not valid.
    incoming = [
        Incoming(m.id, m.parent, m.role, m.content, m.created_at, m.status) for m in messages
    ]
    head = archive.messages[-1].id if archive.messages else None
    chats, origins = Chats(db), archive.origins or [stable_hash(archive.title, messages)]
    with db.write():
        conversation = Conversation(archive.title, "", incoming, head)
        merged = merge(db, conversation, _existing_chat(db, origins))
        Origins(db).add(merged.chat, origins)
        merged.added += sum(_add_edits(db, archive, merged))
        if merged.is_new:
            chats.save_settings(merged.chat, archive.settings)
            chats.save_draft(merged.chat, archive.draft)
            chats.set_project(merged.chat, archive.project)
        if merged.is_new and archive.created_at and archive.updated_at:
            chats.set_times(
                merged.chat, parse_time(archive.created_at), parse_time(archive.updated_at)
            )
    return merged


def _own_origin(chat: Chat) -> str:
    return f"ctxchat:{chat.id}"


def _existing_chat(db: Database, origins: Sequence[str]) -> str | None:
    """Return the chat that the archive was exported from, or was imported as before."""
    for origin in origins:
        chat = origin.removeprefix("ctxchat:")
        if origin.startswith("ctxchat:") and Chats(db).exists(chat):
            return chat
    named = [origin for origin in origins if ":" in origin] or origins
    return next(iter(Origins(db).chats(named)), None)


def _without_other_chats(prompt: Prompt) -> Prompt:
    """Remove the text of the project's other chats, which an archive must not give away."""
    source_chats = {source_chat for block in prompt.blocks for source_chat in block.source_chats}
    return reduce(Prompt.without_chat, source_chats, prompt)


def _add_edits(db: Database, archive: Archive, merged: Merged) -> Iterator[int]:
    """Add the hand edits, probes and prompts, with the ids that their messages now have.

    Yield, for each sort of edit, how many were new.
    """
    chat, new_id = merged.chat, partial(_new_id, merged.stored)

    def renumber_source(source: Source) -> Source:
        return source if source.chat else source._replace(message_id=new_id(source.message_id))

    def renumber_change(change: Change) -> Change:
        pin = change.pin
        if pin and pin.message_id:
            pin = replace(pin, message_id=new_id(pin.message_id))
        return replace(change, pin=pin, source=change.source and renumber_source(change.source))

    def renumber_card_edit(edit: CardEdit) -> CardEdit:
        edit = replace(edit, message=new_id(edit.message), after=new_id(edit.after))
        return replace(edit, last=new_id(edit.last)) if isinstance(edit, RewriteCard) else edit

    def add(store: Any, items: Iterable[T]) -> int:
        existing: list[T] = store.read(chat)
        new = [item for item in items if item not in existing]
        for item in new:
            store.add(chat, item)
        return len(new)

    newest = Log(db).newest_id(chat)
    prompts = {reply: unpack_prompt(data) for reply, data in archive.prompts.items()}
    old_pins = [old for reply, prompt in prompts.items() for old in pins_sent(reply, prompt)]
    old_pins += (
        OldPin(p.message_id, p.key, Source(0, p.value)) for p in archive.pins if p.message_id
    )
    # Pin edits are matched by time and keys, since an upgrade may have changed their sources.
    existing_pin_edits = {
        (e.at, *(change.key for change in e.changes)) for e in PinEdits(db).read(chat)
    }
    pin_edits = (
        replace(
            edit,
            after=new_id(edit.after),
            changes=[*map(renumber_change, edit.changes)],
            order_sources={key: renumber_source(s) for key, s in edit.order_sources.items()},
        )
        for edit in upgraded(archive.pin_edits, old_pins)
        if (edit.at, *(change.key for change in edit.changes)) not in existing_pin_edits
    )
    yield add(PinEdits(db), pin_edits)
    yield add(CardEdits(db), map(renumber_card_edit, archive.card_edits))
    yield add(Probes(db), archive.probes)
    # A summary edit or a repair replaces the one before it. Where the chat has one already, the
    # file's is skipped, so that an older file cannot undo what was done since.
    edited = {(e.first, e.last_id) for e in SummaryEdits(db).read(chat)}
    summaries = (
        replace(e, last_id=new_id(e.last_id), after=new_id(e.after) or newest)
        for e in archive.summary_edits
    )
    yield add(SummaryEdits(db), (e for e in summaries if (e.first, e.last_id) not in edited))
    repaired = {(r.message, r.damaged) for r in Repairs(db).read(chat)}
    repairs = (
        replace(r, message=new_id(r.message), after=new_id(r.after)) for r in archive.repairs
    )
    yield add(Repairs(db), (r for r in repairs if (r.message, r.damaged) not in repaired))
    for reply, prompt in prompts.items():
        if not Prompts(db).read(new_id(reply)):
            Prompts(db).add(new_id(reply), _with_new_card_ids(_without_other_chats(prompt), new_id))
            drop_checkpoints(db, chat)  # The cards that a prompt held count as used.


def _with_new_card_ids(prompt: Prompt, new_id: Callable[[int], int]) -> Prompt:
    blocks = [
        replace(block, cards=tuple(use._replace(card=new_id(use.card)) for use in block.cards))
        for block in prompt.blocks
    ]
    return replace(prompt, blocks=blocks)


def _new_id(stored: Mapping[Hashable, Message], old: int) -> int:
    """Return the id that a message of the archive has here. The id 0 stands for no message."""
    if old and old not in stored:
        raise UnreadableError(f"it refers to a message with the id {old}, which it lacks")
    return old and stored[old].id
