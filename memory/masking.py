"""Hides a chat's secrets in text that leaves the machine."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise

from ctxchat.memory.pins.grammar import pattern
from ctxchat.memory.pins.reading.said import secret_spans
from ctxchat.memory.pins.reading.words import is_function_word, is_known

MASK = "[secret]"
STRETCH = 8
"""This many characters of a secret give too much of it away, as when a reply is cut off."""
SHORTEST, LONGEST_ANSWER = 3, 80

_AROUND = " \t\n.,;:!?'\"`*()“”‘’。！？"


class Secrets:
    """A password is known by the words around it, and may then turn up bare, as in an answer."""

    def __init__(self, texts: Iterable[str]) -> None:
        """`texts` are all that was said, in order."""
        whole: set[str] = set()
        self._stretches: set[str] = set()
        for secret in (found.strip(_AROUND) for found in _secrets_in(texts)):
            odd = [word for word in secret.split() if not is_known(word.strip(_AROUND))]
            whole.update(word.strip(_AROUND) for word in (secret, *odd))
            self._stretches.update(stretch for word in odd for _, stretch in _stretches(word))
        listed = [re.escape(w) for w in whole if len(w) >= SHORTEST and not is_function_word(w)]
        choices = "|".join(sorted(listed, key=len, reverse=True)) or "(?!)"
        self._whole = re.compile(rf"(?<![a-z\d])(?:{choices})(?![a-z\d])", re.I)

    def mask(self, text: str) -> str:
        hidden = [False] * len(text)
        for start, end in (
            *secret_spans(text),
            *(match.span() for match in self._whole.finditer(text)),
            *((at, at + STRETCH) for at, part in _stretches(text) if part in self._stretches),
        ):
            hidden[start:end] = [True] * (end - start)
        runs = groupby(zip(hidden, text, strict=True), key=lambda pair: pair[0])
        return "".join(MASK if hide else "".join(c for _, c in run) for hide, run in runs)


def _secrets_in(texts: Iterable[str]) -> Iterator[str]:
    for before, text in pairwise(["", *texts]):
        yield from (text[start:end] for start, end in secret_spans(text))
        asks = before.rstrip().endswith(("?", "？")) and len(text) <= LONGEST_ANSWER
        if asks and pattern("<asks_for_secret>").search(before[-200:]):
            yield text


def _stretches(text: str) -> Iterator[tuple[int, str]]:
    return ((at, text[at : at + STRETCH].lower()) for at in range(len(text) - STRETCH + 1))
