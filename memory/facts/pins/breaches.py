"""Flags a reply that plainly breaks a pin. In doubt it says nothing: false alarms cost trust."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ctxchat.memory.core.pin import Pin
from ctxchat.memory.language.amounts import allowed_range, currency_of, find_amounts, rate_of
from ctxchat.memory.language.grammar import pattern, word_set
from ctxchat.memory.language.lexicon import is_noun_or_adjective, tag
from ctxchat.memory.language.terms import keywords, terms_of
from ctxchat.memory.language.text import sentences, without_code

LONGEST_REPLY = 20_000
WORD_SLACK = 1.1
"""A reply may exceed a word limit by this factor, since people count words in different ways."""


@dataclass(frozen=True)
class Breach:
    pin: Pin
    evidence: str

    def __str__(self) -> str:
        return f"this may break the pin “{self.pin.entry}” ({self.evidence})"


def find_breaches(reply: str, pins: Iterable[Pin]) -> list[Breach]:
    prose = without_code(reply[:LONGEST_REPLY])
    unhedged = list(_unhedged(prose))
    checked = (
        (pin, _over_limit(pin, prose, unhedged) or _forbidden(pin, unhedged)) for pin in pins
    )
    return [Breach(pin, evidence) for pin, evidence in checked if evidence]


def _unhedged(prose: str) -> Iterator[tuple[str, bool]]:
    """Yield each sentence with no "not", "if" or "but", and whether it recommends something."""
    heading_urges = heading_hedges = False
    for raw_line in prose.split("\n"):
        line = raw_line.strip().replace("**", "")
        item = pattern("<bullet>").match(line)
        if line and not item:
            heading_hedges = bool(pattern("<hedge>").search(line))
            heading_urges = bool(pattern("<urges>|options|ideas").search(line))
        if item and (heading_hedges or pattern("<hedge>").search(line)):
            continue
        for sentence in sentences(line[item.end() if item else 0 :]):
            if not pattern("<hedge>").search(sentence):
                urges = pattern("<urges>").search(sentence) or (item and heading_urges)
                yield sentence, bool(urges)


def _over_limit(pin: Pin, prose: str, unhedged: list[tuple[str, bool]]) -> str:
    """Return the evidence that the reply exceeds the pin's upper limit, or an empty string."""
    limit = pin.full_value
    if len(amounts := find_amounts(limit)) != 1 or amounts[0].slot in ("date", "time", "number"):
        return ""
    slot, (low, high) = amounts[0].slot, allowed_range(limit)
    if low > high or (low > 0 and not pattern("<ceiling>").search(pin.key)):
        return ""
    subject_terms = _subject_terms(f"{pin.key} {pin.full_value}")
    if slot == "word" and subject_terms <= _listed_terms("about_replies"):
        count = len(prose.split())
        return f"it has {count} words" if count > high * WORD_SLACK else ""
    if pattern("<acknowledges_limit>").search(prose):
        return ""
    subject_terms -= _listed_terms("about_money").union(
        terms_of(f"{slot} {limit[amounts[0].start : amounts[0].end]}")
    )
    for sentence, urges in unhedged:
        is_relevant = (
            subject_terms.intersection(terms_of(sentence)) if subject_terms else slot == "money"
        )
        if not is_relevant or not (urges or pattern("<names_a_price>").search(sentence)):
            continue
        for amount in find_amounts(sentence):
            text = sentence[amount.start : amount.end]
            has_same_rate = rate_of(limit) in ("", rate_of(text))
            comparable = has_same_rate and currency_of(text) == currency_of(limit)
            if amount.slot == slot and comparable and high < allowed_range(text)[0] < float("inf"):
                return f"it says {text}"
    return ""


def _forbidden(pin: Pin, unhedged: list[tuple[str, bool]]) -> str:
    """Return the evidence that the reply recommends what the pin bans, or an empty string."""
    ban = pattern("<forbids>").search(f": {pin.full_value}") or pattern("<forbids>").search(
        pin.entry
    )
    if not ban:
        return ""
    for item in re.split(r",\s*|\s(?:and|or)\s|[和、或]", ban["items"]):
        banned = " ".join(keywords(item, with_pairs=False))
        for sentence, urges in unhedged:
            padded_keywords = " ".join(["", *keywords(sentence, with_pairs=False), ""])
            before, match, _ = padded_keywords.partition(f" {banned} ")
            # "Oat milk" is not milk.
            previous = before.rpartition(" ")[2]
            is_compound = (
                previous.isascii() and is_noun_or_adjective(previous) and tag(previous) == "NN"
            )
            if urges and terms_of(item) and match and not is_compound:
                return f"it suggests {item.strip()}"
    return ""


def _subject_terms(text: str) -> frozenset[str]:
    """Return the terms of a text, without its figures and words of stance such as "never"."""
    for amount in reversed(find_amounts(text)):
        unit = "" if amount.slot in ("number", "money", "date", "time") else amount.slot
        text = f"{text[: amount.start]} {unit} {text[amount.end :]}"
    return frozenset(terms_of(pattern("(?<![a-z])<stance>(?![a-z])").sub(" ", text)))


def _listed_terms(name: str) -> frozenset[str]:
    return frozenset(terms_of(" ".join(word_set(name))))
