"""The names, figures and terms of a clause."""

import re
from functools import lru_cache

from ctxchat.memory.grammar import pattern, word_set
from ctxchat.memory.language.amounts import allowed_range, currency_of, find_amounts, rate_of
from ctxchat.memory.language.lexicon import is_function_word
from ctxchat.memory.language.masking import MASK
from ctxchat.memory.store.keywords import keywords
from ctxchat.memory.text import CJK, STOP_WORDS

_CAPITALISED = re.compile(r"(?<![\w'’])[A-Z][\w&-]{1,40}(?: [A-Z][\w&-]{1,40}){0,4}")
_SENTENCE_START = re.compile(r"(?:^|[.!?] )\W{0,3}\Z")
_OWN = r"(?:(?:my|our|the|mein|unser|das|der|die|mi|el|la|le|mon|notre)e? |我们?的)?"
_IS = r"(?: (?:is|are|ist|es|est|beträgt) |['’]s | ?[:：=] ?|是|为|改[成为])(?:now )?"
_ONE_CHARACTER = re.compile(f"[{CJK}]")


def figures_in(text: str) -> list[str]:
    """Its amounts, dates and times, as they are written."""
    return [amount.figure for amount in find_amounts(text)]


def names_in(text: str) -> list[str]:
    """Its ids and its capitalised words. One such word at the start of a sentence is no name."""
    found = [match[0] for match in pattern("<identifier_code>").finditer(text)]
    for match in _CAPITALISED.finditer(text):
        words = match[0].split()
        starts_sentence = _SENTENCE_START.search(text, max(match.start() - 5, 0), match.start())
        if is_function_word(words[0]) or (starts_sentence and len(words) == 1):
            del words[0]
        name = " ".join(words)
        if name and name not in found[-5:] and not pattern("<date>").fullmatch(name):
            found.append(name)
    return found


def values_in(text: str) -> list[str]:
    return list(dict.fromkeys([*names_in(text), *figures_in(text)]))


@lru_cache(maxsize=8192)
def terms_of(text: str) -> tuple[str, ...]:
    """The stems that say what a text is about, in its order. Chinese gives pairs of characters."""
    found = keywords(text.replace(MASK, " "), _empty_words())
    return tuple(dict.fromkeys(term for term in found if not _ONE_CHARACTER.fullmatch(term)))


def value_of(name: str, clause: str) -> str:
    """The "$3,000" of "Our budget is $3,000", if the clause does no more than set what is named."""
    match = re.match(f"{_OWN}{re.escape(name)}{_IS}(?=.)", clause, re.I) if name else None
    return clause[match.end() :] if match else ""


def same_value(a: str, b: str) -> bool:
    """Whether two texts are alike but for spacing, letter case, or how a sum is written."""
    if "".join(a.casefold().split()) == "".join(b.casefold().split()):
        return True
    if not (_is_one_sum(a) and _is_one_sum(b)):
        return False
    low, high = allowed_range(a)
    same_terms = currency_of(a) == currency_of(b) and rate_of(a) == rate_of(b)
    return same_terms and low <= high and (low, high) == allowed_range(b)


def _is_one_sum(text: str) -> bool:
    return [(a.slot, a.start, a.end) for a in find_amounts(text)] == [("money", 0, len(text))]


@lru_cache(maxsize=1)
def _empty_words() -> frozenset[str]:
    return STOP_WORDS | word_set("prepositions") | word_set("chinese_function_words")
