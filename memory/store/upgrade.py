"""Makes the pin edits of version 0.1 independent of the keys that its wording rules gave.

Those edits name an automatic pin by its key alone, and today's reader gives other keys. Each gets
a source instead: the words that the pin had, as far as the database or the export still tells.
"""

import json
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec
import sqlite_utils
from msgspec.structs import replace

from ctxchat.memory.core.pin import Change, Source, fold_key
from ctxchat.memory.core.prompt import Prompt, unpacked
from ctxchat.memory.store.edits import PIN_EDIT_VERSION, PinEdit

_NUMBER = re.compile(r" (\d+)$")
_RENAMED = {"destination": "to", "origin": "from", "wants": "", "需要": ""}
"""Keys that the rules gave in place of a statement's subject."""
_AS_SAID = {"user is": "I'm", "user has": "I have"}
_OF_MANY_PINS = ("user", "user is", "user has", "wants", "需要")
"""Under these keys, a later statement made another pin and did not replace the first."""


class OldPin(NamedTuple):
    """A sign of what an automatic pin of version 0.1 said."""

    known_at: int
    """The id of the message from which on it stood."""
    key: str
    """Its key or, with a message, the subject that its key was made from."""
    source: Source


def upgrade_stored_edits(db: sqlite_utils.Database) -> None:
    """For the migration, while the database still has what the rules read."""
    for (chat,) in db.execute("SELECT DISTINCT chat FROM pin_edits").fetchall():
        own = "JOIN messages ON id = message WHERE chat = ? ORDER BY id"
        old_pins = [
            OldPin(message, read.get("subject", ""), Source(read["message_id"], read["value"]))
            for message, text in db.execute(f"SELECT id, statements FROM readings {own}", [chat])
            for read in json.loads(text)
            if read["form"] in ("attribute", "rule", "detail")
        ]
        for reply, data in db.execute(f"SELECT id, prompt FROM prompts {own}", [chat]):
            old_pins += pins_sent(reply, unpacked(data))
        sql = "SELECT id, edit FROM pin_edits WHERE chat = ? ORDER BY id"
        ids, texts = zip(*db.execute(sql, [chat]), strict=True)
        edits = upgraded([msgspec.json.decode(text, type=PinEdit) for text in texts], old_pins)
        for id_, edit in zip(ids, edits, strict=True):
            packed = msgspec.json.encode(edit).decode()
            db.execute("UPDATE pin_edits SET edit = ? WHERE id = ?", (packed, id_))


def pins_sent(reply: int, prompt: Prompt) -> Iterable[OldPin]:
    for block in (block for block in prompt.blocks if block.kind == "pins"):
        for key in block.pins:
            line = re.search(
                rf"(?m)^- {re.escape(key)}: (.+)", prompt.text[block.start : block.end]
            )
            if line:
                yield OldPin(reply, key, Source(0, line[1]))


def upgraded(edits: Sequence[PinEdit], old_pins: Sequence[OldPin]) -> list[PinEdit]:
    found, by_hand = [], set[str]()
    for edit in edits:
        known = [old for old in old_pins if old.known_at <= edit.after]

        def with_source(change: Change, known: Sequence[OldPin] = known) -> Change:
            pin = change.pin
            is_new = pin and not pin.quote and not pin.subject
            if is_new or fold_key(change.key) in by_hand or (pin and pin.replaces):
                return change
            if pin and pin.message_id and pin.was is None:  # It was locked as it stood.
                return replace(change, source=Source(pin.message_id, pin.value))
            return replace(change, source=_source(change.key, known))

        if edit.version < PIN_EDIT_VERSION:
            ordered = (with_source(Change(key, None)) for key in edit.order or ())
            edit = replace(
                edit,
                changes=[*map(with_source, edit.changes)],
                order_sources={change.key: change.source for change in ordered if change.source},
                version=PIN_EDIT_VERSION,
            )
        for change in edit.changes:
            by_hand.discard(fold_key(change.key))
            if change.pin and change.pin.locked:
                by_hand.add(fold_key(change.pin.key))
        found.append(edit)
    return found


def _source(key: str, known: Sequence[OldPin]) -> Source:
    """The best sign of the pin. With none, the key's own words are looked for in the facts."""
    number, name = _NUMBER.search(key), fold_key(_NUMBER.sub("", key))
    sent = [old for old in known if not old.source.message_id and old.key == key]
    # The key of a request's detail, such as "van date", starts with what the request was for.
    for subject in (_RENAMED.get(name, name), name.rpartition(" ")[2]):
        if read := [o for o in known if o.source.message_id and fold_key(o.key) == subject]:
            break
    if number or name in _OF_MANY_PINS:
        place = int(number[1]) if number else 1
        signs = sent[-1:] or read[place - 1 : place]
    else:
        signs = sorted([*read, *sent], key=lambda old: old.known_at)
    return signs[-1].source if signs else Source(0, _AS_SAID.get(name, name.removeprefix("user ")))
