"""The sparse member's forecast.

Offered actions share many terms. So each distinct term is multiplied by the context once, which gives its
*effect* in this context, and an action's score is the sum of its terms' effects.
"""

import math

import numpy as np

from driftarm_policies.arrays import Array, Indices
from driftarm_policies.jit.compiled import compiled, inlined, subroutine
from driftarm_policies.model import links
from driftarm_policies.model.changes import NEGLIGIBLE
from driftarm_policies.model.features.entries import Entries, cut
from driftarm_policies.model.features.hashing import (
    ABSENT,
    LAST_USED,
    combine,
    find,
    first_places,
    prefetch_row,
    prefetch_slot,
)
from driftarm_policies.model.members import DEVIATION, EXPLORATION_STD, MEAN
from driftarm_policies.model.sparse.terms import (
    COST,
    GROUP,
    ID,
    KEY,
    SIZE,
    SparseTerms,
    expand,
    group_of,
    is_rule,
    partners,
)
from driftarm_policies.model.sparse.weights import (
    FILTERS,
    PRECISION,
    SHIFT,
    SparseState,
    drift_since,
    prior_variance,
)

MEANS, VARIANCES = 0, FILTERS  # where each filter's are, in an effect's row
END = -1  # of a linked list
MAX_PRODUCTS = 1_000_000  # in one forecast


@compiled
def forecast(state: SparseState, entries: Entries, ids: Indices, result: Array) -> None:
    """Fill in `result`, which is zeros, with a column for each action of each offer."""
    for offer in range(len(entries.contexts) - 1):
        start, end = entries.contexts[offer] - offer, entries.contexts[offer + 1] - offer - 1
        terms = expand(cut(entries, offer, 1 + end - start), ids[start:end], state.group_index, state.groups)
        _forecast_offer(state, SparseTerms(*terms), result[:, start:end])


@subroutine
def _forecast_offer(state: SparseState, terms: SparseTerms, result: Array) -> None:
    first, shares, sums = terms.ends[0], _shares(state.filter_weights), np.empty(2 * FILTERS)
    places, effects = _effects(state, terms, shares)
    for action in range(len(terms.ends) - 1):
        for column in range(2 * FILTERS):
            sums[column] = 0
        for a in range(terms.ends[action], terms.ends[action + 1]):
            size, place = terms.values[a, SIZE], places[a - first]
            for m in range(FILTERS):
                sums[MEANS + m] += size * effects[place, MEANS + m]
                sums[VARIANCES + m] += size**2 * effects[place, VARIANCES + m]
        for m in range(FILTERS):
            if shares[m]:
                mean, variance = sums[MEANS + m], sums[VARIANCES + m]
                # What the context does to every action alike is no reason to try one of them.
                own = max(1 - effects[0, VARIANCES + m] / variance, 0.0)
                to_explore = variance
                if state.probit:
                    mean, variance, to_explore = links.probability(mean, variance)
                result[MEAN, action] += shares[m] * mean
                result[DEVIATION, action] += shares[m] * math.sqrt(variance * own)
                result[EXPLORATION_STD, action] += shares[m] * math.sqrt(to_explore * own)


@subroutine
def _shares(weights: Array) -> Array:
    shares, most, total = np.zeros(FILTERS), 0.0, 0.0
    for m in range(FILTERS):
        most = max(most, weights[m])
    for m in range(FILTERS):
        shares[m] = weights[m] * (weights[m] >= NEGLIGIBLE * most)
        total += shares[m]
    for m in range(FILTERS):
        shares[m] /= total
    return shares


@subroutine
def _effects(state: SparseState, terms: SparseTerms, shares: Array) -> tuple[Indices, Array]:
    """For each action term, the row of its effect; and the effects. Row 0 is the constant's.

    A filter that has no share is left at 0.
    """
    places, distinct = _distinct(terms)
    group_keys = np.empty(len(distinct), np.int64)
    for i, a in enumerate(distinct):
        group_keys[i] = combine(terms.keys[a, GROUP], terms.keys[a, COST])

    # Terms of one group have the same priors, so they are linked to the first of their group.
    leaders, following = first_places(group_keys), np.empty(len(distinct), np.int64)
    for i, leader in enumerate(leaders):
        following[i] = END
        if leader != i:
            following[i], following[leader] = following[leader], i
    effects, most = np.zeros((len(distinct), 2 * FILTERS)), _most_partners(terms, distinct)
    priors, rows = np.empty(most), np.empty(most, np.int64)
    for leader in range(len(distinct)):
        i = leader if leaders[leader] == leader else END
        while i != END:
            a, count = distinct[i], min(partners(terms, distinct[i]), most)
            _find_weights(state, terms, a, count, rows)
            _find_priors(state, terms, a, count, i == leader, priors)
            for m in range(FILTERS):
                if shares[m]:
                    mean, variance = _effect(state, terms, a, count, m, rows, priors)
                    effects[i, MEANS + m], effects[i, VARIANCES + m] = mean, variance
            i = following[i]
    return places, effects


@subroutine
def _distinct(terms: SparseTerms) -> tuple[Indices, Indices]:
    """For each action term, its place among the distinct ones; and where each of those first occurs."""
    first = terms.ends[0]
    keys = np.empty(terms.ends[-1] - first, np.int64)
    for i in range(len(keys)):
        keys[i] = combine(terms.keys[first + i, KEY], terms.keys[first + i, COST])
    places, distinct, count = first_places(keys), np.empty(len(keys), np.int64), 0
    for i in range(len(places)):
        if places[i] == i:
            places[i], distinct[count], count = count, first + i, count + 1
        else:
            places[i] = places[places[i]]
    return places, distinct[:count]


@inlined
def _most_partners(terms: SparseTerms, distinct: Indices) -> int:
    """How many of the context's terms an action's term may meet. Those that have mattered most come first."""
    most = terms.ends[0]
    while most > 1 and most * len(distinct) > MAX_PRODUCTS:
        products = 0
        for a in distinct:
            products += min(partners(terms, a), most)
        if products <= MAX_PRODUCTS:
            break
        most = most * 3 // 4
    return int(most)


@inlined
def _find_weights(state: SparseState, terms: SparseTerms, a: int, count: int, rows: Indices) -> None:
    index, key = state.weight_index, terms.keys[a, KEY]
    for c in range(count):
        prefetch_slot(index, combine(terms.keys[c, KEY], key))
    for c in range(count):
        prefetch_row(index, state.weights, combine(terms.keys[c, KEY], key))
    for c in range(count):
        rows[c] = find(index, combine(terms.keys[c, KEY], key))


@inlined
def _find_priors(
    state: SparseState, terms: SparseTerms, a: int, count: int, is_leader: bool, priors: Array
) -> None:
    """Unless this term `is_leader`, `priors` already has those of the last term of its group."""
    if not is_leader and terms.keys[a, GROUP] != ID:  # only ids have rules, whose priors are their own
        return
    for c in range(count):
        if c and terms.keys[c, GROUP] == terms.keys[c - 1, GROUP]:
            priors[c] = priors[c - 1]
        elif is_leader or is_rule(terms, c, a):
            priors[c] = prior_variance(state, terms, c, a, find(state.group_index, group_of(terms, c, a)))


@inlined
def _effect(
    state: SparseState, terms: SparseTerms, a: int, count: int, m: int, rows: Indices, priors: Array
) -> tuple[float, float]:
    """Its mean and variance in one filter.

    An absent weight has had no data. To spare a branch, it reads the last row and multiplies that by 0.
    """
    mean = variance = 0.0
    for c in range(count):
        row, size, prior = rows[c], terms.values[c, SIZE], priors[c]
        precision = state.weights[row, PRECISION + m] * (row != ABSENT)
        shift = state.weights[row, SHIFT + m] * (row != ABSENT)
        drift = drift_since(state, state.weight_index.keys[row, LAST_USED], m, c == 0 and a == terms.ends[0])
        d = 1 + precision * prior * drift
        reduced = prior / (d + prior * precision)
        mean, variance = mean + size * shift * reduced, variance + size**2 * d * reduced
    return mean, variance
