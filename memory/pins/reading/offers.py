"""What the user accepts from the assistant. Such a value is a span of the assistant's message."""

from collections.abc import Iterator

from ctxchat.memory.grammar import pattern
from ctxchat.memory.pins.reading.amounts import find_amounts
from ctxchat.memory.pins.reading.phrase import Phrase
from ctxchat.memory.pins.reading.statement import Statement, detail
from ctxchat.memory.pins.reading.words import is_function_word
from ctxchat.memory.text import sentences

Taken = tuple[Statement, str]
"""A statement, and the sentence of the offer that holds its value."""


def choices(sentence: Phrase, offer: str) -> Iterator[Taken]:
    """The thing that the sentence picks: by name, by number, or as the only one on offer."""
    if not sentence.search("<hesitates>") and (choice := _choice(sentence, offer)):
        key = "选择" if sentence.search("<han>") else "choice"
        for said in [said for said in sentences(offer) if choice in said][:1]:
            yield Statement("detail", choice, key, "choice", confidence=0.7), said


def times(sentence: Phrase, offer: str) -> Iterator[Taken]:
    """The day and time of "how about Thursday at 2pm?", if the answer is a plain yes."""
    proposal = "".join(sentences(offer)[-1:])
    if sentence.search("<just_yes>") and pattern("<proposes>").search(proposal):
        offered = Phrase.of(proposal)
        amounts = [amount for amount in find_amounts(offered) if amount.slot in ("date", "time")]
        if len({amount.slot for amount in amounts}) == len(amounts):
            for a in amounts:
                yield detail(offered[a.start : a.end].typed, a.slot, a.slot), proposal


def concessions(sentence: Phrase, offer: str) -> Iterator[Taken]:
    """Figures that the user takes in place of their own, after "none like that, but here is…"."""
    goes_along = sentence.search("<goes_along>") and not sentence.search("<asks_again>")
    if not goes_along or not pattern("<falls_short>").search(offer):
        return
    for said in sentences(offer):
        if instead := pattern("<instead>").search(said):
            offered = Phrase.of(said[instead.end() :])
            amounts = find_amounts(offered)
            for amount in amounts:
                if sum(other.slot == amount.slot for other in amounts) == 1:
                    value = offered[amount.start : amount.end].typed
                    yield Statement("concession", value, slot=amount.slot, confidence=0.5), said


def _choice(sentence: Phrase, offer: str) -> str | None:
    items = [match["item"].strip() for match in pattern("<listed>").finditer(offer)]
    if numbered := sentence.search("<takes_by_number>"):
        number, options = int(str(numbered.lastgroup)[1:]), items or _names(offer)
        return options[number - 1] if len(options) >= max(number, 2) else None
    if liked := sentence.match("<takes_by_name>"):
        at = offer.lower().find(liked["name"].lower())
        return offer[at : at + len(liked["name"])] if at >= 0 else None
    agrees = sentence.search("<just_yes>") and pattern("<proposes>").search(offer)
    if not (agrees or sentence.search("<takes_that_one>")):
        return None
    # With several on offer, "that one" could be any of them.
    names = [] if items or pattern(r"\bor\b").search(offer) else _names(offer)
    return names[0] if 1 <= len(names) <= 2 else None


def _names(offer: str) -> list[str]:
    found = [match["item"] for match in pattern("<zh_recommended>").finditer(offer)]
    for sentence in sentences(offer):
        for match in pattern("<name>").finditer(sentence):
            first, *rest = match[0].replace(",", "").split()
            is_common = (is_function_word(first) or "'" in first) and not (first == "The" and rest)
            is_subject = rest or pattern(r" (?:is|has|costs|offers)\b").match(sentence, match.end())
            is_other = pattern("<not_offered>").match(sentence, match.start())
            if (match.start() or is_subject) and not is_common and not is_other:
                found.append(match[0])
    return list(dict.fromkeys(found))
