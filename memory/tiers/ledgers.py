"""Makes a project's ledger, making each fragment once and folding only what is new."""

from collections.abc import Sequence

import msgspec

from ctxchat.memory.facts.readings import Readings
from ctxchat.memory.facts.timeline import Place, since
from ctxchat.memory.messages import Message
from ctxchat.memory.progress import Progress
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.projects import Strand
from ctxchat.memory.store.prompts import Prompts
from ctxchat.memory.tiers.card import Part
from ctxchat.memory.tiers.edits import CardEdits, Edit, MoveCard, RateCard, RewriteCard
from ctxchat.memory.tiers.fragment import CODE_VERSION, Fragment, fragment_of
from ctxchat.memory.tiers.ledger import Ledger


class Ledgers:
    def __init__(self, db: Database, readings: Readings) -> None:
        self._db = db
        self._readings = readings
        self._kept: tuple[str, dict[str, Place[Edit]], Ledger] = ("", {}, Ledger())

    def of(self, strands: Sequence[Strand], before: Message | None, progress: Progress) -> Ledger:
        """With all hand edits, or those made `before` a message. The result is never changed."""
        edits = {
            chat: [e for e in CardEdits(self._db).of(chat) if not before or e.after < before.id]
            for chat, _, _ in strands
        }
        version, (kept_version, places, ledger) = self._readings.version, self._kept
        if version != kept_version or (fresh := since(places, strands, edits)) is None:
            places, ledger, fresh = {}, Ledger(), since({}, strands, edits)
        if not fresh:
            return ledger
        places, ledger = dict(places), ledger.copy()
        # Another reader may group messages otherwise, but an edited card must stay one of its own.
        own = (edit for of_chat in edits.values() for edit in of_chat)
        edited = {e.message for e in own if isinstance(e, MoveCard | RewriteCard | RateCard)}
        for done, (strand, what, place) in enumerate(fresh):
            progress.report("Making cards", done, len(fresh))
            places[strand.chat] = place
            if isinstance(what, Message):
                uses = Prompts(self._db).uses(what.id) if what.role == "assistant" else []
                part = Part(what, self._fragment(what, strand.history, version, progress))
                ledger.hear(strand, part, uses, starts_card=what.id in edited)
            else:
                ledger.edit(strand, what)
        self._kept = (version, places, ledger)
        return ledger

    def _fragment(
        self, message: Message, history: Sequence[Message], reader: str, progress: Progress
    ) -> Fragment:
        key = (message.id, f"{CODE_VERSION} {reader}")
        sql = "SELECT fragment FROM fragments WHERE message = ? AND parser = ?"
        if row := self._db.row(sql, *key):
            return msgspec.msgpack.decode(row[0], type=Fragment)
        statements = self._readings.statements(message, history, progress)
        fragment = fragment_of(message, history, statements)
        with self._db.write(derived=True) as db:
            row = (*key, msgspec.msgpack.encode(fragment))
            db.execute("DELETE FROM fragments WHERE message = ?", row[:1])
            db.execute("INSERT INTO fragments VALUES (?, ?, ?)", row)
        return fragment
