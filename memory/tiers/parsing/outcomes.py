"""Finds what a clause says was done, was called off, or has to be done again."""

from ctxchat.memory.pins.reading.phrase import Phrase
from ctxchat.memory.store.keywords import keywords
from ctxchat.memory.tiers.fragment import PROGRESS, Outcome
from ctxchat.memory.tiers.parsing.actions import DEEDS, parties_in, present, whose_in
from ctxchat.memory.tiers.parsing.values import terms_of


def outcome_of(clause: Phrase, around: Phrase) -> Outcome | None:
    """`around` is what the clause may leave its subject to: the one before, or a record's head."""
    about = (
        frozenset(terms_of(f"{around.text} {clause.text}")),
        parties_in(clause, around),
        frozenset(t for match in clause.find_all("<known_thing>") for t in terms_of(match["noun"])),
        whose_in(clause),
    )
    if clause.search("<called_off>|<zh_called_off>"):
        return Outcome("cancelled", frozenset(), *about)
    if clause.search("<reopened>"):
        return Outcome("open", frozenset(), *about)
    if clause.before("<past_the_report>").search("<unfinished>|<zh_unfinished>"):
        return None
    if doing := clause.search("<finished_doing>"):
        return Outcome("done", frozenset(keywords(doing["deed"])), *about)
    if clause.search(r"(?<![a-z])<finished>(?![a-z])|<zh_finished>"):
        return Outcome("done", frozenset(), *about)
    verbs = {deed for deed in DEEDS if clause.search(rf"\b<{deed}_done>\b")}
    if clause.search(r"\b<got_there>\b"):
        verbs.add(PROGRESS)
    verbs.update(*(keywords(present(match[0])) for match in clause.find_all(r"\b<chore_done>")))
    return Outcome("done", frozenset(verbs), *about) if verbs else None
