"""Whether a probe's fact is in a prompt or an answer, and probes made from pins."""

import calendar
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

import regex

from ctxchat.memory.errors import CtxchatError
from ctxchat.memory.pins.dictionary import Dictionary
from ctxchat.memory.pins.pin import Pin
from ctxchat.memory.pins.reading.words import stem
from ctxchat.memory.prompt import Placed, Prompt
from ctxchat.memory.store.probes import Probe
from ctxchat.memory.text import CJK, STOP_WORDS, sentences, shorten

LONGEST = 2000
MOST_SUGGESTED = 8
SUGGESTED_LENGTHS = range(2, 121)

# Numbers, single Chinese characters, words, and signs such as < and +, but no currency signs.
_TOKEN = regex.compile(
    rf"(?:(?<![\w-])-)?\d+(?:[.:]\d+)*|[{CJK}]|[^\W\d{CJK}][^\W{CJK}]*|[\p{{Sm}}\p{{So}}]"
)
_THOUSANDS = regex.compile(r"(?<=\d),(?=\d{3}(?!\d))|(?<=\d)(?:st|nd|rd|th)\b(?: of)?")
_MONTH_FIRST = regex.compile(rf"\b({'|'.join(calendar.month_name[1:])}) (\d\d?)\b", regex.I)
_DENIAL = regex.compile(r"\b(?:never|no|cannot|can['’]t|won['’]t)\b|n['’]t\b")
_POSITIONS = regex.compile(r"\((?:#[\d–]+(?:, )?)+\):")
_FILLERS = frozenset(map(stem, STOP_WORDS - {"not", "over", "under", "before", "after", "only"}))


@lru_cache(maxsize=4096)
def normal(text: str) -> str:
    """The text's words, so that one text is in another just if their normal forms are."""
    text = _THOUSANDS.sub("", unicodedata.normalize("NFKC", text).casefold())
    text = _DENIAL.sub(" not ", _MONTH_FIRST.sub(r"\2 \1", text))
    return f" {' '.join(map(stem, _TOKEN.findall(text)))} "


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
    """For the pins of the highest priority, less those whose name gives the value away."""
    by_fact: dict[str, Probe] = {}
    for pin in dictionary.by_priority:
        probe = Probe(_question(pin), " ".join(pin.value.split()))
        fact = normal(probe.fact)
        if len(probe.fact) in SUGGESTED_LENGTHS and fact.strip() and fact not in normal(pin.key):
            by_fact.setdefault(fact, probe)
        if len(by_fact) == MOST_SUGGESTED:
            break
    return list(by_fact.values())


def _question(pin: Pin) -> str:
    key = shorten(pin.key, 60)
    if regex.search(f"[{CJK}]", key):
        return f"关于{key}，我之前是怎么说的？"
    return f'What did I tell you about "{key}"?'
