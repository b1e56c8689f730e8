"""Array types, and the few helpers on them that every layer needs."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.int64]


def no_values() -> Array:
    return np.zeros(0)


def no_indices() -> Indices:
    return np.zeros(0, np.int64)


def uniform(count: int) -> Array:
    return np.full(count, 1 / count)


def share_among_best(scores: Array) -> Array:
    """All the mass on the highest score, shared equally by scores that differ only by rounding."""
    best: NDArray[np.bool_] = scores >= scores.max() - 1e-12 * np.abs(scores).max()
    return best / float(np.count_nonzero(best))
