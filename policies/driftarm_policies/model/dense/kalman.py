"""A bank of Kalman filters that differ in how large they expect effects to be, and how fast they drift.

A filter's weights are split into sets with no covariance between them: one set that all actions share, and
one for each action id. A set holds the weights' means and their *explained* covariance, which is the prior
covariance less the posterior's. So a new weight is all zeros, and drift, which relaxes the posterior towards
the prior, only multiplies. A set can therefore be aged when it is next used, however long it has rested, and
its covariance stays between zero and the prior for ever. `packed.py` has the arithmetic.

Weight 0 is a temporary offset that decays to zero at a rate of its own. Weight 1 is the intercept. Variances
are multiples of the noise's, so that the means do not depend on an estimate of the noise.
"""

import math
from typing import NamedTuple

import numpy as np

from driftarm_policies.arrays import Array, Indices
from driftarm_policies.compiled import compiled
from driftarm_policies.model.dense.packed import (
    Factors,
    Row,
    absorb,
    cholesky,
    covariances,
    dot,
    given_context,
    moments,
    project,
)
from driftarm_policies.model.dense.priors import (
    DRIFT,
    FILTERS,
    OFFSET_DRIFT,
    OWN_OFFSET,
    SHARED_OFFSET,
    VARIANCE,
)

TAIL = 10.0  # degrees of freedom of the Student-t by which Gaussian filters are scored
NOISE_RATE = 0.003  # at which the estimate of the noise forgets
NEGLIGIBLE = 0.05  # of the best filter's weight; lighter ones are left out of a forecast
VARIANCE_DAMPING = 0.5  # for exploring, a probit filter's variance is divided by 1 + its prior / this

# A stamp has each filter's clock when the weights last learned, then that round, then their upside CUSUM.
ROUND, UPSIDE_CUSUM, STAMP_LENGTH = FILTERS, FILTERS + 1, FILTERS + 2
MAX_UPSIDE_CUSUM = 8.0


class Bank(NamedTuple):
    """The arrays have an entry for each filter."""

    probit: bool
    priors: Array
    intercept_prior: float
    weights: Array
    noise: Array
    clocks: Array  # total drift
    now: int


class Stack(NamedTuple):
    """Sets of packed weights: the one that is shared, or one for each id."""

    packed: Array  # by row and filter
    stamps: Array  # by row
    born: Indices  # the round in which each slot got its meaning


@compiled
def forecast(
    bank: Bank,
    shared: Stack,
    design: Factors,
    own: Stack,
    context: Row,
    rows: Indices,
) -> tuple[Array, Array, Array, float]:
    """Each action's mean, its deviation and the deviation to explore by; and the variance of one reward.

    `rows` gives each action's own weights, or is empty if the actions have none.
    """
    probit = bank.probit
    terms, novelty = design.terms, design.novelty
    count, least = len(terms), NEGLIGIBLE * bank.weights.max()
    sums, total, noise = np.zeros((4, count)), 0.0, 0.0
    for m in range(FILTERS):
        weight, size = bank.weights[m], bank.priors[m, VARIANCE]
        if weight < least:
            continue
        total, noise = total + weight, noise + weight * bank.noise[m]
        centre, covariance = given_context(shared.packed[0, m], *_aged(bank, m, shared, 0, True), design)
        own_means, own_variances = _own_effects(bank, m, own, context, rows, count)
        for a in range(count):
            mean, variance = project(centre, covariance, terms[a])
            mean, variance = mean + own_means[a], variance + own_variances[a] + size * novelty[a]
            mean, variance = _probability(mean, variance) if probit else (mean, variance * bank.noise[m])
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
    context: Row,
    rows: Indices,
    m: int,
    normals: Array,
) -> Array:
    """Joint draws of every action's mean, from the posterior of filter `m`.

    A row of `normals` makes one draw. It has an entry for the offset, each action term, and each action.
    """
    probit = bank.probit
    terms, novelty = design.terms, design.novelty
    size, noise = bank.priors[m, VARIANCE], 1.0 if probit else math.sqrt(bank.noise[m])
    centre, covariance = given_context(shared.packed[0, m], *_aged(bank, m, shared, 0, True), design)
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
    action: Row,
    own: Stack,
    context: Row,
    row: int,
    y: float,
    seen: int,
) -> Array:
    """Give every filter the reward `y`, its `seen`th, and return the likelihood that each had given it.

    Under the probit link `y` is 1 or -1. `row` is the action's own weights, or 0 if it has none.
    """
    probit = bank.probit
    likelihood, surprise = np.empty(FILTERS), 0.0
    for m in range(FILTERS):
        bank.clocks[m] += bank.priors[m, DRIFT]
        keep, prior = _aged(bank, m, shared, 0, True)
        mean, variance, gain = covariances(shared.packed[0, m], keep, prior, action)
        own_keep, own_gain = keep, gain
        if row:
            own_keep, own_prior = _aged(bank, m, own, row, False)
            own_mean, own_variance, own_gain = covariances(own.packed[row, m], own_keep, own_prior, context)
            mean, variance = mean + own_mean, variance + own_variance

        spread = 1 + variance
        if probit:  # match the moments of the exact posterior
            z = y * mean / math.sqrt(spread)
            hazard = math.exp(-z * z / 2) / math.sqrt(2 * math.pi) / _cdf(z) if z > -30 else -z
            step, shrink = y * hazard / math.sqrt(spread), min(hazard * (hazard + z), 0.999) / spread
            likelihood[m] = _cdf(z) + 1e-4
            surprise += bank.weights[m] * (_cdf(z + y) + 1e-4)
        else:
            step, shrink, square = (y - mean) / spread, 1 / spread, (y - mean) ** 2 / spread
            noise = max(bank.noise[m] if seen > 1 else square, 1e-30)
            likelihood[m] = (1 + square / noise / TAIL) ** (-(TAIL + 1) / 2) / math.sqrt(
                spread * noise
            ) + 1e-300
            surprise += bank.weights[m] * min(max((y - mean) / math.sqrt(spread * noise), -3.0), 3.0)
            bank.noise[m] = noise + (square - noise) * max(1 / seen, NOISE_RATE)
        absorb(shared.packed[0, m], keep, gain, step, shrink)
        if row:
            absorb(own.packed[row, m], own_keep, own_gain, step, shrink)

    _stamp(shared.stamps[0], bank)
    if row:
        _stamp(own.stamps[row], bank)
        # This is a CUSUM of the evidence that this id pays one noise deviation more than predicted.
        evidence = math.log(surprise / (bank.weights * likelihood).sum()) if probit else surprise - 0.5
        own.stamps[row, UPSIDE_CUSUM] = min(
            max(own.stamps[row, UPSIDE_CUSUM] + evidence, 0.0), MAX_UPSIDE_CUSUM
        )
    return likelihood


@compiled
def _aged(bank: Bank, m: int, stack: Stack, row: int, is_shared: bool) -> tuple[Array, Array]:
    """For each weight of a set: the share of its mean that has survived, and its prior variance."""
    stamps, born = stack.stamps, stack.born
    settings = bank.priors[m]
    keep = np.full(len(born) + 1, math.exp((stamps[row, m] - bank.clocks[m]) / 2))
    prior = np.full(len(born) + 1, settings[VARIANCE])
    keep[0] = math.exp(settings[OFFSET_DRIFT] * (stamps[row, ROUND] - bank.now) / 2)
    prior[0] = settings[SHARED_OFFSET if is_shared else OWN_OFFSET]
    if is_shared:
        keep[1], prior[1] = 1.0, bank.intercept_prior
    for slot in range(len(born)):
        if born[slot] > stamps[row, ROUND]:  # it has a new meaning
            keep[slot + 1] = 0.0
    return keep, prior


@compiled
def _own_effects(
    bank: Bank, m: int, own: Stack, context: Row, rows: Indices, count: int
) -> tuple[Array, Array]:
    """The mean and the variance of what each action's own weights add to its score."""
    means, variances = np.zeros(count), np.zeros(count)
    for a in range(len(rows)):
        keep, prior = _aged(bank, m, own, rows[a], False)
        means[a], variances[a] = moments(own.packed[rows[a], m], keep, prior, context)
    return means, variances


@compiled
def _stamp(stamp: Array, bank: Bank) -> None:
    for m in range(FILTERS):
        stamp[m] = bank.clocks[m]
    stamp[ROUND] = bank.now


@compiled
def _probability(mean: float, variance: float) -> tuple[float, float]:
    """The mean of Phi(w) for a normal w, and a close approximation to its variance."""
    z, rho = mean / math.sqrt(1 + variance), variance / (1 + variance)
    return _cdf(z), math.asin(rho) / (2 * math.pi) * math.exp(-z * z / (1 + rho / 2))


@compiled
def _cdf(z: float) -> float:
    return math.erfc(-z / math.sqrt(2)) / 2
