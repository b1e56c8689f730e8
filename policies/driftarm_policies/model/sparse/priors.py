"""Learning which features matter: a prior variance for each group of weights, such as `region` x `category`.

This is automatic relevance determination (MacKay 1992), but with a posterior over a grid of variances in
place of his fixed point, so that it runs online. A group's row has the log posterior of each variance on the
grid, and then the posterior's mean, which its weights use.
"""

import math

import numpy as np

from driftarm_policies.arrays import Array
from driftarm_policies.jit.compiled import inlined

POINTS = 8
GRID = 6.0 ** (1 - np.arange(POINTS))
# Among n like groups, each is expected to have a variance of up to n^-SPARSITY. At 1 they would explain as
# much together however many they were. It is more, since the more features are sent, the more are useless.
SPARSITY = 1.4
MAX_EVIDENCE = 16.0  # against any variance, so that a group can still change with the world

PRIOR_VARIANCE = POINTS
GROUP_LENGTH = POINTS + 1


@inlined
def start(groups: Array, row: int, peers: float) -> None:
    """Among n like groups, a variance above n^-SPARSITY is the less likely the larger it is."""
    expected = peers**-SPARSITY
    for point in range(POINTS):
        groups[row, point] = min(math.log(expected / GRID[point]), 0.0)
    settle(groups, row)


@inlined
def first_variance(peers: float) -> float:
    """The prior variance that `start` gives."""
    expected, total, mean = peers**-SPARSITY, 0.0, 0.0
    for point in range(POINTS):
        variance = GRID[point]
        mass = min(expected / variance, 1.0)
        total, mean = total + mass, mean + mass * variance
    return mean / total


@inlined
def add_evidence(groups: Array, row: int, had: tuple[float, float], gained: tuple[float, float]) -> None:
    """One weight's data `had` a precision and a shift (precision times mean), and has `gained` more of each.

    Under a prior variance s, its log marginal likelihood is (s shift^2 / (1 + s precision) - ln(1 + s
    precision)) / 2. The logarithm's growth is taken by a Pade approximant, which lets the loop vectorise.
    """
    (precision, shift), (more, moved) = had, gained
    group = groups[row]
    for point in _points(group):
        before = GRID[point] / (1 + GRID[point] * precision)
        growth = before * more
        fit = before * ((shift + moved) ** 2 / (1 + growth) - shift**2)
        group[point] += (fit - growth * (6 + growth) / (6 + 4 * growth)) / 2


@inlined
def settle(groups: Array, row: int) -> None:
    """Work out the prior variance again, after evidence has been added."""
    group = groups[row]
    best, total, mean = group[0], 0.0, 0.0
    for point in range(POINTS):
        best = max(best, group[point])
    for point in _points(group):
        group[point] = max(group[point] - best, -MAX_EVIDENCE)
        mass = _exp(group[point])
        total, mean = total + mass, mean + mass * GRID[point]
    group[PRIOR_VARIANCE] = mean / total


@inlined
def _points(group: Array) -> range:
    """This is `range(POINTS)`. The compiler would unroll a loop of known length, and not vectorise it."""
    return range(len(group) - 1)


@inlined
def _exp(x: float) -> float:
    """Within 0.2% from `-MAX_EVIDENCE` to 0, by a Taylor series. A loop that calls libm cannot vectorise."""
    y = x / 32
    return (1 + y * (1 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24 + y * (1 / 120)))))) ** 32
