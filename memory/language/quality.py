"""How much of its source a card or a summary keeps."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

import msgspec

from ctxchat.memory.language.terms import keywords
from ctxchat.memory.language.text import STOP_WORDS, names_and_numbers


class Quality(msgspec.Struct, frozen=True):
    ratio: float
    """The compressed text's tokens, divided by the tokens of its source."""
    retention: float
    """The share of the source's key facts that the compressed text has."""
    coverage: float
    """The share of the source's open actions that the compressed text has."""
    consistency: float
    """The share of the compressed text's names and numbers that the source has."""
    timeline: float
    """The share of the source's dates that the compressed text has."""
    redundancy: float
    """The share of the compressed text's terms that are repeats."""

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
    """The terms of each open action."""
    dates: Sequence[str]
    texts: Sequence[str]
    tokens: int


def fact_checker(text: str) -> Callable[[str], bool]:
    """Return a function that says whether this text has every word of a fact."""
    terms = set(keywords(text))
    return lambda fact: terms.issuperset(keywords(fact, STOP_WORDS))


def share(checks: Iterable[bool]) -> float:
    """Return the share of the checks that pass. With no checks nothing was lost, so that is 1."""
    checks = list(checks)
    return sum(checks) / len(checks) if checks else 1.0


def measure(text: str, tokens: int, source: Original) -> Quality:
    """Measure a compressed text against its source. An action is kept if most of its terms are."""
    has, terms = fact_checker(text), keywords(text, STOP_WORDS)
    distinct = set(terms)
    originals = [original.casefold() for original in source.texts]
    return Quality(
        ratio=tokens / max(source.tokens, 1),
        retention=share(map(has, source.facts)),
        coverage=share(2 * len(distinct & set(action)) > len(action) for action in source.actions),
        consistency=share(
            any(name in original for original in originals) for name in names_and_numbers(text)
        ),
        timeline=share(map(has, source.dates)),
        redundancy=1 - len(distinct) / len(terms) if terms else 0.0,
    )
