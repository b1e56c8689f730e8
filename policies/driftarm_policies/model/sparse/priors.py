"""Learning which features matter: a prior variance for each group of weights, such as `region` x `category`.

This is automatic relevance determination (MacKay 1992), but with a posterior over a grid of variances in
place of his fixed point, so that it runs online. A group's row has the log posterior of each variance on the
grid, and then the posterior's mean, which its weights use.

An example touches hundreds of groups. So the inner loops run over those, and not over the grid, which is too
short for the compiler to vectorise.
"""

import math

import numpy as np

from driftarm_policies.arrays import Array, Indices
from driftarm_policies.jit.compiled import inlined, subroutine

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
    groups[row, PRIOR_VARIANCE] = first_variance(peers)


@inlined
def first_variance(peers: float) -> float:
    """The mean of the prior that `start` gives."""
    expected, total, mean = peers**-SPARSITY, 0.0, 0.0
    for point in range(POINTS):
        variance = GRID[point]
        mass = min(expected / variance, 1.0)
        total, mean = total + mass, mean + mass * variance
    return mean / total


@subroutine
def add_evidence(
    groups: Array, rows: Indices, had: tuple[Array, Array], gained: tuple[Array, Array], scale: float
) -> None:
    """The data of each weight `had` a precision and a shift (precision times mean), and has `gained` more.

    Under a prior variance s, its log marginal likelihood is (s shift^2 / (1 + s precision) - ln(1 + s
    precision)) / 2. The logarithm's growth is taken by a Pade approximant, which lets the loop vectorise.
    `rows` has each weight's group, and the grid is in units of `scale`.
    """
    (precision, shift), (more, moved), evidence = had, gained, np.empty((POINTS, len(rows)))
    for point in range(POINTS):
        prior = scale * GRID[point]
        for i in range(len(rows)):
            before = prior / (1 + prior * precision[i])
            growth = before * more[i]
            fit = before * ((shift[i] + moved[i]) ** 2 / (1 + growth) - shift[i] ** 2)
            evidence[point, i] = (fit - growth * (6 + growth) / (6 + 4 * growth)) / 2
    for i, row in enumerate(rows):
        for point in range(POINTS):
            groups[row, point] += evidence[point, i]
    _settle(groups, _without_repeats(rows))


@subroutine
def _without_repeats(rows: Indices) -> Indices:
    """Weights of one group mostly follow one another."""
    kept, count = np.empty_like(rows), 0
    for i, row in enumerate(rows):
        kept[count] = row
        count += i == 0 or row != rows[i - 1]
    return kept[:count]


@subroutine
def _settle(groups: Array, rows: Indices) -> None:
    """Work out these groups' prior variances again."""
    logs, total, mean = np.empty((POINTS, len(rows))), np.zeros(len(rows)), np.zeros(len(rows))
    for i, row in enumerate(rows):
        best = groups[row, 0]
        for point in range(POINTS):
            best = max(best, groups[row, point])
        for point in range(POINTS):
            logs[point, i] = groups[row, point] = max(groups[row, point] - best, -MAX_EVIDENCE)
    for point in range(POINTS):
        for i in range(len(rows)):
            mass = _exp(logs[point, i])
            total[i], mean[i] = total[i] + mass, mean[i] + mass * GRID[point]
    for i, row in enumerate(rows):
        groups[row, PRIOR_VARIANCE] = mean[i] / total[i]


@inlined
def _exp(x: float) -> float:
    """Within 0.2% from `-MAX_EVIDENCE` to 0, by a Taylor series. A loop that calls libm cannot vectorise."""
    y = x / 32
    return (1 + y * (1 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24 + y * (1 / 120)))))) ** 32
