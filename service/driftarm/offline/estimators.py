"""Off-policy estimates of a policy's mean reward, from running sums.

With w = the policy's probability of the logged action over the logged one, and q a model of the reward:

    IPS                 mean of w r                          (Horvitz and Thompson 1952)
    self-normalised     sum of w r / sum of w                (Swaminathan and Joachims 2015)
    doubly robust       mean of E[q] + w (r - q(logged))     (Dudik, Langford and Li 2011)

Intervals are normal, by the delta method for the ratio. They are too narrow when a few weights dominate.
"""

import math

import numpy as np
from msgspec import Struct

from driftarm_policies.arrays import Array

Z = 1.959964  # for 95%
SUMS = 8
MIN_EFFECTIVE_SIZE = 100  # an estimate that rests on fewer effective decisions gets a warning
MAX_UNSUPPORTED_SHARE = (
    0.01  # the share of a policy's choices beyond the log's support that is worth a warning
)


class Estimate(Struct):
    value: float
    margin: float  # half the width of its 95% interval


class Result(Struct):
    policy: str
    ips: Estimate
    self_normalised: Estimate | None
    doubly_robust: Estimate
    effective_size: float
    warnings: list[str]


def terms(weights: Array, reward: float, robust: Array, unsupported: Array) -> Array:
    """What one decision adds to the sums, with a row for each policy."""
    earned = weights * reward
    columns = [weights, weights**2, earned, earned**2, weights * earned, robust, robust**2, unsupported]
    return np.array(columns).T


def summarise(policy: str, sums: Array, n: int) -> Result:
    w, w_w, wr, wr_wr, w_wr, robust, robust_robust, unsupported = sums.tolist()
    ratio = None
    if w:
        residual = wr_wr - 2 * (wr / w) * w_wr + (wr / w) ** 2 * w_w
        ratio = Estimate(wr / w, Z * math.sqrt(max(residual, 0)) / w)
    size, weight, warnings = w**2 / w_w if w_w else 0.0, _mean(w, w_w, n), []
    # Weights average 1 where the log could have made each of the policy's choices.
    missing = max(unsupported / n, 1 - weight.value if 1 - weight.value > 2 * weight.margin else 0)
    if missing > MAX_UNSUPPORTED_SHARE:
        warnings.append(
            f"the log has no support for about {missing:.0%} of its choices, so these estimates are biased. "
            "Log with a `min_probability`."
        )
    elif size < min(MIN_EFFECTIVE_SIZE, n / 2):
        warnings.append(f"the estimates rest on only {size:.0f} effective decisions, and may be far out.")
    return Result(policy, _mean(wr, wr_wr, n), ratio, _mean(robust, robust_robust, n), size, warnings)


def _mean(total: float, squares: float, n: int) -> Estimate:
    variance = max(squares - total**2 / n, 0) / max(n - 1, 1)
    return Estimate(total / n, Z * math.sqrt(variance / n))
