"""The names, figures and terms of a clause."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from ctxchat.memory.grammar import pattern, word_set
from ctxchat.memory.language.masking import MASK
from ctxchat.memory.pins.reading.amounts import currency_of, find_amounts
from ctxchat.memory.pins.reading.noun_phrases import names
from ctxchat.memory.pins.reading.phrase import Phrase
from ctxchat.memory.store.keywords import keywords
from ctxchat.memory.text import CJK, STOP_WORDS

_DURATIONS = ("minute", "min", "hour", "day", "week", "month", "year")


class Value(NamedTuple):
    start: int
    end: int
    slot: str
    """`id`, `name`, `date`, `time`, `duration`, a currency, a unit, or `number`."""


def values_in(clause: Phrase) -> list[Value]:
    """In the order of the clause. None overlaps another."""
    found: list[Value] = []
    for value in _candidates(clause):
        if not any(value.start < other.end and other.start < value.end for other in found):
            found.append(value)
    return sorted(found)


@lru_cache(maxsize=8192)
def terms_of(text: str) -> tuple[str, ...]:
    """The stems that say what a text is about, in its order. Chinese gives pairs of characters."""
    text = pattern("<zh_moves>|<zh_empty>").sub(" ", text.replace(MASK, " "))
    found = keywords(text, _empty_words())
    return tuple(dict.fromkeys(t for t in found if not pattern(f"[{CJK}]$").match(t)))


def names_in(clause: Phrase) -> frozenset[str]:
    spans = (clause.text[v.start : v.end] for v in values_in(clause) if v.slot == "name")
    return frozenset(term for span in spans for term in terms_of(span))


def ids_in(clause: Phrase) -> frozenset[str]:
    return frozenset(match[0].lower().lstrip("#") for match in clause.find_all("<identifier_code>"))


def _candidates(clause: Phrase) -> Iterator[Value]:
    """The first of two that overlap wins."""
    yield from (Value(*match.span(), "date") for match in clause.find_all("<calendar_day>"))
    yield from (Value(*match.span(), "id") for match in clause.find_all("<identifier_code>"))
    for match in clause.find_all("<other_figure>"):
        yield Value(*match.span(), "money" if match[0][-1] in "万亿元" else match[0][-1])
    for amount in find_amounts(clause):
        start = clause.text.index(amount.figure, amount.start)
        slot = "duration" if amount.slot in _DURATIONS else amount.slot
        if slot == "money" and not pattern("<han>").search(amount.figure):
            slot = currency_of(amount.figure) or slot
        if not amount.figure.lower().startswith(("one ", "一")) or slot == "duration":
            yield Value(start, start + len(amount.figure), slot)
    for span in names(clause):
        is_addressed = clause[: span.start].search("<greets>") and clause[span.stop :].match("$|,")
        if not is_addressed or clause[: span.start].search(r"\b(?:is|was|called)\b"):
            yield Value(span.start, span.stop, "name")


@lru_cache(maxsize=1)
def _empty_words() -> frozenset[str]:
    return STOP_WORDS | word_set("no_subject") | word_set("prepositions")
