"""A variational information bottleneck over which nodes to keep.

Y is the node whose content the new message turns out to need. Z is the kept subgraph, which has
node i with the probability p[i]. The decoder reads Y off Z if a kept node covers it, and otherwise
guesses uniformly. In units of that guess's surprise, this bounds the information from below:

    I(Z; Y) >= sum over y of need[y] * (1 - product over i of (1 - p[i] * covers[i, y]))

The rate is bounded from above by the KL divergence of each p[i] from its prior. The information
minus BETA times the rate is maximised by mean-field updates, while a price on tokens, found by
bisection, holds their expected number within the room.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]

BETA = 0.08
ROUNDS, BISECTIONS = 8, 12
_ALMOST_ONE = 1 - 1e-6


@dataclass(frozen=True)
class Bottleneck:
    need: Numbers
    """For each node, the probability that the new message needs it."""
    covers: Numbers
    """`covers[i, y]` is the share of node y's content that node i conveys."""
    prior: Numbers
    costs: Numbers
    """The tokens of each node."""
    requires: list[int]
    """For each node, the index of the node that must be kept with it, or its own index."""
    room: int

    def keep_probabilities(self) -> Numbers:
        """Return each node's probability of being kept."""
        keep = self.prior
        for _ in range(ROUNDS):
            # The update is damped, or two nodes with the same content would oscillate together.
            keep = (keep + self._within_room(self._log_odds(keep))) / 2
        return keep

    def kept_nodes(self, keep: Numbers) -> set[int]:
        """Return the nodes to keep, given each one's probability of being kept.

        They are tried from the likeliest down. A node is kept if it fits, and if it adds enough to
        those that were kept before it.
        """
        kept, room, uncovered = set[int](), float(self.room), self.need.copy()
        for node in np.argsort(-keep, kind="stable").tolist():
            added = list({node, self.requires[node]} - kept)
            log_odds = _logit(self.prior[node]) + self.covers[node] @ uncovered / BETA
            if added and log_odds > 0 and (cost := self.costs[added].sum()) <= room:
                kept.update(added)
                room -= cost
                uncovered *= (1 - self.covers[added]).prod(axis=0)
        return kept

    def _log_odds(self, keep: Numbers) -> Numbers:
        missed = 1 - keep[:, None] * self.covers * _ALMOST_ONE
        # The bound's slope in p[i] is the need that node i covers and no other kept node does.
        slope = (self.covers / missed) @ (self.need * missed.prod(axis=0))
        log_odds: Numbers = _logit(self.prior) + slope / BETA
        return log_odds

    def _within_room(self, log_odds: Numbers) -> Numbers:
        """Return the probabilities at the lowest token price at which their expected cost fits."""

        def at_price(price: float) -> Numbers:
            keep: Numbers = 1 / (1 + np.exp((price * self.costs - log_odds).clip(-30, 30)))
            return keep

        low, high = 0.0, float(((log_odds + 8) / self.costs).max(initial=0))
        if at_price(low) @ self.costs <= self.room:
            return at_price(low)
        for _ in range(BISECTIONS):
            middle = (low + high) / 2
            if at_price(middle) @ self.costs > self.room:
                low = middle
            else:
                high = middle
        return at_price(high)


def _logit(probability: Numbers) -> Numbers:
    return np.log(probability / (1 - probability))
