"""Conditional-independence tests between exchanges: partial correlation, with Fisher's z.

Each dimension of the vectors is taken as one observation. The test assumes that these are
independent and jointly Gaussian. An embedding's dimensions are only roughly so, and the strict
significance level allows for that.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ctxchat.memory.core.protocols import Vectors

CRITICAL_Z = 3.09
"""This is the one-sided critical value at a significance level of 0.001."""
LARGEST_CONDITIONING_SET = 2

Correlations = NDArray[np.float64]


def residuals(vectors: Vectors, common: Vectors) -> Vectors:
    """Return the vectors centred, with the `common` component regressed out, at unit length.

    The dot product of two such rows is their partial correlation given that component.
    """
    centred, common = vectors - vectors.mean(axis=-1, keepdims=True), common - common.mean()
    remainder = centred - np.outer(centred @ common, common) / max(float(common @ common), 1e-12)
    unit: Vectors = remainder / np.linalg.norm(remainder, axis=-1, keepdims=True).clip(1e-6)
    return unit


def partial_correlation(correlations: Correlations, a: int, b: int, given: Sequence[int]) -> float:
    if not given:
        return float(correlations[a, b])
    last, rest = given[-1], given[:-1]
    pairs = ((a, b), (a, last), (b, last))
    ab, a_last, b_last = (partial_correlation(correlations, *pair, rest) for pair in pairs)
    return (ab - a_last * b_last) / math.sqrt(max((1 - a_last**2) * (1 - b_last**2), 1e-9))


def is_dependent(correlation: float, observations: int, given: int) -> bool:
    z = math.atanh(min(max(correlation, -0.999), 0.999)) * math.sqrt(observations - given - 3)
    return z > CRITICAL_Z


def direct_dependencies(target: Vectors, candidates: Vectors) -> list[int]:
    """Return the indexes of the candidates that the target depends on directly.

    As in the PC algorithm, a candidate is dropped if it is independent of the target given a few
    of the others. The weakest is tested first, so the stronger of two similar ones stays. All the
    vectors must be `residuals`.
    """
    rows = np.vstack([candidates, target]).astype(float)
    correlations, target_row = rows @ rows.T, len(candidates)
    remaining = np.argsort(correlations[target_row, :target_row], kind="stable").tolist()
    for size in range(LARGEST_CONDITIONING_SET + 1):
        for candidate in list(remaining):
            others = [other for other in remaining if other != candidate]
            for given in itertools.combinations(others, size):
                correlation = partial_correlation(correlations, target_row, candidate, given)
                # Residuals are already conditioned on one variable, the chat's common component.
                if not is_dependent(correlation, len(target), size + 1):
                    remaining.remove(candidate)
                    break
    return list(remaining)
