"""What each filter of a bank expects before it has seen any reward.

Weights are stored as differences from these, so a bank keeps the priors that it started with.
"""

import numpy as np

from driftarm_policies.arrays import Array
from driftarm_policies.state import Stored

FILTERS = 12

# The columns of `Priors.filters`: a weight's prior variance, and its drift per round; then the prior variance
# of the temporary offset in an id's own weights and in the shared ones, and that offset's drift per round.
VARIANCE, DRIFT, OWN_OFFSET, SHARED_OFFSET, OFFSET_DRIFT = range(5)


class Priors(Stored):
    probit: bool  # the link; otherwise it is Gaussian
    filters: Array  # a row for each, the slowest first
    intercept: float  # its prior variance
    slow: int  # how many filters the change detector counts as slow
    still: int  # how many are too slow to recover from a change unaided


def new_priors(*, probit: bool) -> Priors:
    if probit:
        return Priors(probit, np.array(_PROBIT), intercept=2.5, slow=6, still=4)
    return Priors(probit, np.array(_GAUSSIAN), intercept=2.5, slow=3, still=3)


_GAUSSIAN = [
    [0.1, 1e-6, 0, 0, 0], [1, 1e-8, 0, 0, 0], [5, 1e-8, 0, 0, 0],
    [0.1, 3e-4, 0, 0, 0], [1, 3e-4, 0, 0, 0], [1, 5e-3, 0, 0, 0],
    [30, 1e-3, 0, 0, 0], [10, 1e-2, 0, 0, 0], [10, 5e-2, 0, 0, 0],
    [2, 2e-5, 0.3, 0, 1e-3], [1, 1e-5, 0.03, 3, 3e-3], [2, 1e-4, 5, 3, 2e-2],
]  # fmt: skip
_PROBIT = [
    [0.1, 1e-6, 0, 0, 0], [1, 1e-6, 0, 0, 0], [5, 1e-6, 0, 0, 0], [50, 1e-6, 0, 0, 0],
    [0.1, 5e-5, 0, 0, 0], [2, 1e-4, 0, 0, 0], [0.3, 1e-3, 0, 0, 0], [0.5, 5e-3, 0, 0, 0],
    [50, 1e-3, 0, 0, 0], [10, 5e-3, 0, 0, 0], [2, 1e-5, 0.2, 0.1, 3e-3], [20, 1e-4, 15, 5, 2e-2],
]  # fmt: skip
