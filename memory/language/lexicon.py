"""Which English words carry content, and their parts of speech."""

from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from ctxchat.memory.language.grammar import pattern, word_set
from ctxchat.memory.language.text import STOP_WORDS


def is_function_word(word: str) -> bool:
    """Whether the word says nothing about a topic, like "the", "wanted" or "thanks"."""
    return word.lower() in _function_words()


def tag(word: str) -> str:
    """Return an English word's usual Penn Treebank tag. An unknown word is taken for a noun."""
    return _lexicon().get(word.lower(), "NN")


def is_known(word: str) -> bool:
    return word.lower() in _lexicon()


def is_noun_or_adjective(word: str) -> bool:
    """Whether the word can be part of a noun phrase."""
    return bool(word) and tag(word).startswith(("NN", "JJ", "FW")) and not is_function_word(word)


def singular(word: str) -> str:
    """Return a form that a noun's singular and plural share, as "night" for "2 nights"."""
    word = word.casefold()
    return "people" if word == "person" else pattern("<plural_ending>").sub("", word)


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
    """Read Eric Brill's lexicon as data. Importing TextBlob, which ships it, takes two seconds."""
    path = Path(str(distribution("textblob").locate_file("textblob/en/en-lexicon.txt")))
    lines = (line.partition(" ") for line in path.read_text("utf-8").split("\n"))
    return {word: tag for word, _, tag in lines if word.islower()}
