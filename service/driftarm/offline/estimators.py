"""Off-policy estimates of a policy's mean reward, from running sums.

With w = the policy's probability of the logged action over the logged one, and q a model of the reward:

    IPS                 mean of w r                          (Horvitz and Thompson 1952)
    self-normalised     sum of w r / sum of w                (Swaminathan and Joachims 2015)
    doubly robust       mean of E[q] + w (r - q(logged))     (Dudik, Langford and Li 2011)

In a subsampled log, each mean and sum is weighted by how many decisions a line stands for.

Intervals are normal, by the delta method for the ratio. They are too narrow when a few weights dominate.
One unit's decisions are not independent, so where a log has units, the variance is taken between groups of
them (Liang and Zeger 1986), with Student's t.
"""

import math

import numpy as np
from msgspec import Struct

from driftarm.offline.student_t import critical_value
from driftarm_policies.arrays import Array

Z = 1.959964  # for 95%
SUMS = 11
FIRST_MOMENTS = slice(0, 9, 3)  # where the sums of w, of w r and of the doubly robust score are
MIN_EFFECTIVE_SIZE = 100  # an estimate that rests on fewer effective decisions gets a warning
MAX_UNSUPPORTED_SHARE = (
    0.01  # the share of a policy's choices beyond the log's support that is worth a warning
)


class Estimate(Struct):
    value: float
    margin: float  # half the width of its 95% interval, which for one unit alone is infinite


class Result(Struct):
    policy: str
    ips: Estimate
    self_normalised: Estimate | None
    doubly_robust: Estimate
    effective_size: float
    warnings: list[str]


def terms(
    weights: Array, reward: float | Array, robust: Array, unsupported: Array, stands_for: float
) -> Array:
    """What one decision adds to the sums, with a row for each policy."""
    w, wr, dr = stands_for * weights, stands_for * weights * reward, stands_for * robust
    moments = [column for x in (w, wr, dr) for column in (x, stands_for * x, x**2)]
    return np.array([*moments, w * wr, stands_for * unsupported]).T


def summarise(policy: str, sums: Array, logged: Array, groups: Array | None) -> Result:
    """`logged` is the sums of the logged policy, whose every w is 1.

    `groups` has a row for each group of units: how many decisions it stands for, and its first moments.
    """
    (w, _, w_w), (wr, _, wr_wr) = sums[:3].tolist(), sums[3:6].tolist()
    (w_wr, unsupported), (total, _, squares) = sums[9:].tolist(), logged[:3].tolist()
    weight, ips, robust = (_mean(sums[i : i + 3], total, squares) for i in (0, 3, 6))
    ratio = None
    if w:
        residual = wr_wr - 2 * (wr / w) * w_wr + (wr / w) ** 2 * w_w
        ratio = Estimate(wr / w, Z * math.sqrt(max(residual, 0)) / w)
    if groups is not None:
        weight, ips, robust = (_between_groups(groups[:, i], groups[:, 0]) for i in (1, 2, 3))
        ratio = _between_groups(groups[:, 2], groups[:, 1]) if w else None
    size, warnings = w**2 / w_w if w_w else 0.0, []
    if unsupported / total > MAX_UNSUPPORTED_SHARE:
        warnings.append(
            f"the log has no support for about {unsupported / total:.0%} of its choices, so these estimates "
            "are biased. Log with a `min_probability`."
        )
    elif 1 - weight.value > max(2 * weight.margin, MAX_UNSUPPORTED_SHARE):
        # This has several causes, chance among them, and the log cannot tell them apart.
        warnings.append(
            f"its importance weights average {weight.value:.2f}, not 1, so the estimates may be far out. The "
            "log took its choices less often than the probabilities imply, or did not always offer them."
        )
    elif size < min(MIN_EFFECTIVE_SIZE, total**2 / squares / 2):
        warnings.append(f"the estimates rest on only {size:.0f} effective decisions, and may be far out.")
    return Result(policy, ips, ratio, robust, size, warnings)


def _between_groups(numerators: Array, denominators: Array) -> Estimate:
    """The ratio of two totals, from each group's part of them."""
    count, total = len(numerators), float(denominators.sum())
    ratio = float(numerators.sum()) / total
    if count < 2:
        return Estimate(ratio, math.inf)
    residuals = numerators - ratio * denominators
    spread = math.sqrt(residuals @ residuals * count / (count - 1)) / total
    return Estimate(ratio, critical_value(0.95, count - 1) * spread)


def _mean(moments: Array, total: float, squares: float) -> Estimate:
    """From the sums of s x, s^2 x and (s x)^2, where a line stands for s decisions; and of s and s^2."""
    sx, ssx, sx_sx = moments.tolist()
    mean, n = sx / total, total**2 / squares
    residual = max(sx_sx - 2 * mean * ssx + mean**2 * squares, 0)
    return Estimate(mean, Z * math.sqrt(residual * n / max(n - 1, 1)) / total)
