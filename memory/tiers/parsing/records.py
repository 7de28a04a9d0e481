"""Reads one item of a record, whose fields and sentences tell of one thing together."""

from collections.abc import Sequence
from datetime import date

from msgspec.structs import replace

from ctxchat.memory.grammar import pattern
from ctxchat.memory.pins.reading.phrase import Phrase
from ctxchat.memory.tiers.fragment import FIRM, MADE_ID, Note, State
from ctxchat.memory.tiers.parsing.actions import LIKELY
from ctxchat.memory.tiers.parsing.notes import Reader, Subject
from ctxchat.memory.tiers.parsing.pieces import Piece
from ctxchat.memory.tiers.parsing.states import stage_named
from ctxchat.memory.tiers.parsing.times import time_anchors
from ctxchat.memory.tiers.parsing.values import ids_in, names_in, terms_of

NAMED_FROM = 2
"""Of so many fields or more, the first says what they are about, whatever it is called."""


def read_item(pieces: Sequence[Piece], day: date) -> list[Note]:
    whole = Phrase.of("\n".join(piece.text for piece in pieces))
    naming, is_over = _naming(pieces), whole.search("<is_over>")
    is_open = not is_over and whole.search("<is_open_item>")
    reader = Reader(day, subject=_subject(pieces, naming, whole))
    for piece in pieces:
        if not is_over and (task := pattern("<task_name>: ").match(piece.text)):
            reader.read(Phrase.of(f"todo: {piece.text[task.end() :]}"))
        elif piece in naming:
            reader.name(Phrase.of(piece.text))
        else:
            reader.read(Phrase.of(piece.text))
    if is_open and not any(note.task for note in reader.notes):
        first = match["title"] if (match := whole.search("<item_title>")) else pieces[0].text
        titles = (first, *(piece.text for piece in pieces[1:2] if not piece.is_field))
        if title := next(filter(_names_a_deed, titles), None):
            reader.read(Phrase.of(f"todo: {title}"))
    dues = (piece.text for piece in pieces if pattern("<due_field>").match(piece.text))
    due = next((when.day for text in dues for _, when in time_anchors(text, day)), None)
    notes = []
    for note in reader.notes:
        if note.task and (is_open or due or note.confidence >= FIRM):
            task_ = replace(note.task, due=note.task.due or due)
            note = replace(note, task=task_, confidence=max(note.confidence, LIKELY))
        notes.append(note)
    return notes


def with_stage(
    pieces: Sequence[Piece], notes: list[Note], *, is_state: bool
) -> tuple[str, list[Note]]:
    """The stage that the item names, if any. A state record may give it as a bare word."""
    is_bare = is_state and len(notes) == 1 and not (notes[0].task and notes[0].confidence >= FIRM)
    stage = next(filter(None, (stage_named(p.text, is_bare=is_bare) for p in pieces)), "")
    if stage and is_bare and not any(state.slot == "stage" for state in notes[0].states):
        state = State("stage", stage, (), frozenset(), is_labelled=True)
        notes = [replace(notes[0], kind="fact", states=(state,), task=None, outcome=None)]
    return stage, notes


def _names_a_deed(title: str) -> bool:
    return len(terms_of(pattern("<identifier_code>").sub("", title))) > 1


def _naming(pieces: Sequence[Piece]) -> list[Piece]:
    fields = [piece for piece in pieces if piece.is_field and len(pieces) > 1]
    leads = len(fields) >= NAMED_FROM and not pattern("<changing_field>").match(pieces[0].text)
    return [
        f for f in fields if pattern("<naming_field>").match(f.text) or (leads and f is pieces[0])
    ]


def _subject(pieces: Sequence[Piece], naming: Sequence[Piece], whole: Phrase) -> Subject:
    """In prose, the words before the first colon name it."""
    lead = "" if pieces[0].is_field else pattern(r"[:：](?!\d)").split(pieces[0].text)[0]
    references = (match[0] for match in whole.find_all("<reference_field>"))
    head = Phrase.of("; ".join(filter(None, [lead, *(f.text for f in naming), *references])))
    ids = ids_in(head) or ids_in(Phrase.of(pieces[0].text)) or ids_in(whole)
    if naming and not ids:  # Those fields are then its id, so that one job's figures stay its own.
        ids = frozenset([MADE_ID + " ".join(field.text.lower() for field in naming)])
    return Subject(head, names_in(head), ids, bool(whole.search("<changes>")))
