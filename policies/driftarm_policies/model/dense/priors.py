"""What each filter of a bank expects before it has seen any reward.

Weights are stored as differences from these, so a change to them needs a migration.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from driftarm_policies.arrays import Array

FILTERS = 12
STILL = 3  # the first so many are too slow to recover from a change unaided

# The columns of `Priors.filters`: a weight's prior variance, and its drift per round; then the prior variance
# of the temporary offset in an id's own weights and in the shared ones, and that offset's drift per round.
VARIANCE, DRIFT, OWN_OFFSET, SHARED_OFFSET, OFFSET_DRIFT = range(5)

# Geometric grids. A Gaussian variance is a multiple of the noise's, so it spans a wider range.
PROBIT_VARIANCES = 2.0 * 12.0 ** np.arange(-1, 2)
GAUSSIAN_VARIANCES = 4.0 * 24.0 ** np.arange(-1, 2)
DRIFTS = 0, *(2e-4 * 50.0 ** np.arange(2))
OFFSET_DRIFTS = 1e-3 * 4.0 ** np.arange(3)


class Priors(NamedTuple):
    filters: Array  # a row for each, the slowest first
    intercept: float  # its prior variance
    slow: int  # how many filters the change detector counts as slow


@cache
def priors_for(*, probit: bool) -> Priors:
    """Each variance with each rate of drift, and then once with offsets.

    In the first filter with offsets only the shared one moves, as when a season lifts all actions alike.
    """
    variances = PROBIT_VARIANCES if probit else GAUSSIAN_VARIANCES
    filters = [(variance, drift, 0.0, 0.0, 0.0) for drift in DRIFTS for variance in variances]
    filters.append((variances[0], 0.0, 0.0, variances[0], OFFSET_DRIFTS[0]))
    for variance, offset_drift in zip(variances[1:], OFFSET_DRIFTS[1:], strict=True):
        filters.append((variance, DRIFTS[1] / 10, variance / 4, variance, offset_drift))
    return Priors(np.array(filters), intercept=2.5, slow=6 if probit else 3)
