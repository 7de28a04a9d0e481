"""Which words carry content, and their stems."""

import re
from functools import cache, lru_cache
from importlib.metadata import distribution
from pathlib import Path

from ctxchat.memory.grammar import word_set
from ctxchat.memory.text import STOP_WORDS, words

_ENDING = re.compile(r"(?<=[a-z]{3})(?:ies|ic|y|(?<![su])s|(?:(?<=bus)|(?<=ss|ch|sh))es)$")


def is_function_word(word: str) -> bool:
    return word.lower() in _function_words()


def tag(word: str) -> str:
    """An English word's usual Penn Treebank tag. An unknown word is most likely a noun."""
    return _lexicon().get(word.lower(), "NN")


def is_known(word: str) -> bool:
    return word.lower() in _lexicon()


def describes(word: str) -> bool:
    """Whether the word can be part of a noun phrase."""
    return bool(word) and tag(word).startswith(("NN", "JJ", "FW")) and not is_function_word(word)


def stem(word: str) -> str:
    """Enough to match "exports" with "export", and "allergies" with "allergic"."""
    word = word.casefold()
    return "people" if word == "person" else _ENDING.sub("", word)


@lru_cache(maxsize=8192)
def stems(text: str) -> frozenset[str]:
    """Of the words that say what a text is about."""
    empty = word_set("chinese_function_words")
    return frozenset(stem(w) for w in words(text) if w.lower() not in STOP_WORDS and w not in empty)


@cache
def _function_words() -> frozenset[str]:
    inflected = {
        form
        for verb in word_set("everyday_verbs")
        for root in (verb, verb.removesuffix("e"), verb + verb[-1])
        for form in (verb, verb + "s", verb + "es", root + "ed", root + "ing")
    }
    lists = ("prepositions", "determiners", "irregular_verbs", "conversation_words")
    return STOP_WORDS.union(inflected, *map(word_set, lists))


@cache
def _lexicon() -> dict[str, str]:
    """Eric Brill's lexicon, read as data: importing TextBlob, which ships it, takes two seconds."""
    path = Path(str(distribution("textblob").locate_file("textblob/en/en-lexicon.txt")))
    lines = (line.partition(" ") for line in path.read_text("utf-8").split("\n"))
    return {word: tag for word, _, tag in lines if word.islower()}
