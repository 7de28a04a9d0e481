"""Writes a card by its tier's rule, measures what it kept, and puts back what is missing."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import NamedTuple

from ctxchat.memory.cards.card import Card
from ctxchat.memory.cards.fragment import Note
from ctxchat.memory.core.settings import Settings
from ctxchat.memory.facts.actions import Action
from ctxchat.memory.facts.reader.statement import SURE
from ctxchat.memory.language.dates import short_date
from ctxchat.memory.language.quality import Original, fact_checker, share
from ctxchat.memory.store.edits import Tier

MAX_ENTITIES = 2

FIELDS: dict[Tier, dict[str, str]] = {
    "working": {
        **dict.fromkeys(("goal", "event", "constraint", "risk", "aside", "fact"), "context"),
        "action": "to do",
        "detail": "values",
    },
    "task": {
        **dict.fromkeys(("event", "fact", "constraint", "detail"), "facts"),
        "goal": "goal",
        "action": "actions",
        "risk": "risks",
    },
    "archive": dict.fromkeys(("goal", "event", "fact", "constraint", "detail"), "conclusion"),
}
"""For each tier, the field that a kind of note goes in. Other kinds are left out."""
_ORDER = ("goal", "context", "facts", "conclusion", "values", "actions", "to do", "risks")
_UNLABELLED = ("context", "conclusion")


class Entry(NamedTuple):
    """A note that still holds."""

    note: Note
    message: int
    written: date
    speaker: str = ""
    action: Action | None = None

    def line(self, today: date) -> str:
        if self.action:
            return self.action.line(today)
        text = self.note.text
        for words, day, is_relative in self.note.times:
            if is_relative and self.written != today:
                text = text.replace(words, f"{words} ({short_date(day, today)})", 1)
        return text


@dataclass(frozen=True)
class Draft:
    card: Card
    tier: Tier
    today: date
    scope: str
    entries: Sequence[Entry] = ()
    restored: Sequence[Entry] = ()
    """The entries that the tier's rule dropped and a repair put back."""

    @property
    def plain_text(self) -> str:
        """The card's own words, without its labels and dates."""
        if self.card.text_by_hand is not None:
            return self.card.text_by_hand
        return ".\n".join(
            entry.action.text if entry.action else entry.note.text for entry in self.entries
        )

    @cached_property
    def fields(self) -> dict[str, str]:
        """The text of each field that is not empty, by name and in order."""
        lines: dict[str, list[str]] = {name: [] for name in _ORDER}
        last_speaker = ""
        for entry in self.entries:
            default = "to do" if entry.action else FIELDS[self.tier]["fact"]
            line = entry.line(self.today)
            if entry.speaker not in ("", last_speaker):
                line = f"{entry.speaker}: {line}"
            lines[FIELDS[self.tier].get(entry.note.kind, default)].append(line)
            last_speaker = entry.speaker
        if self.card.text_by_hand is not None:
            lines = {FIELDS[self.tier]["fact"]: [self.card.text_by_hand]}
        body = {
            name: "; ".join(dict.fromkeys(texts)) for name, texts in lines.items() if any(texts)
        }
        return self._with_provenance(body) if body else {}

    @property
    def body(self) -> str:
        """The labelled fields without source and date. The entity is left out, as they name it."""
        fields = ((name, text) for name, text in self.fields.items() if name in _ORDER)
        by_hand = self.card.text_by_hand is not None
        return ". ".join(
            text if by_hand or name in _UNLABELLED else f"{name}: {text}" for name, text in fields
        )

    @property
    def text(self) -> str:
        frame = filter(None, map(self.fields.get, ("evidence", "source", "scope", "updated")))
        return f"- {self.body} [{', '.join(frame)}]" if self.body else ""

    def without(self, is_unwanted: Callable[[Entry], object]) -> "Draft":
        return replace(self, entries=[entry for entry in self.entries if not is_unwanted(entry)])

    def _with_provenance(self, body: dict[str, str]) -> dict[str, str]:
        message_ids = {entry.message for entry in self.entries}
        roles = (message.role for message, _ in self.card.parts if message.id in message_ids)
        source = "edited" if self.card.text_by_hand else " and ".join(dict.fromkeys(roles))
        day = short_date(self.card.day, self.today)
        if self.tier != "archive":
            return body | {"evidence": f"{source}, {day}"}
        named = [name for name in self.card.entities if name in self.plain_text][:MAX_ENTITIES]
        frame = {"source": source, "scope": self.scope, "updated": day}
        return {"entity": ", ".join(named), **body, **frame}


def compress(draft: Draft, entries: Sequence[Entry], settings: Settings) -> Draft:
    """Return the draft with the entries that its tier keeps, and any that quality demands.

    `entries` are all of the card's notes that still hold.
    """
    kept = [entry for entry in entries if _is_kept(entry, draft.tier)]
    restored: list[Entry] = []

    def put_back(missing: Iterable[Entry]) -> None:
        restored.extend(missing)
        kept[:] = [entry for entry in entries if entry in kept or entry in restored]

    actions = [entry for entry in entries if _is_firm_action(entry)]
    if share(entry in kept for entry in actions) < settings.min_coverage:
        put_back([entry for entry in actions if entry not in kept])
    facts = key_facts(entries)
    for entry in sorted(entries, key=lambda entry: -entry.note.confidence):
        is_retained = fact_checker(replace(draft, entries=kept).plain_text)
        if share(map(is_retained, facts)) >= settings.min_retention:
            break
        if entry not in kept and not all(map(is_retained, key_facts([entry]))):
            put_back([entry])
    return replace(draft, entries=kept, restored=restored)


def key_facts(entries: Iterable[Entry]) -> list[str]:
    relevant = (entry for entry in entries if entry.note.kind != "aside")
    return list(dict.fromkeys(value for entry in relevant for value in entry.note.values))


def source_of(entries: Sequence[Entry], texts: Sequence[str], tokens: int) -> Original:
    actions = [entry.action.terms for entry in entries if entry.action and _is_firm_action(entry)]
    notes = (entry.note for entry in entries if entry.note.kind not in ("aside", "action"))
    dates = [when.words for note in notes for when in note.times]
    return Original(key_facts(entries), actions, dates, texts, tokens)


def _is_firm_action(entry: Entry) -> bool:
    return entry.action is not None and entry.action.is_firm


def _is_kept(entry: Entry, tier: Tier) -> bool:
    note = entry.note
    if tier == "working":
        return note.kind != "aside" or bool(note.values)
    if tier == "task":
        return note.kind in FIELDS[tier] and (note.confidence >= SURE or note.kind != "fact")
    # What is stable is what was settled, and not what was wanted or feared along the way.
    is_settled = note.kind in ("event", "detail") or note.confidence >= SURE
    return note.kind in FIELDS[tier] and is_settled
