"""Flags a reply that plainly breaks a pin. In doubt it says nothing: false alarms cost trust."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ctxchat.memory.core.pin import Pin
from ctxchat.memory.language.amounts import allowed_range, currency_of, find_amounts, rate_of
from ctxchat.memory.language.grammar import pattern, word_set
from ctxchat.memory.language.lexicon import describes, tag
from ctxchat.memory.language.terms import keywords, terms_of
from ctxchat.memory.language.text import sentences, without_code

LONGEST_REPLY = 20_000
WORD_SLACK = 1.1
"""People and programs count words differently."""


@dataclass(frozen=True)
class Breach:
    pin: Pin
    evidence: str

    def __str__(self) -> str:
        return f"this may break the pin “{self.pin.entry}” ({self.evidence})"


def find_breaches(reply: str, pins: Iterable[Pin]) -> list[Breach]:
    prose = without_code(reply[:LONGEST_REPLY])
    plain = list(_unhedged(prose))
    found = ((pin, _over_limit(pin, prose, plain) or _forbidden(pin, plain)) for pin in pins)
    return [Breach(pin, evidence) for pin, evidence in found if evidence]


def _unhedged(prose: str) -> Iterator[tuple[str, bool]]:
    """The sentences with no "not", "if" or "but" in them, and whether each urges something."""
    heading_urges = heading_hedges = False
    for line in prose.split("\n"):
        item = pattern("<bullet>").match(line := line.strip().replace("**", ""))
        if line and not item:
            heading_hedges = bool(pattern("<hedge>").search(line))
            heading_urges = bool(pattern("<urges>|options|ideas").search(line))
        if item and (heading_hedges or pattern("<hedge>").search(line)):
            continue
        for sentence in sentences(line[item.end() if item else 0 :]):
            if not pattern("<hedge>").search(sentence):
                yield (
                    sentence,
                    bool(pattern("<urges>").search(sentence) or (item and heading_urges)),
                )


def _over_limit(pin: Pin, prose: str, plain: list[tuple[str, bool]]) -> str:
    limit = pin.reads
    if len(amounts := find_amounts(limit)) != 1 or amounts[0].slot in ("date", "time", "number"):
        return ""
    slot, (low, high) = amounts[0].slot, allowed_range(limit)
    if low > high or (low > 0 and not pattern("<ceiling>").search(pin.key)):
        return ""
    about = _gist(f"{pin.key} {pin.reads}")
    if slot == "word" and about <= _listed_terms("about_replies"):
        count = len(prose.split())
        return f"it has {count} words" if count > high * WORD_SLACK else ""
    if pattern("<minds_the_limit>").search(prose):
        return ""
    about -= _listed_terms("about_money").union(
        terms_of(f"{slot} {limit[amounts[0].start : amounts[0].end]}")
    )
    for sentence, urges in plain:
        is_relevant = about.intersection(terms_of(sentence)) if about else slot == "money"
        if not is_relevant or not (urges or pattern("<names_a_price>").search(sentence)):
            continue
        for amount in find_amounts(sentence):
            text = sentence[amount.start : amount.end]
            comparable = currency_of(text) == currency_of(limit) and rate_of(limit) in (
                "",
                rate_of(text),
            )
            if amount.slot == slot and comparable and high < allowed_range(text)[0] < float("inf"):
                return f"it says {text}"
    return ""


def _forbidden(pin: Pin, plain: list[tuple[str, bool]]) -> str:
    ban = pattern("<forbids>").search(f": {pin.reads}") or pattern("<forbids>").search(pin.entry)
    if not ban:
        return ""
    for item in re.split(r",\s*|\s(?:and|or)\s|[和、或]", ban["items"]):
        banned = " ".join(keywords(item))
        for sentence, urges in plain:
            said = " ".join(["", *keywords(sentence), ""])
            before, found, _ = said.partition(f" {banned} ")
            # "Oat milk" is not milk.
            previous = before.rpartition(" ")[2]
            is_other = previous.isascii() and describes(previous) and tag(previous) == "NN"
            if urges and terms_of(item) and found and not is_other:
                return f"it suggests {item.strip()}"
    return ""


def _gist(text: str) -> frozenset[str]:
    """What a text is about, whatever its stance and its figures."""
    for amount in reversed(find_amounts(text)):
        unit = "" if amount.slot in ("number", "money", "date", "time") else amount.slot
        text = f"{text[: amount.start]} {unit} {text[amount.end :]}"
    return frozenset(terms_of(pattern("(?<![a-z])<stance>(?![a-z])").sub(" ", text)))


def _listed_terms(name: str) -> frozenset[str]:
    return frozenset(terms_of(" ".join(word_set(name))))
