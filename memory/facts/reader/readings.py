"""Runs the reader on each message once, and stores its answers."""

import zipfile
from collections.abc import Callable, Sequence
from functools import cache

from msgspec.structs import replace

from ctxchat.memory.core.hashing import stable_hash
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

CODE_VERSION = 15
"""Raise this version when the same weights would give other statements."""
LONGEST_EARLIER, LONGEST_REPLY = 400, 6000
SECRET_REACH = 4
"""A secret from this many earlier messages is masked wherever it is repeated."""

ReaderProvider = Callable[[], Reader | None]
"""A function that returns the reader, or None while its embedder is not downloaded."""


@cache
def reader_version() -> str:
    """Return a hash of everything that could change the reader's answers."""
    with zipfile.ZipFile(WEIGHTS) as arrays:
        return stable_hash(
            CODE_VERSION, SECRETS_VERSION, [array.CRC for array in arrays.infolist()]
        )


class Readings:
    def __init__(self, db: Database, readers: ReaderProvider) -> None:
        self._db = db
        self._readers = readers
        self._statements = DerivedCache(db, "statements", reader_version(), list[Statement])
        self._relations = DerivedCache(db, "relation", reader_version(), Relation)

    @property
    def version(self) -> str:
        """The reader's version, or an empty string while there is no reader."""
        return reader_version() if self._readers() else ""

    def statements(
        self, message: Message, history: Sequence[Message], progress: Progress
    ) -> list[Statement]:
        """Return the message's statements. A reply has none, since a model guesses and echoes."""
        if message.role not in ("user", *RECORDS):
            return []
        if (stored := self._statements.get(message.id)) is not None:
            return stored
        reader = self._readers()
        statements = statements_in(passage_of(message, history), reader, progress)
        if reader:
            self._statements.put(message.id, statements)
        return statements

    def relations(
        self, message: Message, pairs: Sequence[Pair], progress: Progress
    ) -> list[Relation]:
        """Return the relation of each pair. The later statement of each is in this message."""
        known = {pair: self._relations.get(message.id, stable_hash(*pair)) for pair in pairs}
        missing = [pair for pair, relation in known.items() if relation is None]
        if missing and (reader := self._readers()):
            computed = reader.relate(missing, progress.check)
            with self._db.write(derived=True):
                for pair, relation in zip(missing, computed, strict=True):
                    known[pair] = relation
                    self._relations.put(message.id, relation, stable_hash(*pair))
        return [known[pair] or Relation() for pair in pairs]


def statements_in(passage: Passage, reader: Reader | None, progress: Progress) -> list[Statement]:
    """Return what the reader finds in the passage, and what rules of form add to that."""
    statements = reader.read(passage, progress.check) if reader and passage.text else []
    with_rules = with_tickets if passage.is_record else with_requests
    return [
        _in_context(statement, passage.text)
        for statement in with_rules(passage.text, statements)
        if len(statement.words) <= LONGEST_STATEMENT
    ]


def passage_of(message: Message, history: Sequence[Message]) -> Passage:
    """Return the message and its context with secrets masked, so no statement can hold one."""
    before = list(history[max(message.position - 3, 0) : message.position - 1])
    reply = before.pop().text if before and before[-1].role == "assistant" else ""
    if len(reply) > LONGEST_REPLY:
        reply = f"{reply[: LONGEST_REPLY // 2]}\n{reply[-LONGEST_REPLY // 2 :]}"
    earlier = before[-1].text[:LONGEST_REPLY] if before and before[-1].role != "system" else ""
    is_record = message.role in RECORDS
    text = record_text(message.text)[:LONGEST_RECORD] if is_record else message.text
    # A secret that was just named, or given as an answer, can recur in a later message unlabelled.
    recent = (*history[max(message.position - 1 - SECRET_REACH, 0) : message.position - 1], message)
    mask = chat_secrets([m for m in recent if len(m.text) <= LONGEST_REPLY]).mask
    return Passage(mask(text), is_record, mask(earlier)[:LONGEST_EARLIER], mask(reply))


def _in_context(statement: Statement, text: str) -> Statement:
    return replace(
        statement,
        before=text[max(statement.start - CONTEXT_CHARACTERS, 0) : statement.start],
        after=text[statement.end : statement.end + CONTEXT_CHARACTERS],
    )
