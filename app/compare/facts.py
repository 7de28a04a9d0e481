"""Whether a probe's fact is in a prompt or an answer, and probes made from pins."""

import calendar
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

import regex

from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.pin import Pin
from ctxchat.memory.core.prompt import Placed, Prompt
from ctxchat.memory.facts.pins.dictionary import Dictionary
from ctxchat.memory.language.lexicon import singular
from ctxchat.memory.language.secrets.masking import MASK
from ctxchat.memory.language.terms import terms_of
from ctxchat.memory.language.text import CJK, STOP_WORDS, sentences, shorten
from ctxchat.memory.store.probes import Probe

LONGEST = 2000
MOST_SUGGESTED = 8
LONGEST_SUGGESTED = 120

_TOKEN = regex.compile(
    rf"""
    (?:(?<![\w-])-)? \d+ (?:[.:/]\d+)* (?:[a-z]\b)?  # -5, 4.5, 9:30, 1/2, 4b
    | [零一二两三四五六七八九]{{0,12}} [十百千万] [零一二两三四五六七八九十百千万]*
    | [{CJK}]
    | [^\W\d{CJK}] [^\W{CJK}]* \#?
    | != | [%\p{{Sm}}\p{{So}}\p{{Sc}}]
    | (?<=\S[ (]) [*/] (?=[ )]|$)  # As in SQL, and not as in Markdown.
    """,
    regex.VERBOSE,
)
_SIGN_FIRST = regex.compile(r"(\p{Sc}) ?(\d+(?:\.\d+)?k?)")
_SIGNS = {"dollar": "$", "usd": "$", "euro": "€", "eur": "€", "pound": "£", "percent": "%"}
_THOUSANDS = regex.compile(r"(?<=\d),(?=\d{3}(?!\d))|(?<=\d)(?:st|nd|rd|th)\b(?: of)?")
_MONTH_FIRST = regex.compile(rf"\b({'|'.join(calendar.month_name[1:])}) (\d\d?)\b", regex.I)
_DENIAL = regex.compile(r"\b(?:never|no|cannot|can['’]t|won['’]t)\b|n['’]t\b")
_POSITIONS = regex.compile(r"\((?:#[\d–]+(?:, )?)+\):")
_FILLERS = frozenset(
    map(singular, STOP_WORDS - {"not", "over", "under", "before", "after", "only"})
)


@lru_cache(maxsize=4096)
def normal(text: str) -> str:
    """The text's words, so that one text is in another just if their normal forms are."""
    text = _THOUSANDS.sub("", unicodedata.normalize("NFKC", text).casefold())
    for swapped in (_MONTH_FIRST, _SIGN_FIRST):
        text = swapped.sub(r" \2 \1 ", text)
    words = map(singular, _TOKEN.findall(_DENIAL.sub(" not ", text)))
    return f" {' '.join(_SIGNS.get(word, word) for word in words)} "


def written_probe(question: str, fact: str) -> Probe:
    probe = Probe(question.strip(), " ".join(fact.split()))
    if not probe.question:
        raise CtxchatError("a probe needs a question; type one")
    if len(probe.question) > LONGEST or len(probe.fact) > LONGEST:
        raise CtxchatError(f"a question or a fact can have {LONGEST:,} characters; shorten it")
    if normal(probe.fact).isspace():
        raise CtxchatError("a probe needs a fact: the word or figure that a right answer has")
    return probe


def blocks_with(fact: str, prompt: Prompt) -> Iterator[Placed]:
    """The new message does not count, nor the positions in a summary's heading."""
    for block in prompt.blocks:
        text = _POSITIONS.sub("", prompt.text[block.start : block.end])
        if block.kind != "message" and normal(fact) in normal(text):
            yield block


def is_in_answer(fact: str, answer: str) -> bool:
    """A model puts things its own way, so mere words may stand in any order in one sentence."""
    if normal(fact) in normal(answer):
        return True
    wanted = set(normal(fact).split()) - _FILLERS
    if not wanted or not all(word.isascii() and word[0].isalpha() for word in wanted):
        return False
    return any(wanted <= set(normal(sentence).split()) for sentence in sentences(answer))


def suggested_probes(dictionary: Dictionary) -> list[Probe]:
    """For the pins of the highest priority."""
    by_fact: dict[str, Probe] = {}
    for pin in dictionary.by_priority:
        if _makes_a_probe(pin):
            by_fact.setdefault(
                normal(pin.value), Probe(_question(pin), " ".join(pin.value.split()))
            )
        if len(by_fact) == MOST_SUGGESTED:
            break
    return list(by_fact.values())


def _makes_a_probe(pin: Pin) -> bool:
    """Its key must ask for something without giving it away, and a bare 12 is found anywhere."""
    fact = normal(pin.value)
    return (
        bool(set(terms_of(pin.key)) - {"user"})
        and fact not in normal(pin.key)
        and not regex.fullmatch(r" \d{0,2} ", fact)
        and len(pin.value) <= LONGEST_SUGGESTED
        and MASK not in pin.value
    )


def _question(pin: Pin) -> str:
    key = shorten(pin.key, 60)
    if regex.search(f"[{CJK}]", key):
        return f"关于{key}，我之前是怎么说的？"
    return f'What did I tell you about "{key}"?'
