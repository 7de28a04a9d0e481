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
from ctxchat.memory.language.dates import TimeAnchor, time_anchors
from ctxchat.memory.language.grammar import pattern
from ctxchat.memory.language.records import LONGEST_RECORD, record_text, stage_named
from ctxchat.memory.language.secrets.find import masked
from ctxchat.memory.language.secrets.masking import MASK
from ctxchat.memory.language.terms import terms_of
from ctxchat.memory.language.text import sentences, without_code
from ctxchat.memory.language.values import names_in, values_in

CODE_VERSION = 5
"""Raise this version when the same statements would give another fragment."""
LONGEST_TYPED = 4000
"""A message with more characters was probably pasted, so only its statements are kept."""
RECORD_CONFIDENCE, HEARSAY_CONFIDENCE, ASIDE_CONFIDENCE = 0.8, 0.4, 0.2
"""The confidence of a sentence with no statement. Transcripts and replies count as hearsay."""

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
    """The note's key facts, which are its names and figures."""
    times: tuple[TimeAnchor, ...] = ()


class Fragment(msgspec.Struct, frozen=True, omit_defaults=True):
    notes: tuple[Note, ...] = ()
    """There is a note for each statement, in the same order, and then those for other sentences."""
    entities: tuple[str, ...] = ()
    terms: frozenset[str] = frozenset()
    speaker: str = ""
    """The name before the colon, as in a transcript."""
    topic: str = ""
    """What the message's first request or goal is about."""
    stage: str = ""
    suggested_stage: str = ""
    has_secret: bool = False
    is_cut: bool = False
    """Whether the message is a record that was too long to be read to its end."""


def fragment_of(
    message: Message, history: Sequence[Message], statements: Sequence[Statement]
) -> Fragment:
    if message.role == "system":
        return Fragment()
    is_record = message.role in RECORDS
    is_reply = message.role == "assistant"
    text = masked(message.text[:LONGEST_TYPED]) if is_reply else passage_of(message, history).text
    label = None if is_record else _SPEAKER.match(text)
    notes = [_note_of_statement(statement, message.day) for statement in statements]
    notes += _other_notes(message, text, label, statements)
    stage = suggested_stage = ""
    # A build has stages too, so those in a tool's output are not the stages of the work.
    if message.role in ("state", "writeback"):
        stage = stage_named(text, is_bare=message.role == "state")
    elif message.role == "user":
        suggested_stage = stage_named("\n".join(note.text for note in notes))
    kept = [note for note in notes if note.kind != "aside"]
    return Fragment(
        tuple(notes),
        tuple(dict.fromkeys(name for note in kept for name in names_in(note.text))),
        frozenset(term for note in kept for term in terms_of(note.text)),
        speaker=label[1] if label else "",
        topic=next((s.about for s in statements if s.kind in ("want", "goal") and s.about), ""),
        stage=stage,
        suggested_stage=suggested_stage,
        has_secret=MASK in text,
        is_cut=is_record and len(record_text(message.text)) > LONGEST_RECORD,
    )


def _other_notes(
    message: Message, text: str, label: re.Match[str] | None, statements: Sequence[Statement]
) -> list[Note]:
    """Return notes for sentences with no statement. `label` is a transcript's "Name: " prefix."""
    parts = _other_sentences(text[label.end() :] if label else text, statements)
    if message.role in RECORDS:
        return [_note("fact", part, RECORD_CONFIDENCE, message.day) for part in parts]
    if label:  # In a transcript, both sides are people who tell of their lives.
        events = (_note("event", part, HEARSAY_CONFIDENCE, message.day) for part in parts)
        return [note for note in events if note.values or note.times]
    if message.role == "assistant":  # A model guesses and echoes, so only its references are kept.
        references = filter(names_in, filter(pattern("<gives_reference>").search, parts))
        return [_note("fact", part, HEARSAY_CONFIDENCE, message.day) for part in references]
    if len(text) > LONGEST_TYPED:
        return []
    return [_note("aside", part, ASIDE_CONFIDENCE, message.day) for part in parts]


def _note_of_statement(statement: Statement, written: date) -> Note:
    kind = _NOTE_KINDS[statement.kind] if statement.lasts != "once" else "aside"
    return _note(kind, statement.text, statement.confidence, written)


def _note(kind: Kind, text: str, confidence: float, written: date) -> Note:
    times = (when for _, when in time_anchors(text, written, is_past=kind == "event"))
    return Note(kind, text, confidence, tuple(values_in(text)), tuple(times))


def _other_sentences(text: str, statements: Sequence[Statement]) -> Iterator[str]:
    """Yield the sentences and record fields that are not questions and hold no statement."""
    for sentence in sentences(without_code(text)):
        for part in _FIELD_END.split(sentence):
            part = part.strip(" .。")
            has_statement = any(s.words in part or part in s.words for s in statements)
            if 1 < len(part) <= LONGEST_STATEMENT and not has_statement and part[-1] not in "?？":
                yield part
