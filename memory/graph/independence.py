"""Conditional-independence tests between exchanges: partial correlation, with Fisher's z.

Each dimension of the vectors is taken as one observation. The test assumes that these are
independent and jointly Gaussian. An embedding's are only roughly so, which the strict level
allows for.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ctxchat.memory.core.protocols import Vectors

CRITICAL_Z = 3.09
"""One-sided, at a level of 0.001."""
MOST_GIVEN = 2

Correlations = NDArray[np.float64]


def residuals(vectors: Vectors, common: Vectors) -> Vectors:
    """Rows whose products are their correlations, given what the whole chat has in common."""
    centred, common = vectors - vectors.mean(axis=-1, keepdims=True), common - common.mean()
    left = centred - np.outer(centred @ common, common) / max(float(common @ common), 1e-12)
    found: Vectors = left / np.linalg.norm(left, axis=-1, keepdims=True).clip(1e-6)
    return found


def partial(correlations: Correlations, a: int, b: int, given: Sequence[int]) -> float:
    if not given:
        return float(correlations[a, b])
    last, rest = given[-1], given[:-1]
    ab, a_last, b_last = (partial(correlations, *p, rest) for p in ((a, b), (a, last), (b, last)))
    return (ab - a_last * b_last) / math.sqrt(max((1 - a_last**2) * (1 - b_last**2), 1e-9))


def is_dependent(correlation: float, observations: int, given: int) -> bool:
    z = math.atanh(min(max(correlation, -0.999), 0.999)) * math.sqrt(observations - given - 3)
    return z > CRITICAL_Z


def thinned(target: Vectors, candidates: Vectors) -> list[int]:
    """The candidates that no few others make independent of the target, as in the PC algorithm.

    All are residuals. The weakest is tested first, so of two alike the stronger stays.
    """
    rows = np.vstack([candidates, target]).astype(float)
    correlations, own = rows @ rows.T, len(candidates)
    left = np.argsort(correlations[own, :own], kind="stable").tolist()
    for size in range(MOST_GIVEN + 1):
        for candidate in list(left):
            others = [other for other in left if other != candidate]
            if not all(
                # One more is given in each test: what the chat has in common.
                is_dependent(partial(correlations, own, candidate, given), len(target), size + 1)
                for given in itertools.combinations(others, size)
            ):
                left.remove(candidate)
    return list(left)
