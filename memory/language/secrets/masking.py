"""Replaces secrets with a mark, also where they turn up again with nothing to give them away."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

from ctxchat.memory.language.secrets.formats import Span
from ctxchat.memory.language.secrets.names import is_ordinary

MASK = "[secret]"
STRETCH = 8
"""This many characters of a secret give too much of it away, as when a reply is cut off."""
SHORTEST, LONGEST = 3, 64
"""The lengths between which a secret is looked for whole. A longer one is found in stretches."""

_WORD_START = re.compile(r"(?<![A-Za-z\d])\S")
_WORD_GOES_ON = re.compile(r"[A-Za-z\d]|(?<=\d)[.,]\d")
_DIGITS = re.compile(r"\d(?:[ -]?\d)+")
_CUT_OFF = re.compile(r"(?<![!-~])[!-~]{3,63}(?=…)")


def hide(text: str, spans: Iterable[Span]) -> str:
    """Return the text with one mark in place of each run of spans that touch or overlap."""
    kept, at = [], 0
    for start, end in _merged(spans):
        kept.append(text[at:start])
        at = end
    return MASK.join([*kept, text[at:]])


class KnownSecrets:
    """A password is known by the words around it, and may then turn up bare, as in an answer."""

    def __init__(
        self, find: Callable[[str], list[Span]], texts: Iterable[str], others: Iterable[str] = ()
    ) -> None:
        """`find` says where a text has secrets. `others` are secrets that no text names."""
        self._find = find
        self._whole: set[str] = set()
        self._lengths: dict[str, set[int]] = {}
        """The lengths of the secrets that begin with the same few characters."""
        self._starts: set[str] = set()
        self._stretches: set[str] = set()
        found = {text[start:end] for text in texts for start, end in find(text)}
        for secret in found.union(others):
            self._learn(secret)

    def mask(self, text: str) -> str:
        known = self._known_in(text) if self._whole or self._stretches else ()
        return hide(text, [*self._find(text), *known])

    def _learn(self, secret: str) -> None:
        """One word of a passphrase gives little away, and is needed in ordinary sentences."""
        words = secret.split()
        odd = [word.strip(",;") for word in words if not word.strip(",;").isalpha()]
        pairs = [" ".join(two) for two in pairwise(words) if not any(map(is_ordinary, two))]
        parts = [part for part in (*odd, *pairs) if len(part) > SHORTEST]
        for part in map(_folded, (secret, secret.rstrip("!?"), *parts)):
            if SHORTEST <= len(part) <= LONGEST and not is_ordinary(part):
                self._whole.add(part)
                self._lengths.setdefault(part[:SHORTEST], set()).add(len(part))
                self._starts.update(part[:end] for end in range(SHORTEST, len(part)))
        tokens = words if len(words) == 1 else [word for word in words if not word.islower()]
        for part in (*odd, *tokens, *map(_squeezed, _DIGITS.findall(secret))):
            self._stretches.update(stretch for _, stretch in _stretches(_folded(part)))

    def _known_in(self, text: str) -> Iterator[Span]:
        folded = _folded(text)
        for at in (match.start() for match in _WORD_START.finditer(text)):
            for end in (at + n for n in self._lengths.get(folded[at : at + SHORTEST], ())):
                if folded[at:end] in self._whole and not _WORD_GOES_ON.match(text, end):
                    yield at, end
        for start, end in _merged(self._stretches_in(folded)):
            # The password "Production77" must not hide the word "production".
            if not text[start:end].strip("-_").isalpha() or end - start >= 2 * STRETCH:
                yield start, end
        for number in _DIGITS.finditer(text):
            if self._stretches_in(_squeezed(number[0])):
                yield number.span()
        # A title is the start of a message, and may end in the middle of a secret.
        yield from (cut.span() for cut in _CUT_OFF.finditer(folded) if self._is_start(cut[0]))

    def _is_start(self, token: str) -> bool:
        return token in self._starts or re.split("[=:\"'(]", token)[-1] in self._starts

    def _stretches_in(self, text: str) -> list[Span]:
        return [(at, at + STRETCH) for at, part in _stretches(text) if part in self._stretches]


def _merged(spans: Iterable[Span]) -> list[Span]:
    runs: list[Span] = []
    for start, end in sorted(spans):
        if runs and start <= runs[-1][1]:
            runs[-1] = (runs[-1][0], max(end, runs[-1][1]))
        else:
            runs.append((start, end))
    return runs


def _folded(text: str) -> str:
    """Return the text in lower case and at the same length, which "İ" alone would change."""
    return text.replace("İ", "i").lower()


def _squeezed(digits: str) -> str:
    return re.sub("[ -]", "", digits)


def _stretches(text: str) -> Iterator[tuple[int, str]]:
    return ((at, text[at : at + STRETCH]) for at in range(len(text) - STRETCH + 1))
