"""Hides a chat's secrets in cards, and in text that leaves the machine."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, groupby

from ctxchat.memory.grammar import pattern
from ctxchat.memory.messages import Message
from ctxchat.memory.pins.reading.said import secret_spans
from ctxchat.memory.pins.reading.words import is_function_word, is_known, tag

MASK = "[secret]"
STRETCH = 8
"""This many characters of a secret give too much of it away, as when a reply is cut off."""
SHORTEST, LONGEST_PHRASE, LONGEST_ANSWER = 4, 24, 80

_ENCLOSING = " \t\n.'\"`(){}“”‘’。"
_AROUND = _ENCLOSING + ",;:!?*！？"
_DIGITS = re.compile(r"\d[\d -]+\d")


class Secrets:
    """A password is known by the words around it, and may then turn up bare, as in an answer."""

    def __init__(self, messages: Sequence[Message], other_texts: Iterable[str] = ()) -> None:
        texts = [*(message.text for message in messages), *other_texts]
        named = (text[start:end] for text in texts for start, end in _spans(text))
        whole: set[str] = set()
        self._stretches: set[str] = set()
        for secret in (*named, *answers_for_secret(messages)):
            words = [word.strip(_AROUND) for word in secret.split()]
            odd = [word for word in words if not is_known(word)]
            whole.update(odd, _phrases(words))
            for part in (*odd, *map(_squeezed, _DIGITS.findall(secret))):
                self._stretches.update(stretch for _, stretch in _stretches(part))
        listed = sorted((text for text in whole if len(text) >= SHORTEST), key=len, reverse=True)
        choices = "|".join(map(re.escape, listed)) or "(?!)"
        self._whole = re.compile(rf"(?<![a-z\d])(?:{choices})(?![a-z\d])", re.I)

    def mask(self, text: str) -> str:
        known = (
            *(match.span() for match in self._whole.finditer(text)),
            *((at, at + STRETCH) for at in self._stretches_in(text)),
            *(m.span() for m in _DIGITS.finditer(text) if self._stretches_in(_squeezed(m[0]))),
        )
        return masked(text, known)

    def _stretches_in(self, text: str) -> list[int]:
        return [at for at, stretch in _stretches(text) if stretch in self._stretches]


def masked(text: str, known: Iterable[tuple[int, int]] = ()) -> str:
    """Without the secrets that the text itself names as such, and those at the `known` places."""
    if not (spans := [*_spans(text), *known]):
        return text
    hidden = [False] * len(text)
    for start, end in spans:
        hidden[start:end] = [True] * (end - start)
    runs = groupby(zip(hidden, text, strict=True), key=lambda pair: pair[0])
    return "".join(MASK if hide else "".join(c for _, c in run) for hide, run in runs)


def _spans(text: str) -> Iterator[tuple[int, int]]:
    """Without the quotation marks and brackets around a secret."""
    for start, end in secret_spans(text):
        inner = text[start:end].strip(_ENCLOSING)
        if not inner.startswith(MASK):  # It has been masked before.
            start = text.index(inner, start)
            yield start, start + len(inner)


def answers_for_secret(messages: Sequence[Message]) -> Iterator[str]:
    """The user's short replies to a request for a secret."""
    was_asked = False
    for message in messages:
        if message.role == "assistant":
            was_asked = bool(pattern("<requests_secret>").search(message.text[-400:]))
        elif message.role == "user":
            if was_asked and len(message.text) <= LONGEST_ANSWER:
                yield message.text
            was_asked = False


def _phrases(words: Sequence[str]) -> Iterator[str]:
    """A secret made of ordinary words, and its runs of two or more, less those of any sentence."""
    if len(words) == 1:  # "The token is expired" tells nothing.
        is_state = tag(words[0]) in ("VBN", "VBD", "VBG")
        yield from () if is_state or is_function_word(words[0]) else words
    for first, last in combinations(range(min(len(words), LONGEST_PHRASE)), 2):
        if sum(not is_function_word(word) for word in words[first : last + 1]) >= 2:
            yield " ".join(words[first : last + 1])


def _squeezed(digits: str) -> str:
    return re.sub("[ -]", "", digits)


def _stretches(text: str) -> Iterator[tuple[int, str]]:
    return ((at, text[at : at + STRETCH].lower()) for at in range(len(text) - STRETCH + 1))
