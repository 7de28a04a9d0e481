"""Parses a message or a record. Secrets are masked first, so no fragment holds one."""

from collections.abc import Sequence
from datetime import date
from functools import cache

from msgspec.structs import replace

from ctxchat.memory.grammar import pattern, rules_version
from ctxchat.memory.language import secrets
from ctxchat.memory.language.masking import MASK
from ctxchat.memory.language.secrets import masked, secrets_in_answer
from ctxchat.memory.messages import RECORDS, Message
from ctxchat.memory.pins.reading.phrase import Phrase
from ctxchat.memory.pins.reading.said import LONGEST_MESSAGE, LONGEST_SENTENCE, own_sentences
from ctxchat.memory.pins.reading.statement import Statement
from ctxchat.memory.pins.reading.words import is_known
from ctxchat.memory.text import sentences, without_code
from ctxchat.memory.tiers.fragment import Fragment, Note
from ctxchat.memory.tiers.parsing.notes import Reader
from ctxchat.memory.tiers.parsing.pieces import Piece, items_of
from ctxchat.memory.tiers.parsing.records import read_item, with_stage
from ctxchat.memory.tiers.parsing.states import stage_hinted, stage_named
from ctxchat.memory.tiers.parsing.values import terms_of, values_in

CODE_VERSION = 2
"""Raise it when this code would parse a message differently."""
MOST_SENTENCES = 80
LONGEST_ANSWER = 200
HEARSAY = 0.5
"""The most confidence that anything the assistant says can have."""


@cache
def version() -> str:
    return f"{CODE_VERSION}-{secrets.VERSION}-{rules_version()}"


def parse(message: Message, before: Message | None, statements: Sequence[Statement]) -> Fragment:
    """`before` is the message that it follows, and `statements` what was read of it for pins."""
    is_reply = before and (before.role, message.role) == ("assistant", "user")
    if before and is_reply and secrets_in_answer(before.text, message.text):
        return Fragment(has_secret=True)
    if message.role in RECORDS:
        return _record(message)
    label = pattern("<speaker_label>").match(message.text)
    speaker = label[0].rstrip(": ") if label and not is_known(label[0].rstrip(": ")) else ""
    text = message.text.removeprefix(f"{speaker}: ")
    if message.role == "user":
        was_asked = (
            before and before.role == "assistant" and pattern("<asks>").search(before.text[-200:])
        )
        is_answer = bool(was_asked) and len(text) <= LONGEST_ANSWER and not speaker
        fragment = _said(text, Reader(message.day, statements, is_answer=is_answer))
    elif message.role != "assistant" or (before and asks_what_is_open(before.text)):
        return Fragment()
    elif speaker:  # In a transcript, the other side is a person too.
        fragment = _said(text, Reader(message.day))
    else:
        fragment = _replied(text, message.day)
    topic = next((s.value for s in statements if s.form == "topic"), "")
    return replace(fragment, topic=topic, speaker=speaker)


def asks_what_is_open(text: str) -> bool:
    ends = (text[:LONGEST_SENTENCE], text[LONGEST_SENTENCE:][-LONGEST_SENTENCE:])
    return any(
        (phrase := Phrase.of(sentence)).search("<asks_what_is_open>")
        and not phrase.search("<action_label>|<reminder>|<list_heading>|<about_something_else>")
        for sentence in sentences("\n".join(ends))
    )


def _said(text: str, reader: Reader) -> Fragment:
    if len(text) > LONGEST_MESSAGE:  # Of a paste, only what is marked as an action is read.
        marked = pattern(r"(?m)^[ \t*-]*(?:<action_label>).+").findall(without_code(text))
        text = "\n".join([*own_sentences(text), *marked[:MOST_SENTENCES]])
    clear, suggested = masked(without_code(text)), ""
    for line in sentences(clear)[:MOST_SENTENCES]:
        sentence = Phrase.of(bare := pattern("<bullet>").sub("", line[:LONGEST_SENTENCE]))
        if sentence.after("<filler>").match("<sets_a_scene>"):
            break
        reader.read(sentence, is_listed=len(bare) < len(line))
        if not line.endswith(("?", "？")) and not sentence.search("<unfinished>"):
            is_named = sentence.search("<tells_the_stage>")
            named = stage_named(bare) if is_named else ""
            suggested = named or stage_hinted(sentence.text) or suggested
    return replace(_fragment(reader.notes, MASK in clear), suggested_stage=suggested)


def _replied(text: str, day: date) -> Fragment:
    """A model guesses and echoes, so it can neither end an action nor change a state."""
    notes: list[Note] = []
    kept = pattern(r"<reports>|<gives_reference>|\bI(?:['’]ll| will) ")
    clear = masked(without_code(text[:LONGEST_MESSAGE]))
    for sentence in filter(kept.search, sentences(clear)):
        (reader := Reader(day)).read(Phrase.of(sentence[:LONGEST_SENTENCE]))
        is_promise = not pattern("<reports>|<gives_reference>").search(sentence)
        for note in reader.notes:
            if note.task.due if note.task else not is_promise and note.kind in ("event", "fact"):
                confidence = min(note.confidence, HEARSAY)
                notes.append(replace(note, states=(), outcome=None, confidence=confidence))
    return _fragment(notes, MASK in clear)


def _record(message: Message) -> Fragment:
    notes: list[Note] = []
    stage, has_secret = "", False
    items, is_cut = items_of(message.text)
    for item in items:
        texts = (masked(piece.text[:LONGEST_MESSAGE])[:LONGEST_SENTENCE] for piece in item)
        pieces = list(map(Piece, texts, (piece.is_field for piece in item)))
        has_secret |= any(MASK in piece.text for piece in pieces)
        found = read_item(pieces, message.day)
        if message.role != "tool":  # A build has stages too, which are not those of the work.
            named, found = with_stage(pieces, found, is_state=message.role == "state")
            stage = named or stage
        notes += found
    return replace(_fragment(notes, has_secret), stage=stage, is_cut=is_cut)


def _fragment(notes: Sequence[Note], has_secret: bool) -> Fragment:
    notes = [note for note in notes if note.text.strip() and note.text != MASK]
    entities = [
        phrase[value.start : value.end].typed
        for phrase in (Phrase.of(note.text) for note in notes if note.values)
        for value in values_in(phrase)
        if value.slot in ("name", "id")
    ]
    terms = frozenset(t for note in notes if note.kind != "aside" for t in terms_of(note.text))
    return Fragment(tuple(notes), tuple(dict.fromkeys(entities)), terms, has_secret=has_secret)
