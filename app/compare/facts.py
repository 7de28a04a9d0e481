"""Whether a probe's fact is in a prompt or an answer, and probes made from pins."""

import calendar
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

import regex

from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.pin import Pin
from ctxchat.memory.core.prompt import PlacedBlock, Prompt
from ctxchat.memory.facts.pins.dictionary import Dictionary
from ctxchat.memory.language.lexicon import singular
from ctxchat.memory.language.secrets.masking import MASK
from ctxchat.memory.language.terms import terms_of
from ctxchat.memory.language.text import CJK, STOP_WORDS, sentences, shorten
from ctxchat.memory.store.probes import Probe

LONGEST_PROBE = 2000
MAX_SUGGESTED = 8
LONGEST_SUGGESTED = 120

_TOKEN = regex.compile(
    rf"""
    (?:(?<![\w-])-)? \d+ (?:[.:/]\d+)* (?:[a-z]\b)?  # -5, 4.5, 9:30, 1/2, 4b
    | [零一二两三四五六七八九]{{0,12}} [十百千万] [零一二两三四五六七八九十百千万]*
    | [{CJK}]
    | [^\W\d{CJK}] [^\W{CJK}]* \#?
    | != | [%\p{{Sm}}\p{{So}}\p{{Sc}}]
    | (?<=\S[ (]) [*/] (?=[ )]|$)  # * and / count as operators in SQL, not as Markdown.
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
def normalised(text: str) -> str:
    """Return the text's words and figures in a standard form, each between spaces.

    A text states a fact if its normalised form contains the fact's as a substring.
    """
    text = _THOUSANDS.sub("", unicodedata.normalize("NFKC", text).casefold())
    # "March 5" becomes "5 March", and "$5" becomes "5 $".
    for pattern in (_MONTH_FIRST, _SIGN_FIRST):
        text = pattern.sub(r" \2 \1 ", text)
    words = map(singular, _TOKEN.findall(_DENIAL.sub(" not ", text)))
    return f" {' '.join(_SIGNS.get(word, word) for word in words)} "


def written_probe(question: str, fact: str) -> Probe:
    probe = Probe(question.strip(), " ".join(fact.split()))
    if not probe.question:
        raise CtxchatError("a probe needs a question; type one")
    if len(probe.question) > LONGEST_PROBE or len(probe.fact) > LONGEST_PROBE:
        raise CtxchatError(
            f"a question or a fact can have {LONGEST_PROBE:,} characters; shorten it"
        )
    if normalised(probe.fact).isspace():
        raise CtxchatError("a probe needs a fact: the word or figure that a right answer has")
    return probe


def blocks_with(fact: str, prompt: Prompt) -> Iterator[PlacedBlock]:
    """Yield the blocks that state the fact, ignoring the new message and summaries' headings."""
    for block in prompt.blocks:
        text = _POSITIONS.sub("", prompt.text[block.start : block.end])
        if block.kind != "message" and normalised(fact) in normalised(text):
            yield block


def is_in_answer(fact: str, answer: str) -> bool:
    """Return whether the answer states the fact.

    A model rephrases, so a fact of plain words also counts if one sentence has them in any order.
    """
    if normalised(fact) in normalised(answer):
        return True
    wanted = set(normalised(fact).split()) - _FILLERS
    if not wanted or not all(word.isascii() and word[0].isalpha() for word in wanted):
        return False
    return any(wanted <= set(normalised(sentence).split()) for sentence in sentences(answer))


def suggested_probes(dictionary: Dictionary) -> list[Probe]:
    """Make probes from the pins of the highest priority."""
    by_fact: dict[str, Probe] = {}
    for pin in dictionary.by_priority:
        if _makes_a_probe(pin):
            by_fact.setdefault(
                normalised(pin.value), Probe(_question(pin), " ".join(pin.value.split()))
            )
        if len(by_fact) == MAX_SUGGESTED:
            break
    return list(by_fact.values())


def _makes_a_probe(pin: Pin) -> bool:
    """Return whether the pin's key asks for its value without giving the value away.

    A value of one or two digits makes no probe, since it could be found anywhere.
    """
    fact = normalised(pin.value)
    return (
        bool(set(terms_of(pin.key)) - {"user"})
        and fact not in normalised(pin.key)
        and not regex.fullmatch(r" \d{0,2} ", fact)
        and len(pin.value) <= LONGEST_SUGGESTED
        and MASK not in pin.value
    )


def _question(pin: Pin) -> str:
    key = shorten(pin.key, 60)
    if regex.search(f"[{CJK}]", key):
        return f"关于{key}，我之前是怎么说的？"
    return f'What did I tell you about "{key}"?'
