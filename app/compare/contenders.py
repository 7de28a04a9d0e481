"""What is compared: a strategy, with any settings of its own."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from ctxchat.memory.core.errors import SettingsError
from ctxchat.memory.core.settings import parse
from ctxchat.memory.strategies import STRATEGIES, strategy_named

FEWEST_COLUMNS, MAX_COLUMNS = 2, 4


@dataclass(frozen=True)
class Contender:
    strategy: str
    changes: dict[str, object] = field(default_factory=dict)

    @property
    def assignments(self) -> list[str]:
        return [f"{name}={value}" for name, value in self.changes.items()]

    @property
    def name(self) -> str:
        return ":".join([self.strategy, *self.assignments])

    @property
    def about(self) -> str:
        return (strategy_named(self.strategy).__doc__ or "").partition("\n")[0]


def every_strategy() -> list[Contender]:
    return [Contender(name) for name in STRATEGIES]


def default_columns(strategy: str) -> list[Contender]:
    """Return the strategy in use, after the two that most other tools have."""
    return distinct([Contender("window"), Contender("summary"), Contender(strategy)])


def read_contenders(text: str) -> list[Contender]:
    """Parse a list such as "auto, pinned:budget=1024". A setting belongs to the name before it."""
    contenders: list[Contender] = []
    # Spaces around `=`, and the comma in a number such as 1,024, do not separate items.
    text = re.sub(r" (?==)|(?<==) |(?<=\d),(?=\d{3})", "", " ".join(text.split()))
    for item in re.findall(r"[^\s,:，：、]+", text):
        name, equals, value = item.partition("=")
        name = name.lower()
        if not equals:
            strategy_named(name)
            contenders.append(Contender(name))
        elif contenders and name != "strategy":
            contenders[-1].changes[name] = parse(name, value)
        else:
            raise SettingsError(f"{item!r} needs a strategy before it, as in pinned:budget=1024")
    if not contenders:
        raise SettingsError(f"no strategy is named; choose from {', '.join(STRATEGIES)}")
    return distinct(contenders)


def distinct(contenders: Sequence[Contender]) -> list[Contender]:
    return [contender for n, contender in enumerate(contenders) if contender not in contenders[:n]]


def as_columns(contenders: list[Contender]) -> list[Contender]:
    if not FEWEST_COLUMNS <= len(contenders) <= MAX_COLUMNS:
        raise SettingsError(
            f"the screen shows {FEWEST_COLUMNS} to {MAX_COLUMNS} different strategies side by "
            f"side, and this names {len(contenders)}"
        )
    return contenders
