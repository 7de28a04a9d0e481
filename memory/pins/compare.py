"""How two wordings relate: about the same thing, the same but for a figure, and so on."""

from functools import lru_cache

from ctxchat.memory.grammar import pattern
from ctxchat.memory.pins.reading.amounts import allowed_range, currency_of, find_amounts, rate_of
from ctxchat.memory.pins.reading.phrase import Phrase
from ctxchat.memory.pins.reading.words import stems


@lru_cache(maxsize=4096)
def slots_in(text: str) -> frozenset[str]:
    return frozenset(amount.slot for amount in find_amounts(Phrase.of(text)))


@lru_cache(maxsize=4096)
def gist(text: str) -> frozenset[str]:
    """What a text is about, whatever its stance and its figures."""
    phrase = Phrase.of(text)
    text = phrase.text
    for amount in reversed(find_amounts(phrase)):
        unit = "" if amount.slot in ("number", "money", "date", "time") else amount.slot
        text = f"{text[: amount.start]} {unit} {text[amount.end :]}"
    return stems(pattern("(?<![a-z])<stance>(?![a-z])").sub(" ", text))


def thing_in(value: str) -> frozenset[str]:
    """The "taxi" of "need a taxi"."""
    return stems(pattern("<asking>").sub("", value))


def is_bare_request(value: str) -> bool:
    return bool(pattern("<asking>").match(value))


def same_but_for_names(a: str, b: str) -> bool:
    names = pattern("(?<= )<name>|(?<=用).+(?=回)")
    return names.sub("", a).lower() == names.sub("", b).lower()


def same_value(a: str, b: str) -> bool:
    """Alike but for spacing, letter case, or how a sum is written."""
    if "".join(a.casefold().split()) == "".join(b.casefold().split()):
        return True
    if not slots_in(a) == slots_in(b) == {"money"} or gist(a) or gist(b):
        return False
    low, high = allowed_range(a)
    same_terms = currency_of(a) == currency_of(b) and rate_of(a) == rate_of(b)
    return same_terms and low <= high and (low, high) == allowed_range(b)
