"""A fragment: one message or record as notes, made of its statements and its other sentences."""

import re
from collections.abc import Iterator, Sequence
from datetime import date
from typing import Literal

import msgspec

from ctxchat.memory.core.messages import RECORDS, Message
from ctxchat.memory.facts.reader.labels import Kind as StatementKind
from ctxchat.memory.facts.reader.readings import passage_of
from ctxchat.memory.facts.reader.statement import LONGEST_STATEMENT, Statement
from ctxchat.memory.language.dates import When, time_anchors
from ctxchat.memory.language.grammar import pattern
from ctxchat.memory.language.records import LONGEST_RECORD, record_text, stage_named
from ctxchat.memory.language.secrets.find import masked
from ctxchat.memory.language.secrets.masking import MASK
from ctxchat.memory.language.terms import terms_of
from ctxchat.memory.language.text import sentences, without_code
from ctxchat.memory.language.values import names_in, values_in

CODE_VERSION = 5
"""Raise it when the same statements would give another fragment."""
LONGEST_OWN = 4000
"""Characters. Of a longer message, which was pasted, only the statements are kept."""
RECORDED, TOLD, IN_PASSING = 0.8, 0.4, 0.2
"""The confidence for a sentence with no statement: of a record, of a transcript, and any other."""

Kind = Literal["goal", "action", "event", "fact", "constraint", "risk", "detail", "aside"]
"""A `detail` is part of a request or a plan. An `aside` is of use only while it is recent."""

_NOTE_KINDS: dict[StatementKind, Kind] = {
    "ban": "constraint",
    "limit": "constraint",
    "must": "constraint",
    "want": "detail",
    "pick": "detail",
    "fact": "fact",
    "goal": "goal",
    "todo": "action",
    "maybe": "action",
    "risk": "risk",
    "event": "event",
    "drop": "aside",
    "forget": "aside",
}
_SPEAKER = re.compile(r"([A-Z][a-z]{1,20}): (?=(?:\S{1,30} ){3}|\w{1,20}[,!])")
_FIELD_END = re.compile(r"; |；")


class Note(msgspec.Struct, frozen=True, omit_defaults=True):
    kind: Kind
    text: str
    confidence: float
    values: tuple[str, ...] = ()
    """Its key facts: names and figures."""
    times: tuple[When, ...] = ()


class Fragment(msgspec.Struct, frozen=True, omit_defaults=True):
    notes: tuple[Note, ...] = ()
    """One for each statement, in the same order, and then those for other sentences."""
    entities: tuple[str, ...] = ()
    terms: frozenset[str] = frozenset()
    speaker: str = ""
    """The name before the colon, as in a transcript."""
    topic: str = ""
    """What its first request or goal is about."""
    stage: str = ""
    suggested_stage: str = ""
    has_secret: bool = False
    is_cut: bool = False
    """Whether it is a record too long to be read to its end."""


def fragment_of(
    message: Message, history: Sequence[Message], statements: Sequence[Statement]
) -> Fragment:
    if message.role == "system":
        return Fragment()
    is_record = message.role in RECORDS
    is_reply = message.role == "assistant"
    text = masked(message.text[:LONGEST_OWN]) if is_reply else passage_of(message, history).text
    label = None if is_record else _SPEAKER.match(text)
    notes = [_stated(statement, message.day) for statement in statements]
    rest = text[label.end() :] if label else text
    if is_record:
        notes += (_note("fact", part, RECORDED, message.day) for part in _unread(rest, statements))
    elif label:  # In a transcript, both sides are people who tell of their lives.
        told = (_note("event", part, TOLD, message.day) for part in _unread(rest, statements))
        notes += (note for note in told if note.values or note.times)
    elif is_reply:  # A model guesses and echoes, so only the references that it gives are kept.
        given = filter(pattern("<gives_reference>").search, _unread(rest, ()))
        notes += (_note("fact", part, TOLD, message.day) for part in given if names_in(part))
    elif len(text) <= LONGEST_OWN:
        notes += (
            _note("aside", part, IN_PASSING, message.day) for part in _unread(rest, statements)
        )
    kept = [note for note in notes if note.kind != "aside"]
    return Fragment(
        tuple(notes),
        tuple(dict.fromkeys(name for note in kept for name in names_in(note.text))),
        frozenset(term for note in kept for term in terms_of(note.text)),
        speaker=label[1] if label else "",
        topic=next((s.about for s in statements if s.kind in ("want", "goal") and s.about), ""),
        # A build has stages too, so a tool's are not those of the work.
        stage=stage_named(text, is_bare=message.role == "state")
        if message.role in ("state", "writeback")
        else "",
        suggested_stage=stage_named("\n".join(note.text for note in notes))
        if message.role == "user"
        else "",
        has_secret=MASK in text,
        is_cut=is_record and len(record_text(message.text)) > LONGEST_RECORD,
    )


def _stated(statement: Statement, written: date) -> Note:
    kind = _NOTE_KINDS[statement.kind] if statement.lasts != "once" else "aside"
    return _note(kind, statement.text, statement.confidence, written)


def _note(kind: Kind, text: str, confidence: float, written: date) -> Note:
    times = (when for _, when in time_anchors(text, written, is_past=kind == "event"))
    return Note(kind, text, confidence, tuple(values_in(text)), tuple(times))


def _unread(text: str, statements: Sequence[Statement]) -> Iterator[str]:
    """The sentences and fields that are no question, and in which the reader found nothing."""
    for sentence in sentences(without_code(text)):
        for part in _FIELD_END.split(sentence):
            part = part.strip(" .。")
            is_read = any(s.words in part or part in s.words for s in statements)
            if 1 < len(part) <= LONGEST_STATEMENT and not is_read and part[-1] not in "?？":
                yield part
