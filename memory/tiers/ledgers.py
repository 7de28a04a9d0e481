"""Makes a project's ledger, parsing each message once and folding only what is new."""

from collections.abc import Sequence

import msgspec

from ctxchat.memory.messages import Message
from ctxchat.memory.pins.dictionary import Pins
from ctxchat.memory.progress import Progress
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.projects import Strand
from ctxchat.memory.store.prompts import Prompts
from ctxchat.memory.tiers.edits import CardEdits
from ctxchat.memory.tiers.fragment import Fragment
from ctxchat.memory.tiers.ledger import Ledger
from ctxchat.memory.tiers.parsing.parser import parse, version
from ctxchat.memory.tiers.timeline import Place, since


class Ledgers:
    def __init__(self, db: Database, pins: Pins) -> None:
        self._db = db
        self._pins = pins
        self._kept: tuple[dict[str, Place], Ledger] = ({}, Ledger())

    def of(self, strands: Sequence[Strand], before: Message | None, progress: Progress) -> Ledger:
        """With all hand edits, or those made `before` a message. The result is never changed."""
        edits = {
            chat: [e for e in CardEdits(self._db).of(chat) if not before or e.after < before.id]
            for chat, _, _ in strands
        }
        places, ledger = self._kept
        if (fresh := since(places, strands, edits)) is None:
            places, ledger, fresh = {}, Ledger(), since({}, strands, edits)
        if not fresh:
            return ledger
        places, ledger = dict(places), ledger.copy()
        for done, (strand, what, place) in enumerate(fresh):
            progress.report("Making cards", done, len(fresh))
            places[strand.chat] = place
            if isinstance(what, Message):
                uses = Prompts(self._db).uses(what.id) if what.role == "assistant" else []
                ledger.hear(strand, what, self._fragment(what, strand.history), uses)
            else:
                ledger.edit(strand, what)
        self._kept = (places, ledger)
        return ledger

    def _fragment(self, message: Message, history: Sequence[Message]) -> Fragment:
        key = (message.id, version())
        sql = "SELECT fragment FROM fragments WHERE message = ? AND parser = ?"
        if row := self._db.row(sql, *key):
            return msgspec.msgpack.decode(row[0], type=Fragment)
        before = history[message.position - 2] if message.parent else None
        fragment = parse(message, before, self._pins.statements(message, history))
        with self._db.write(derived=True) as db:
            row = (*key, msgspec.msgpack.encode(fragment))
            db.execute("INSERT OR IGNORE INTO fragments VALUES (?, ?, ?)", row)
        return fragment
