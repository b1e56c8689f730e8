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
from driftarm_policies.jit.compiled import compiled, inlined, subroutine
from driftarm_policies.model import links
from driftarm_policies.model.changes import NEGLIGIBLE, SEEN, Alarm, Watch, observe
from driftarm_policies.model.dense.packed import (
    DesignRow,
    DesignRows,
    Factors,
    Work,
    absorb,
    at_work,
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
    STILL,
    VARIANCE,
)
from driftarm_policies.model.links import LEAST_NOISE, NOISE_RATE
from driftarm_policies.model.members import BEFORE, DEVIATION, EXPLORATION_STD, MEAN, PLACE, WEIGHT, Y

MAX_WORK = 1e8  # actions times terms squared; past this, only the filter of most weight forecasts

# A stamp has each filter's clock when the weights last learned, and then that round.
ROUND, STAMP_LENGTH = FILTERS, FILTERS + 1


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
    born: Indices  # the round in which each index got its meaning


@compiled
def forecast(
    bank: Bank,
    shared: Stack,
    design: Factors,
    own: Stack,
    context: DesignRow,
    rows: Indices,
) -> Array:
    """Each action's mean, its deviation, and the deviation to explore by.

    `rows` gives each action's own weights, or is empty if the actions have none.
    """
    probit = bank.probit
    terms, novelty = design.terms, design.novelty
    count, least = len(terms), NEGLIGIBLE * bank.weights.max()
    sums, total, is_large = np.zeros((4, count)), 0.0, count * terms.shape[1] ** 2 > MAX_WORK
    if is_large:
        least = bank.weights.max()
    work, own_work = _without_terms(shared), at_work(context, len(own.born) + 1)
    for m in range(FILTERS):
        weight, size = bank.weights[m], bank.priors[m, VARIANCE]
        if weight < least or (is_large and total > 0):
            continue
        total += weight
        _age(bank, m, shared, 0, True, work)
        centre, covariance = given_context(shared.packed[0, m], work, design)
        for a in range(count):
            mean, variance = project(centre, covariance, terms[a])
            variance, share = variance + size * novelty[a], 1.0
            if len(rows):
                _age(bank, m, own, rows[a], False, own_work)
                own_mean, own_variance = moments(own.packed[rows[a], m], own_work)
                mean, variance = mean + own_mean, variance + own_variance
                share = own_variance / (variance + 1e-300)  # what ids share is no reason to try one of them
            if probit:
                mean, variance, to_explore = links.probability(mean, variance)
            else:
                variance = to_explore = variance * bank.noise[m]
            # A weighted form of Welford's update: the filters' disagreement counts as uncertainty too.
            gap = mean - sums[0, a]
            sums[0, a] += gap * weight / total
            sums[1, a] += weight * gap**2 * max(1 - weight / total, 0.0)
            sums[2, a] += weight * share * variance
            sums[3, a] += weight * share * to_explore
    result = np.empty((3, count))
    for a in range(count):
        result[MEAN, a] = sums[0, a]
        result[DEVIATION, a] = math.sqrt((sums[1, a] + sums[2, a]) / total)
        result[EXPLORATION_STD, a] = math.sqrt((sums[1, a] + sums[3, a]) / total)
    return result


@compiled
def sample(bank: Bank, shared: Stack, design: Factors, m: int, normals: Array) -> Array:
    """Joint draws of every action's mean, from the posterior of filter `m`. The actions have no ids.

    A row of `normals` makes one draw. It has an entry for the offset, each action term, and each action.
    """
    probit = bank.probit
    terms, novelty = design.terms, design.novelty
    size, noise = bank.priors[m, VARIANCE], 1.0 if probit else math.sqrt(bank.noise[m])
    work = _without_terms(shared)
    _age(bank, m, shared, 0, True, work)
    centre, covariance = given_context(shared.packed[0, m], work, design)
    n, root = len(centre), cholesky(covariance)
    effects, draws = np.empty(n), np.empty((len(normals), len(terms)))
    for s in range(len(normals)):
        for i in range(n):
            effects[i] = centre[i] + noise * dot(root[i], normals[s], i + 1)
        for a in range(len(terms)):
            score = effects[0] + dot(effects[1:], terms[a], n - 1)
            score += noise * math.sqrt(size * novelty[a]) * normals[s, n + a]
            draws[s, a] = links.normal_cdf(score) if probit else score
    return draws


@compiled
def learn(
    bank: Bank,
    watch: Watch,
    slow: int,
    shared: Stack,
    actions: DesignRows,
    own: Stack,
    contexts: DesignRows,
    rows: Indices,
    targets: Array,
    means: Array,
) -> Alarm:
    """Learn a batch. `rows` gives each example's own weights, or is empty if the actions have none."""
    (probit, priors, intercept, weights, noise, clocks, now), alarms = bank, 0
    for i, target in enumerate(targets):
        place = int(target[PLACE])
        current = Bank(probit, priors, intercept, weights, noise, clocks, now + i + 1)
        action, row = DesignRow(actions.indices, actions.values[place]), rows[place] if len(rows) else 0
        context = DesignRow(contexts.indices, contexts.values[place if row else 0])
        likelihoods, means[i] = update(
            current, shared, action, own, context, row, target, watch.counts[SEEN] + 1
        )
        alarm = observe(watch, likelihoods, slow) if math.isnan(target[BEFORE]) else 0
        if alarm:
            alarms |= alarm
            age(clocks)
    return alarms


@subroutine
def age(clocks: Array) -> None:
    for m in range(STILL):
        clocks[m] += 1


@subroutine
def update(
    bank: Bank,
    shared: Stack,
    action: DesignRow,
    own: Stack,
    context: DesignRow,
    row: int,
    target: Array,
    seen: int,
) -> tuple[Array, float]:
    """Give every filter its `seen`th target. Returns each one's likelihood, and the mean forecast.

    `row` is the action's own weights, or 0 if it has none.
    """
    probit, y, before = bank.probit, target[Y], target[BEFORE]
    likelihood, expected = np.empty(FILTERS), 0.0
    work, own_work = at_work(action, len(shared.born) + 1), at_work(context, len(own.born) + 1)
    for m in range(FILTERS):
        bank.clocks[m] += bank.priors[m, DRIFT]
        _age(bank, m, shared, 0, True, work)
        mean, variance = covariances(shared.packed[0, m], work)
        if row:
            _age(bank, m, own, row, False, own_work)
            own_mean, own_variance = covariances(own.packed[row, m], own_work)
            mean, variance = mean + own_mean, variance + own_variance

        spread = 1 + variance
        if probit:
            step, shrink, likelihood[m] = links.probit_update(mean, variance, y, before, target[WEIGHT])
            mean = links.normal_cdf(mean / math.sqrt(spread))
        else:
            error, error_before = (y - mean) / math.sqrt(spread), (before - mean) / math.sqrt(spread)
            noise = max(bank.noise[m] if seen > 1 or math.isnan(y) else error**2, 1e-30)
            step, shrink, likelihood[m] = links.gaussian_update(
                mean, spread, max(noise, LEAST_NOISE), y, before
            )
            bank.noise[m] = links.mean_square(noise, max(1 / seen, NOISE_RATE), error, error_before)
        expected += bank.weights[m] * mean
        absorb(shared.packed[0, m], work, step, shrink)
        if row:
            absorb(own.packed[row, m], own_work, step, shrink)

    _stamp(shared.stamps[0], bank)
    if row:
        _stamp(own.stamps[row], bank)
    return likelihood, expected


@inlined
def _age(bank: Bank, m: int, stack: Stack, row: int, is_shared: bool, work: Work) -> None:
    """Fill in, for each weight of a set: the share of its mean that has survived, and its prior variance."""
    stamps, born, keep, prior = stack.stamps, stack.born, work.keep, work.prior
    settings, survived = bank.priors[m], math.exp((stamps[row, m] - bank.clocks[m]) / 2)
    for i in range(len(keep)):
        keep[i], prior[i] = survived, settings[VARIANCE]
    keep[0] = math.exp(settings[OFFSET_DRIFT] * (stamps[row, ROUND] - bank.now) / 2)
    prior[0] = settings[SHARED_OFFSET if is_shared else OWN_OFFSET]
    if is_shared:
        keep[1], prior[1] = 1.0, bank.intercept_prior
    for index in range(len(born)):
        if born[index] > stamps[row, ROUND]:  # it has a new meaning
            keep[index + 1] = 0.0


@subroutine
def _without_terms(stack: Stack) -> Work:
    return at_work(DesignRow(stack.born[:0], np.zeros(0)), len(stack.born) + 1)


@inlined
def _stamp(stamp: Array, bank: Bank) -> None:
    for m in range(FILTERS):
        stamp[m] = bank.clocks[m]
    stamp[ROUND] = bank.now
