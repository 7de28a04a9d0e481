"""What the reader and the pair model can answer. `training/GUIDE.md` defines each label."""

from typing import Literal, NamedTuple, get_args

Kind = Literal[
    "ban", "limit", "must", "want", "fact", "pick", "goal",
    "todo", "maybe", "risk", "event", "drop", "forget",
]  # fmt: skip
KINDS: tuple[Kind, ...] = get_args(Kind)
TOPICS = (
    "", "budget", "price", "deadline", "date", "time", "duration", "place", "count", "name", "age",
    "job", "family", "health", "diet", "taste", "contact", "status", "stage", "setup", "code",
    "replies", "language", "role",
)  # fmt: skip
FLAGS = ("may", "once", "until", "dated")
OUTSIDE, BEGINS, INSIDE = range(3)
"""Where a token stands in relation to a statement."""
DISTANCES = 3
"""An earlier statement is in the same message, in the user's last one, or further back."""
LINK_SCALE, EVEN_COSINE = 15, 0.5
"""These give the log-odds that a statement affects an earlier one.

The formula is `reach[distance] + LINK_SCALE * (cosine - EVEN_COSINE)`.
"""


class Relation(NamedTuple):
    """The probability of each thing that a later statement can do to an earlier one."""

    nothing: float = 1.0
    repeats: float = 0.0
    replaces: float = 0.0
    withdraws: float = 0.0
    completes: float = 0.0

    @property
    def ends(self) -> float:
        return self.replaces + self.withdraws + self.completes
