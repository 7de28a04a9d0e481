"""Replaces secrets with a mark, also where they turn up again with nothing to give them away."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

from ctxchat.memory.language.secrets.formats import Span
from ctxchat.memory.language.secrets.names import is_ordinary

MASK = "[secret]"
FRAGMENT_LENGTH = 8
"""This many characters of a secret give too much of it away, as when a reply is cut off."""
SHORTEST, LONGEST = 3, 64
"""The lengths between which a secret is looked for whole. A longer one is found by fragments."""

_WORD_START = re.compile(r"(?<![A-Za-z\d])\S")
_WORD_GOES_ON = re.compile(r"[A-Za-z\d]|(?<=\d)[.,]\d")
_DIGITS = re.compile(r"\d(?:[ -]?\d)+")
_CUT_OFF = re.compile(r"(?<![!-~])[!-~]{3,63}(?=…)")


def hide(text: str, spans: Iterable[Span]) -> str:
    """Return the text with one mark in place of each run of spans that touch or overlap."""
    kept, previous_end = [], 0
    for start, end in _merged(spans):
        kept.append(text[previous_end:start])
        previous_end = end
    return MASK.join([*kept, text[previous_end:]])


class KnownSecrets:
    """Secrets that their context gave away once, and that are then masked wherever they appear."""

    def __init__(
        self, find: Callable[[str], list[Span]], texts: Iterable[str], others: Iterable[str] = ()
    ) -> None:
        """`find` says where a text has secrets. `others` are secrets that no text names."""
        self._find = find
        self._whole: set[str] = set()
        self._lengths_by_prefix: dict[str, set[int]] = {}
        self._prefixes: set[str] = set()
        self._fragments: set[str] = set()
        secrets = {text[start:end] for text in texts for start, end in find(text)}
        for secret in secrets.union(others):
            self._learn(secret)

    def mask(self, text: str) -> str:
        known = self._known_in(text) if self._whole or self._fragments else ()
        return hide(text, [*self._find(text), *known])

    def _learn(self, secret: str) -> None:
        """Index a secret whole, by its telling parts and by its fragments.

        A plain word of a passphrase is not indexed alone. It gives little away, and ordinary
        sentences need it.
        """
        words = secret.split()
        non_words = [word.strip(",;") for word in words if not word.strip(",;").isalpha()]
        pairs = [" ".join(pair) for pair in pairwise(words) if not any(map(is_ordinary, pair))]
        parts = [part for part in (*non_words, *pairs) if len(part) > SHORTEST]
        for part in map(_lowered, (secret, secret.rstrip("!?"), *parts)):
            if SHORTEST <= len(part) <= LONGEST and not is_ordinary(part):
                self._whole.add(part)
                self._lengths_by_prefix.setdefault(part[:SHORTEST], set()).add(len(part))
                self._prefixes.update(part[:end] for end in range(SHORTEST, len(part)))
        tokens = words if len(words) == 1 else [word for word in words if not word.islower()]
        for part in (*non_words, *tokens, *map(_digits_only, _DIGITS.findall(secret))):
            self._fragments.update(fragment for _, fragment in _fragments(_lowered(part)))

    def _known_in(self, text: str) -> Iterator[Span]:
        lowered = _lowered(text)
        for start in (match.start() for match in _WORD_START.finditer(text)):
            for length in self._lengths_by_prefix.get(lowered[start : start + SHORTEST], ()):
                end = start + length
                if lowered[start:end] in self._whole and not _WORD_GOES_ON.match(text, end):
                    yield start, end
        for start, end in _merged(self._known_fragments_in(lowered)):
            # The password "Production77" must not hide the word "production".
            if not text[start:end].strip("-_").isalpha() or end - start >= 2 * FRAGMENT_LENGTH:
                yield start, end
        for number in _DIGITS.finditer(text):
            if self._known_fragments_in(_digits_only(number[0])):
                yield number.span()
        # A title is the start of a message, and may end in the middle of a secret.
        yield from (cut.span() for cut in _CUT_OFF.finditer(lowered) if self._is_prefix(cut[0]))

    def _is_prefix(self, token: str) -> bool:
        return token in self._prefixes or re.split("[=:\"'(]", token)[-1] in self._prefixes

    def _known_fragments_in(self, text: str) -> list[Span]:
        return [
            (start, start + FRAGMENT_LENGTH)
            for start, part in _fragments(text)
            if part in self._fragments
        ]


def _merged(spans: Iterable[Span]) -> list[Span]:
    runs: list[Span] = []
    for start, end in sorted(spans):
        if runs and start <= runs[-1][1]:
            runs[-1] = (runs[-1][0], max(end, runs[-1][1]))
        else:
            runs.append((start, end))
    return runs


def _lowered(text: str) -> str:
    """Return the text in lower case and at the same length. Only "İ" would change the length."""
    return text.replace("İ", "i").lower()


def _digits_only(digits: str) -> str:
    return re.sub("[ -]", "", digits)


def _fragments(text: str) -> Iterator[tuple[int, str]]:
    return (
        (start, text[start : start + FRAGMENT_LENGTH])
        for start in range(len(text) - FRAGMENT_LENGTH + 1)
    )
