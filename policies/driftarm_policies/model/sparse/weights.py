"""Independent normal weights, learned by assumed density filtering (Graepel et al. 2010).

We depart from that paper in two ways. A weight keeps only what the data said of it, as a precision and a
shift (precision times mean), so that its prior can be learned afterwards. And it is kept once for each of a
few filters, which differ in how fast they expect it to drift. A weight is aged when it is next used:

    d = 1 + precision * prior * drift,    precision /= d,    shift /= d
    variance = prior / (1 + prior * precision),    mean = shift * variance

This file has that layout and one update. `learning.py` runs it over a batch, and `forecasting.py` forecasts.
"""

import math
from typing import NamedTuple

import numpy as np

from driftarm_policies.arrays import Array, Indices
from driftarm_policies.jit.compiled import inlined, subroutine
from driftarm_policies.model import links
from driftarm_policies.model.features.hashing import (
    ABSENT,
    Index,
    Writing,
    claim,
    combine,
    prefetch_row,
    prefetch_slot,
)
from driftarm_policies.model.sparse import priors
from driftarm_policies.model.sparse.priors import PRIOR_VARIANCE
from driftarm_policies.model.sparse.terms import HAT, KEY, PEERS, SHAPE, SIZE, SparseTerms, group_of, partners

# Each filter's drift in one round, as a share of the prior variance. In the second filter only the intercept
# moves, as it does when a season lifts all actions alike.
FILTERS = 4
DRIFT = 1e-6 * 50.0 ** np.array([0, 0, 1, 2])
INTERCEPT_DRIFT = 1e-6 * 50.0 ** np.array([0, 1, 1, 2])
CHANGE_DRIFT = 0.5  # at a change
INTERCEPT_PRIOR = 2.5

PRECISION, SHIFT = 0, FILTERS  # where each filter's are, in a weight's row


class SparseState(NamedTuple):
    weight_index: Index
    weights: Array
    group_index: Index
    groups: Array
    filter_weights: Array
    probit: bool
    noise: float  # the variance of one target
    scale: float  # the variance of all targets, of which prior variances are shares
    now: int
    changed_at: int


class Update(NamedTuple):
    """The two tables' writings, and what `learn` fills in."""

    writing: Writing
    group_writing: Writing
    rows: Indices  # for each product, its weight's row
    group_rows: Indices
    likelihoods: Array  # for each filter, of the target


@inlined
def prior_variance(state: SparseState, terms: SparseTerms, c: int, a: int, group_row: int) -> float:
    """Of the product of context term `c` and action term `a`."""
    if c == 0 and a == terms.ends[0]:
        return state.scale * INTERCEPT_PRIOR
    # A policy that settles on one price cannot tell a slope from a level, and independent weights do not
    # know that. So the hats of an action's numbers keep their first variance, and each place has to be tried.
    if group_row == ABSENT or (c == 0 and terms.keys[a, SHAPE] == HAT):
        return state.scale * priors.first_variance(terms.values[c, PEERS] * terms.values[a, PEERS])
    return float(state.scale * state.groups[group_row, PRIOR_VARIANCE])


@inlined
def drift_since(state: SparseState, last_used: int, m: int, is_intercept: bool) -> float:
    rate = INTERCEPT_DRIFT[m] if is_intercept else DRIFT[m]
    return float(rate * (state.now - last_used) + CHANGE_DRIFT * (last_used <= state.changed_at))


@inlined
def count_products(terms: SparseTerms) -> int:
    """Of the context and the first action."""
    count = 0
    for a in range(terms.ends[0], terms.ends[1]):
        count += partners(terms, a)
    return count


@subroutine
def learn(
    state: SparseState, terms: SparseTerms, y: float, before: float, weight: float, update: Update
) -> tuple[float, float]:
    """Returns the mean that was forecast, and the noise's variance."""
    count = len(update.rows)
    sizes, variances = np.empty(count), np.empty(count)
    _gather(state, terms, update, sizes, variances)
    return _filter(state, update, sizes, variances, y, before, weight)


@inlined
def _gather(state: SparseState, terms: SparseTerms, update: Update, sizes: Array, variances: Array) -> None:
    """Find or make the rows of the action's weights, and age them. Fills in each product's size and prior."""
    index, weights, keys, now, i = state.weight_index, state.weights, terms.keys, state.now, 0
    for a in range(terms.ends[0], terms.ends[1]):
        for c in range(partners(terms, a)):
            prefetch_slot(index, combine(keys[c, KEY], keys[a, KEY]))
    for a in range(terms.ends[0], terms.ends[1]):
        for c in range(partners(terms, a)):
            prefetch_row(index, weights, combine(keys[c, KEY], keys[a, KEY]))
    for a in range(terms.ends[0], terms.ends[1]):
        for c in range(partners(terms, a)):
            group_key = group_of(terms, c, a)
            group, last_used = claim(state.group_index, state.groups, update.group_writing, group_key, now)
            if not last_used:
                priors.start(state.groups, group, terms.values[c, PEERS] * terms.values[a, PEERS])
            prior = prior_variance(state, terms, c, a, group)
            row, last_used = claim(index, weights, update.writing, combine(keys[c, KEY], keys[a, KEY]), now)
            for m in range(FILTERS):
                drift = drift_since(state, last_used, m, i == 0)
                kept = 1 / (1 + weights[row, PRECISION + m] * prior * drift)
                weights[row, PRECISION + m] *= kept
                weights[row, SHIFT + m] *= kept
            update.rows[i], update.group_rows[i], variances[i] = row, group, prior
            sizes[i] = terms.values[c, SIZE] * terms.values[a, SIZE]
            i += 1


@subroutine
def _filter(
    state: SparseState, update: Update, sizes: Array, prior: Array, y: float, before: float, weight: float
) -> tuple[float, float]:
    """Give every filter `y`. The one with most weight also teaches the priors."""
    weights, rows = state.weights, update.rows
    # The rows are copied into columns, over which the loops below vectorise.
    had, gained = np.empty((2 * FILTERS, len(rows))), np.empty((2 * FILTERS, len(rows)))
    for i, row in enumerate(rows):
        for column in range(2 * FILTERS):
            had[column, i] = weights[row, column]
    means, variances = np.empty(len(rows)), np.empty(len(rows))
    expected, noise, leader = 0.0, 0.0, 0
    for m in range(FILTERS):
        leader = m if state.filter_weights[m] > state.filter_weights[leader] else leader
        mean = variance = 0.0
        for i in range(len(rows)):
            variances[i] = prior[i] / (1 + prior[i] * had[PRECISION + m, i])
            means[i] = had[SHIFT + m, i] * variances[i]
            mean, variance = mean + sizes[i] * means[i], variance + sizes[i] ** 2 * variances[i]
        if state.probit:
            step, shrinkage, update.likelihoods[m] = links.probit_update(mean, variance, y, before, weight)
            mean = links.normal_cdf(mean / math.sqrt(1 + variance))
        else:
            spread, rate = state.noise + variance, max(1 / (state.now + 1), links.NOISE_RATE)
            step, shrinkage, update.likelihoods[m] = links.gaussian_update(mean, spread, 1.0, y, before)
            share = math.sqrt(state.noise / spread)  # of an error, that is the noise's
            errors = share * (y - mean), share * (before - mean)
            noise += state.filter_weights[m] * links.mean_square(state.noise, rate, *errors)
        expected += state.filter_weights[m] * mean

        for i in range(len(rows)):
            gain = sizes[i] ** 2 * shrinkage
            rest = 1 / max(1 - variances[i] * gain, 1e-9)
            gained[PRECISION + m, i] = gain * rest
            gained[SHIFT + m, i] = (sizes[i] * step + means[i] * gain) * rest
    for i, row in enumerate(rows):
        for column in range(2 * FILTERS):
            weights[row, column] += gained[column, i]
    precision, shift = PRECISION + leader, SHIFT + leader
    of_leader = (had[precision], had[shift]), (gained[precision], gained[shift])
    priors.add_evidence(state.groups, update.group_rows, *of_leader, state.scale)
    return expected, noise
