"""What the reader says of each message. It is asked once, and the answers are stored."""

import zipfile
from collections.abc import Callable, Sequence
from functools import cache

from msgspec.structs import replace

from ctxchat.memory.core.digest import digest
from ctxchat.memory.core.messages import RECORDS, Message
from ctxchat.memory.core.progress import Progress
from ctxchat.memory.facts.reader.labels import Relation
from ctxchat.memory.facts.reader.requests import with_requests
from ctxchat.memory.facts.reader.statement import (
    CONTEXT_CHARACTERS,
    LONGEST_STATEMENT,
    WEIGHTS,
    Pair,
    Passage,
    Reader,
    Statement,
)
from ctxchat.memory.facts.reader.tickets import with_tickets
from ctxchat.memory.language.records import LONGEST_RECORD, record_text
from ctxchat.memory.language.secrets.find import VERSION as SECRETS_VERSION
from ctxchat.memory.language.secrets.find import chat_secrets
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.derived import DerivedCache

CODE_VERSION = 11
"""Raise it when the same weights would give other statements."""
LONGEST_EARLIER, LONGEST_REPLY = 400, 6000
SECRET_REACH = 4
"""The secrets of so many earlier messages are masked where they stand bare."""

Readers = Callable[[], Reader | None]
"""It gives the reader, or None while the embedder that it is built on is not downloaded."""


@cache
def reader_version() -> str:
    """It changes with whatever could change the reader's answers."""
    with zipfile.ZipFile(WEIGHTS) as arrays:
        return digest(CODE_VERSION, SECRETS_VERSION, [array.CRC for array in arrays.infolist()])


class Readings:
    def __init__(self, db: Database, readers: Readers) -> None:
        self._db = db
        self._readers = readers
        self._statements = DerivedCache(db, "statements", reader_version(), list[Statement])
        self._relations = DerivedCache(db, "relation", reader_version(), Relation)

    @property
    def version(self) -> str:
        """Name what the statements come from. It is empty while there is no reader."""
        return reader_version() if self._readers() else ""

    def statements(
        self, message: Message, history: Sequence[Message], progress: Progress
    ) -> list[Statement]:
        """A reply has none: a model guesses and echoes, so it must not change what is known."""
        if message.role not in ("user", *RECORDS):
            return []
        if (stored := self._statements.get(message.id)) is not None:
            return stored
        passage, reader = passage_of(message, history), self._readers()
        found = reader.read(passage, progress.check) if reader and passage.text else []
        found = (with_tickets if passage.is_record else with_requests)(passage.text, found)
        found = [_in_context(s, passage.text) for s in found if len(s.words) <= LONGEST_STATEMENT]
        if reader:
            self._statements.put(message.id, found)
        return found

    def relations(
        self, message: Message, pairs: Sequence[Pair], progress: Progress
    ) -> list[Relation]:
        """For pairs whose later statement is in this message."""
        known = {pair: self._relations.get(message.id, digest(*pair)) for pair in pairs}
        missing = [pair for pair, relation in known.items() if relation is None]
        if missing and (reader := self._readers()):
            found = reader.relate(missing, progress.check)
            with self._db.write(derived=True):
                for pair, relation in zip(missing, found, strict=True):
                    known[pair] = relation
                    self._relations.put(message.id, relation, digest(*pair))
        return [known[pair] or Relation() for pair in pairs]


def passage_of(message: Message, history: Sequence[Message]) -> Passage:
    """Secrets are masked before anything is read, so that no statement can hold one."""
    before = list(history[max(message.position - 3, 0) : message.position - 1])
    reply = before.pop().text if before and before[-1].role == "assistant" else ""
    if len(reply) > LONGEST_REPLY:
        reply = f"{reply[: LONGEST_REPLY // 2]}\n{reply[-LONGEST_REPLY // 2 :]}"
    earlier = before[-1].text[:LONGEST_REPLY] if before and before[-1].role != "system" else ""
    is_record = message.role in RECORDS
    text = record_text(message.text)[:LONGEST_RECORD] if is_record else message.text
    # A secret that was just named, or given as an answer, can stand bare in the next messages.
    recent = (*history[max(message.position - 1 - SECRET_REACH, 0) : message.position - 1], message)
    mask = chat_secrets([m for m in recent if len(m.text) <= LONGEST_REPLY]).mask
    return Passage(mask(text), is_record, mask(earlier)[:LONGEST_EARLIER], mask(reply))


def _in_context(statement: Statement, text: str) -> Statement:
    return replace(
        statement,
        before=text[max(statement.start - CONTEXT_CHARACTERS, 0) : statement.start],
        after=text[statement.end : statement.end + CONTEXT_CHARACTERS],
    )
