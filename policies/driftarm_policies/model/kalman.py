"""A bank of Kalman filters that differ in how large they expect effects to be, and how fast to drift.

A filter's weights are split into blocks with no covariance between them: one shared by all actions, and one
for each action id. A block holds the weights' means and what is *known*: the prior covariance less the
posterior's. So a new block or weight is all zeros, and drift, which relaxes the posterior towards the prior,
only multiplies. That lets a block be aged when next used, however long it has rested, and keeps the
covariance between zero and the prior for ever. `packed.py` has the arithmetic.

Weight 0 is a passing level, which fades at a rate of its own. Weight 1 is the intercept. Variances are in
units of the noise's, so that the means do not depend on an estimate of it.
"""

import math

import numpy as np

from driftarm_policies.arrays import Array, Indices
from driftarm_policies.compiled import compiled
from driftarm_policies.model.packed import (
    Factors,
    absorb,
    cholesky,
    covariances,
    dot,
    given_context,
    moments,
    project,
)

# A filter: its prior variance; its drift per round; and the passing level's prior variance in an id's
# block, that in the shared block, and its drift per round. The slow filters come first.
SIZE, DRIFT, OWN_LEVEL, SHARED_LEVEL, LEVEL_DRIFT = range(5)
GAUSSIAN = np.array([
    [0.1, 1e-6, 0, 0, 0], [1, 1e-8, 0, 0, 0], [5, 1e-8, 0, 0, 0],
    [0.1, 3e-4, 0, 0, 0], [1, 3e-4, 0, 0, 0], [1, 5e-3, 0, 0, 0],
    [30, 1e-3, 0, 0, 0], [10, 1e-2, 0, 0, 0], [10, 5e-2, 0, 0, 0],
    [2, 2e-5, 0.3, 0, 1e-3], [1, 1e-5, 0.03, 3, 3e-3], [2, 1e-4, 5, 3, 2e-2],
])  # fmt: skip
PROBIT = np.array([
    [0.1, 1e-6, 0, 0, 0], [1, 1e-6, 0, 0, 0], [5, 1e-6, 0, 0, 0], [50, 1e-6, 0, 0, 0],
    [0.1, 5e-5, 0, 0, 0], [2, 1e-4, 0, 0, 0], [0.3, 1e-3, 0, 0, 0], [0.5, 5e-3, 0, 0, 0],
    [50, 1e-3, 0, 0, 0], [10, 5e-3, 0, 0, 0], [2, 1e-5, 0.2, 0.1, 3e-3], [20, 1e-4, 15, 5, 2e-2],
])  # fmt: skip
FILTERS = 12
INTERCEPT_PRIOR = 2.5  # in the shared block, where it does not drift
TAIL = 10.0  # degrees of freedom of the Student-t by which Gaussian filters are scored
NOISE_RATE = 0.003  # at which the estimate of the noise forgets
NEGLIGIBLE = 0.05  # of the best filter's weight; lighter ones are left out of a forecast
VARIANCE_DAMPING = 0.5  # for exploring, a probit filter's variance is divided by 1 + its size / this

# The rows of a bank's table, which has a column for each filter. A filter's clock is its total drift.
WEIGHT, NOISE, CLOCK = range(3)
# A block's stamp: each filter's clock when the block last learned, then the round, then the block's hope.
ROUND, UPSIDE_CUSUM = FILTERS, FILTERS + 1
MAX_UPSIDE_CUSUM = 8.0

Bank = tuple[bool, Array, int]  # whether the link is probit; the table; the round
Stack = tuple[Array, Array, Indices]  # blocks, by row and filter; their stamps; when each slot was born


@compiled
def forecast(
    bank: Bank,
    shared: Stack,
    design: Factors,
    own: Stack,
    context: tuple[Indices, Array],
    rows: Indices,
) -> tuple[Array, Array, Array, float]:
    """Each action's mean, its deviation and the deviation to explore by; and the variance of one reward.

    `rows` gives each action's own block, or is empty if the actions have none.
    """
    probit, table, _ = bank
    terms, novelty = design[3:]
    count, least = len(terms), NEGLIGIBLE * table[WEIGHT].max()
    sums, total, noise = np.zeros((4, count)), 0.0, 0.0
    for m in range(FILTERS):
        weight, size = table[WEIGHT, m], (PROBIT if probit else GAUSSIAN)[m, SIZE]
        if weight < least:
            continue
        total, noise = total + weight, noise + weight * table[NOISE, m]
        centre, covariance = given_context(shared[0][0, m], *_aged(bank, m, shared, 0, True), design)
        own_means, own_variances = _own_effects(bank, m, own, context, rows, count)
        for a in range(count):
            mean, variance = project(centre, covariance, terms[a])
            mean, variance = mean + own_means[a], variance + own_variances[a] + size * novelty[a]
            mean, variance = _probability(mean, variance) if probit else (mean, variance * table[NOISE, m])
            # A weighted form of Welford's update: the filters' disagreement counts as uncertainty too.
            gap = mean - sums[0, a]
            sums[0, a] += gap * weight / total
            sums[1, a] += weight * gap**2 * max(1 - weight / total, 0.0)
            sums[2, a] += weight * variance
            sums[3, a] += weight * variance / (1 + size / VARIANCE_DAMPING if probit else 1)
    return sums[0], np.sqrt((sums[1] + sums[2]) / total), np.sqrt((sums[1] + sums[3]) / total), noise / total


@compiled
def sample(
    bank: Bank,
    shared: Stack,
    design: Factors,
    own: Stack,
    context: tuple[Indices, Array],
    rows: Indices,
    m: int,
    normals: Array,
) -> Array:
    """Joint draws of every action's mean, from the posterior of filter `m`.

    A row of `normals` makes one draw. It has an entry for the level, each action term, and each action.
    """
    probit, table, _ = bank
    terms, novelty = design[3:]
    size, noise = (PROBIT if probit else GAUSSIAN)[m, SIZE], 1.0 if probit else math.sqrt(table[NOISE, m])
    centre, covariance = given_context(shared[0][0, m], *_aged(bank, m, shared, 0, True), design)
    own_means, own_variances = _own_effects(bank, m, own, context, rows, len(terms))
    n, root = len(centre), cholesky(covariance)
    effects, draws = np.empty(n), np.empty((len(normals), len(terms)))
    for s in range(len(normals)):
        for i in range(n):
            effects[i] = centre[i] + noise * dot(root[i], normals[s], i + 1)
        for a in range(len(terms)):
            score = effects[0] + dot(effects[1:], terms[a], n - 1) + own_means[a]
            score += noise * math.sqrt(own_variances[a] + size * novelty[a]) * normals[s, n + a]
            draws[s, a] = _cdf(score) if probit else score
    return draws


@compiled
def update(
    bank: Bank,
    shared: Stack,
    action: tuple[Indices, Array],
    own: Stack,
    context: tuple[Indices, Array],
    row: int,
    y: float,
    seen: int,
) -> Array:
    """Give every filter the reward `y`, its `seen`th, and return the likelihood that each had given it.

    Under the probit link `y` is 1 or -1. `row` is the action's own block, or 0 if it has none.
    """
    probit, table, now = bank
    likelihood, surprise = np.empty(FILTERS), 0.0
    for m in range(FILTERS):
        table[CLOCK, m] += (PROBIT if probit else GAUSSIAN)[m, DRIFT]
        keep, prior = _aged(bank, m, shared, 0, True)
        mean, variance, gain = covariances(shared[0][0, m], keep, prior, *action)
        own_keep, own_gain = keep, gain
        if row:
            own_keep, own_prior = _aged(bank, m, own, row, False)
            own_mean, own_variance, own_gain = covariances(own[0][row, m], own_keep, own_prior, *context)
            mean, variance = mean + own_mean, variance + own_variance

        spread = 1 + variance
        if probit:  # match the moments of the exact posterior
            z = y * mean / math.sqrt(spread)
            hazard = math.exp(-z * z / 2) / math.sqrt(2 * math.pi) / _cdf(z) if z > -30 else -z
            step, shrink = y * hazard / math.sqrt(spread), min(hazard * (hazard + z), 0.999) / spread
            likelihood[m] = _cdf(z) + 1e-4
            surprise += table[WEIGHT, m] * (_cdf(z + y) + 1e-4)
        else:
            step, shrink, square = (y - mean) / spread, 1 / spread, (y - mean) ** 2 / spread
            noise = max(table[NOISE, m] if seen > 1 else square, 1e-30)
            likelihood[m] = (1 + square / noise / TAIL) ** (-(TAIL + 1) / 2) / math.sqrt(
                spread * noise
            ) + 1e-300
            surprise += table[WEIGHT, m] * min(max((y - mean) / math.sqrt(spread * noise), -3.0), 3.0)
            table[NOISE, m] = noise + (square - noise) * max(1 / seen, NOISE_RATE)
        absorb(shared[0][0, m], keep, gain, step, shrink)
        if row:
            absorb(own[0][row, m], own_keep, own_gain, step, shrink)

    _stamp(shared[1][0], table, now)
    if row:
        _stamp(own[1][row], table, now)
        # Hope is a CUSUM of the evidence that this id pays one noise deviation more than predicted.
        evidence = math.log(surprise / (table[WEIGHT] * likelihood).sum()) if probit else surprise - 0.5
        own[1][row, UPSIDE_CUSUM] = min(max(own[1][row, UPSIDE_CUSUM] + evidence, 0.0), MAX_UPSIDE_CUSUM)
    return likelihood


@compiled
def _aged(bank: Bank, m: int, stack: Stack, row: int, is_shared: bool) -> tuple[Array, Array]:
    """For each weight of a block: the share of its mean that has survived, and its prior variance."""
    probit, table, now = bank
    _, stamps, born = stack
    settings = (PROBIT if probit else GAUSSIAN)[m]
    keep = np.full(len(born) + 1, math.exp((stamps[row, m] - table[CLOCK, m]) / 2))
    prior = np.full(len(born) + 1, settings[SIZE])
    keep[0] = math.exp(settings[LEVEL_DRIFT] * (stamps[row, ROUND] - now) / 2)
    prior[0] = settings[SHARED_LEVEL if is_shared else OWN_LEVEL]
    if is_shared:
        keep[1], prior[1] = 1.0, INTERCEPT_PRIOR
    for slot in range(len(born)):
        if born[slot] > stamps[row, ROUND]:  # it has a new meaning
            keep[slot + 1] = 0.0
    return keep, prior


@compiled
def _own_effects(
    bank: Bank, m: int, own: Stack, context: tuple[Indices, Array], rows: Indices, count: int
) -> tuple[Array, Array]:
    """The mean and the variance of what each action's own block adds to its score."""
    means, variances = np.zeros(count), np.zeros(count)
    for a in range(len(rows)):
        keep, prior = _aged(bank, m, own, rows[a], False)
        means[a], variances[a] = moments(own[0][rows[a], m], keep, prior, *context)
    return means, variances


@compiled
def _stamp(stamp: Array, table: Array, now: int) -> None:
    for m in range(FILTERS):
        stamp[m] = table[CLOCK, m]
    stamp[ROUND] = now


@compiled
def _probability(mean: float, variance: float) -> tuple[float, float]:
    """The mean of Phi(w) for a normal w, and a close approximation to its variance."""
    z, rho = mean / math.sqrt(1 + variance), variance / (1 + variance)
    return _cdf(z), math.asin(rho) / (2 * math.pi) * math.exp(-z * z / (1 + rho / 2))


@compiled
def _cdf(z: float) -> float:
    return math.erfc(-z / math.sqrt(2)) / 2
