"""How much of its source a card or a summary keeps."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

import msgspec

from ctxchat.memory.language.terms import keywords
from ctxchat.memory.language.text import STOP_WORDS, names_and_numbers


class Quality(msgspec.Struct, frozen=True):
    ratio: float
    """Its tokens over those of its source."""
    retention: float
    """The share of the source's key facts that it has."""
    coverage: float
    """The share of the source's open actions that it has."""
    consistency: float
    """The share of its names and numbers that the source has."""
    timeline: float
    """The share of the source's dates that it has."""
    redundancy: float
    """The share of its terms that are repeats."""

    def __str__(self) -> str:
        return (
            f"ratio {self.ratio:.2f}, facts {self.retention:.0%}, actions {self.coverage:.0%}, "
            f"entities {self.consistency:.0%}, timeline {self.timeline:.0%}, "
            f"redundancy {self.redundancy:.0%}"
        )


class Original(NamedTuple):
    """What a compression should keep, and what it was made from."""

    facts: Sequence[str]
    actions: Sequence[Collection[str]]
    """The terms of each one."""
    dates: Sequence[str]
    texts: Sequence[str]
    tokens: int


def holds(text: str) -> Callable[[str], bool]:
    """Whether the text has every word of a fact."""
    said = set(keywords(text))
    return lambda fact: said.issuperset(keywords(fact, STOP_WORDS))


def share(found: Iterable[bool]) -> float:
    """Where there is nothing to keep, nothing is lost."""
    found = list(found)
    return sum(found) / len(found) if found else 1.0


def measure(text: str, tokens: int, source: Original) -> Quality:
    has, terms = holds(text), keywords(text, STOP_WORDS)
    texts = [original.casefold() for original in source.texts]
    return Quality(
        tokens / max(source.tokens, 1),
        share(map(has, source.facts)),
        share(2 * len(set(terms) & set(action)) > len(action) for action in source.actions),
        share(any(name in original for original in texts) for name in names_and_numbers(text)),
        share(map(has, source.dates)),
        1 - len(set(terms)) / len(terms) if terms else 0.0,
    )
