"""A card: the fragments of one record, or of a few exchanges on one subject."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Literal, NamedTuple, get_args

from ctxchat.memory.cards.fragment import Fragment, Note
from ctxchat.memory.core.messages import RECORDS, Message
from ctxchat.memory.core.prompt import Runs
from ctxchat.memory.store.edits import Tier

Index = Literal["meaning", "entity", "stage", "time", "action"]
INDEXES: tuple[Index, ...] = get_args(Index)

MAX_MESSAGES, MAX_NOTES = 12, 6

NoteId = tuple[int, int]
"""A message's id, and a note's place in its fragment. A statement's note has the id of its fact."""


class Part(NamedTuple):
    message: Message
    fragment: Fragment


@dataclass(frozen=True)
class Card:
    id: int
    """The id of the card's first message."""
    chat: str
    parts: tuple[Part, ...]
    stage: str
    """The stage of the work when the card began."""
    last_message_number: int
    """How many messages the project had when the card got its last one."""
    accesses: int = 0
    """How often the card was sent, or a later message named one of its entities."""
    confirmations: int = 0
    """How many later records named the card's entities or ended one of its actions."""
    ratings: int = 0
    """The number of good ratings minus the number of bad ones."""
    strengths: dict[Index, float] = field(default_factory=lambda: dict.fromkeys(INDEXES, 1.0))
    tier_by_hand: Tier | None = None
    text_by_hand: str | None = None

    @property
    def day(self) -> date:
        return self.parts[-1].message.day

    @property
    def messages(self) -> Runs:
        return ((self.parts[0].message.position, self.parts[-1].message.position),)

    @property
    def is_record(self) -> bool:
        return self.parts[0].message.role in RECORDS

    @cached_property
    def entities(self) -> list[str]:
        named = (name for _, f in self.parts for name in (f.speaker, *f.entities) if name)
        return list(dict.fromkeys(named))

    def notes(self) -> Iterator[tuple[NoteId, Part, Note]]:
        for part in self.parts:
            for index, note in enumerate(part.fragment.notes):
                yield (part.message.id, index), part, note

    def can_take(self, message: Message, fragment: Fragment) -> bool:
        """Return whether the chat's next message belongs on this card, and not on a new one."""
        if self.is_record or message.role in RECORDS or self.text_by_hand is not None:
            return False
        if message.role == "assistant":
            return len(self.parts) < 2 * MAX_MESSAGES
        kinds = [note.kind for _, _, note in self.notes() if note.kind != "aside"]
        is_full = len(self.parts) >= MAX_MESSAGES or len(kinds) - kinds.count("detail") >= MAX_NOTES
        topics = {part.fragment.topic for part in self.parts}
        is_new_topic = fragment.topic not in ("", *topics) and len(kinds) >= MAX_NOTES
        starts_subject = is_new_topic or any(note.kind == "goal" for note in fragment.notes)
        return message.day == self.day and not is_full and not (kinds and starts_subject)
