"""A variational information bottleneck over which nodes to keep.

Y is the node whose content the coming intent turns out to need. Z is the kept subgraph, in which
node i stands with the chance p[i]. The decoder reads Y off Z if a kept node tells it, and else
guesses evenly. In units of that guess's surprise, this bounds the information from below:

    I(Z; Y) >= sum over y of need[y] * (1 - product over i of (1 - p[i] * tells[i, y]))

The rate is bounded from above by the KL divergence of each p[i] from its prior. Information less
BETA times the rate is maximised by mean-field updates, while a price on tokens, found by
bisection, holds their expected number within the room.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]

BETA = 0.08
ROUNDS, HALVINGS = 8, 12
_ALMOST = 1 - 1e-6


@dataclass(frozen=True)
class Bottleneck:
    need: Numbers
    tells: Numbers
    prior: Numbers
    costs: Numbers
    requires: list[int]
    """For each node, the one without which it makes no sense, or itself."""
    room: int

    def chances(self) -> Numbers:
        chances = self.prior
        for _ in range(ROUNDS):
            # Damped, or two nodes that tell the same would leave and return together for ever.
            chances = (chances + self._within_room(self._odds(chances))) / 2
        return chances

    def rounded(self, chances: Numbers) -> set[int]:
        """The likeliest first, each if it fits and still tells enough beside those before it."""
        kept, room, untold = set[int](), float(self.room), self.need.copy()
        for node in np.argsort(-chances, kind="stable").tolist():
            added = list({node, self.requires[node]} - kept)
            odds = _logit(self.prior[node]) + self.tells[node] @ untold / BETA
            if added and odds > 0 and (cost := self.costs[added].sum()) <= room:
                kept.update(added)
                room -= cost
                untold *= (1 - self.tells[added]).prod(axis=0)
        return kept

    def _odds(self, chances: Numbers) -> Numbers:
        missed = 1 - chances[:, None] * self.tells * _ALMOST
        # The bound's slope in p[i]: what i tells that no other kept node does.
        slope = (self.tells / missed) @ (self.need * missed.prod(axis=0))
        odds: Numbers = _logit(self.prior) + slope / BETA
        return odds

    def _within_room(self, odds: Numbers) -> Numbers:
        def at(price: float) -> Numbers:
            chances: Numbers = 1 / (1 + np.exp((price * self.costs - odds).clip(-30, 30)))
            return chances

        low, high = 0.0, float(((odds + 8) / self.costs).max(initial=0))
        if at(low) @ self.costs <= self.room:
            return at(low)
        for _ in range(HALVINGS):
            middle = (low + high) / 2
            low, high = (middle, high) if at(middle) @ self.costs > self.room else (low, middle)
        return at(high)


def _logit(chance: Numbers) -> Numbers:
    return np.log(chance / (1 - chance))
