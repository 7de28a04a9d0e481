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

from ctxchat.memory.core.pin import Change, Source, normalise_key
from ctxchat.memory.core.prompt import Prompt, unpack_prompt
from ctxchat.memory.store.edits import PIN_EDIT_VERSION, PinEdit

_NUMBER = re.compile(r" (\d+)$")
_RENAMED = {"destination": "to", "origin": "from", "wants": "", "需要": ""}
"""For each key that the rules of version 0.1 made up, the subject of the statement behind it."""
_USERS_WORDS = {"user is": "I'm", "user has": "I have"}
_KEYS_OF_MANY_PINS = ("user", "user is", "user has", "wants", "需要")
"""Under these keys, a later statement made another pin and did not replace the first."""


class OldPin(NamedTuple):
    """Evidence of what an automatic pin of version 0.1 said, from a reading or a stored prompt."""

    known_at: int
    """The id of the message at which the pin is known to have existed."""
    key: str
    """The pin's key or, if `source` names a message, the subject that the key was made from."""
    source: Source


def upgrade_stored_edits(db: sqlite_utils.Database) -> None:
    """Upgrade every chat's pin edits. The migration calls this before it drops `readings`."""
    for (chat,) in db.execute("SELECT DISTINCT chat FROM pin_edits").fetchall():
        in_chat = "JOIN messages ON id = message WHERE chat = ? ORDER BY id"
        old_pins = [
            OldPin(
                message,
                statement.get("subject", ""),
                Source(statement["message_id"], statement["value"]),
            )
            for message, text in db.execute(
                f"SELECT id, statements FROM readings {in_chat}", [chat]
            )
            for statement in json.loads(text)
            if statement["form"] in ("attribute", "rule", "detail")
        ]
        for reply, data in db.execute(f"SELECT id, prompt FROM prompts {in_chat}", [chat]):
            old_pins += pins_sent(reply, unpack_prompt(data))
        sql = "SELECT id, edit FROM pin_edits WHERE chat = ? ORDER BY id"
        ids, texts = zip(*db.execute(sql, [chat]), strict=True)
        edits = upgraded([msgspec.json.decode(text, type=PinEdit) for text in texts], old_pins)
        for id_, edit in zip(ids, edits, strict=True):
            packed = msgspec.json.encode(edit).decode()
            db.execute("UPDATE pin_edits SET edit = ? WHERE id = ?", (packed, id_))


def pins_sent(reply: int, prompt: Prompt) -> Iterable[OldPin]:
    """Yield the pins that a reply's stored prompt listed."""
    for block in (block for block in prompt.blocks if block.kind == "pins"):
        for key in block.pins:
            line = re.search(
                rf"(?m)^- {re.escape(key)}: (.+)", prompt.text[block.start : block.end]
            )
            if line:
                yield OldPin(reply, key, Source(0, line[1]))


def upgraded(edits: Sequence[PinEdit], old_pins: Sequence[OldPin]) -> list[PinEdit]:
    """Return the edits in the current version, with a source for each automatic pin they change."""
    new_edits = []
    locked_keys: set[str] = set()
    for edit in edits:
        if edit.version < PIN_EDIT_VERSION:
            known = [old for old in old_pins if old.known_at <= edit.after]
            ordered = (key for key in edit.order or () if normalise_key(key) not in locked_keys)
            edit = replace(
                edit,
                changes=[_with_source(change, known, locked_keys) for change in edit.changes],
                order_sources={key: _source(key, known) for key in ordered},
                version=PIN_EDIT_VERSION,
            )
        for change in edit.changes:
            locked_keys.discard(normalise_key(change.key))
            if change.pin and change.pin.locked:
                locked_keys.add(normalise_key(change.pin.key))
        new_edits.append(edit)
    return new_edits


def _with_source(change: Change, known: Sequence[OldPin], locked_keys: set[str]) -> Change:
    """Add the source of the automatic pin that is changed. Any other change needs none."""
    pin = change.pin
    is_new = pin and not pin.quote and not pin.subject
    if is_new or normalise_key(change.key) in locked_keys or (pin and pin.replaces):
        return change
    if pin and pin.message_id and pin.was is None:  # The pin was locked with its value unchanged.
        return replace(change, source=Source(pin.message_id, pin.value))
    return replace(change, source=_source(change.key, known))


def _source(key: str, known: Sequence[OldPin]) -> Source:
    """Return the likeliest source of the pin with this key, or the key's own words if none is."""
    number, name = _NUMBER.search(key), normalise_key(_NUMBER.sub("", key))
    sent = [old for old in known if not old.source.message_id and old.key == key]
    # The key of a request's detail, such as "van date", starts with what the request was for.
    for subject in (_RENAMED.get(name, name), name.rpartition(" ")[2]):
        if read := [
            old for old in known if old.source.message_id and normalise_key(old.key) == subject
        ]:
            break
    if number or name in _KEYS_OF_MANY_PINS:
        nth = int(number[1]) if number else 1
        candidates = sent[-1:] or read[nth - 1 : nth]
    else:
        candidates = sorted([*read, *sent], key=lambda old: old.known_at)
    if candidates:
        return candidates[-1].source
    return Source(0, _USERS_WORDS.get(name, name.removeprefix("user ")))
