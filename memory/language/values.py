"""The names and figures in a clause."""

import re
from functools import lru_cache

from ctxchat.memory.language.amounts import allowed_range, currency_of, find_amounts, rate_of
from ctxchat.memory.language.grammar import pattern
from ctxchat.memory.language.lexicon import is_function_word
from ctxchat.memory.language.terms import keywords, terms_of

_CAPITALISED = re.compile(r"(?<![\w'’])[A-Z][\w&-]{1,40}(?: [A-Z][\w&-]{1,40}){0,4}")
_SENTENCE_START = re.compile(r"(?:^|[.!?] )\W{0,3}\Z")
_DETERMINER = r"(?:(?:my|our|the|mein|unser|das|der|die|mi|el|la|le|mon|notre)e? |我们?的)?"
_IS = r"(?: (?:is|are|ist|es|est|beträgt) |['’]s | ?[:：=] ?|是|为|改[成为])(?:now )?"
_SETTING = re.compile(rf"{_DETERMINER}(?P<name>[\w'’ -]{{1,50}}?){_IS}(?=.)", re.I)
_NEGATION = re.compile(
    r"\b(?:never|not|no|cannot|\w{2,6}n['’]t|dont|nicht|nie|keine?|nunca|jamais|pas|не)\b|不要|不|别",
    re.I,
)


def figures_in(text: str) -> list[str]:
    """Return the text's amounts, dates and times, as they are written."""
    return [amount.figure for amount in find_amounts(text)]


def names_in(text: str) -> list[str]:
    """Return the text's ids and capitalised names. A lone word that opens a sentence is no name."""
    names = [match[0] for match in pattern("<identifier_code>").finditer(text)]
    for match in _CAPITALISED.finditer(text):
        words = match[0].split()
        starts_sentence = _SENTENCE_START.search(text, max(match.start() - 5, 0), match.start())
        if is_function_word(words[0]) or (starts_sentence and len(words) == 1):
            del words[0]
        name = " ".join(words)
        if name and name not in names[-5:] and not pattern("<date>").fullmatch(name):
            names.append(name)
    return names


def values_in(text: str) -> list[str]:
    return list(dict.fromkeys([*names_in(text), *figures_in(text)]))


def value_of(name: str, clause: str) -> str:
    """Return the value that the clause gives to `name`, or "" if it does not open by setting it.

    For the name "budget", the clause "Our budget is $3,000" gives "$3,000".
    """
    match = re.match(f"{_DETERMINER}{re.escape(name)}{_IS}(?=.)", clause, re.I) if name else None
    return clause[match.end() :] if match else ""


def same_value(a: str, b: str) -> bool:
    """Whether two texts are alike but for spacing, letter case, or how a sum is written."""
    if "".join(a.casefold().split()) == "".join(b.casefold().split()):
        return True
    if not (_is_one_sum(a) and _is_one_sum(b)):
        return False
    low, high = allowed_range(a)
    same_units = currency_of(a) == currency_of(b) and rate_of(a) == rate_of(b)
    return same_units and low <= high and (low, high) == allowed_range(b)


def _is_one_sum(text: str) -> bool:
    return [(a.slot, a.start, a.end) for a in find_amounts(text)] == [("money", 0, len(text))]


@lru_cache(maxsize=4096)
def name_set_by(clause: str) -> frozenset[str]:
    """Return the keywords of the name in a clause such as "the dev port is 80", or else none."""
    match = _SETTING.match(clause)
    is_name = match and not any(map(is_function_word, match["name"].split()))
    return frozenset(keywords(match["name"])) if match and is_name else frozenset()


def are_opposites(one: str, other: str, subject: str) -> bool:
    """Whether just one text is negated, and they have the same terms besides the subject's."""
    if bool(_NEGATION.search(one)) == bool(_NEGATION.search(other)):
        return False
    ignored = {*terms_of(f"{subject} always")}
    first, second = ({*terms_of(_NEGATION.sub(" ", text))} - ignored for text in (one, other))
    return first == second
