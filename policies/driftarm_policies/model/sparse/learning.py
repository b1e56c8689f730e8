"""The sparse member's loop over a batch of examples."""

import math
from typing import NamedTuple

import numpy as np

from driftarm_policies.arrays import Array, Indices
from driftarm_policies.jit.compiled import compiled, inlined, subroutine
from driftarm_policies.model.changes import Alarm, Watch, observe
from driftarm_policies.model.features.entries import Entries, cut
from driftarm_policies.model.features.hashing import Writing, has_room
from driftarm_policies.model.links import LEAST_NOISE, NOISE_RATE, mean_square
from driftarm_policies.model.members import BEFORE, PLACE, WEIGHT, Y
from driftarm_policies.model.sparse import weights
from driftarm_policies.model.sparse.terms import SparseTerms, expand
from driftarm_policies.model.sparse.weights import FILTERS, SparseState, Update

SCALE_FADING = 1e-4  # a policy that settles sees little variance, but what it has not tried still has more
FIRST_TARGETS = 8  # until this many, the variance is mostly a guess, so the scale does not hold on to it

Moments = tuple[float, float, float, float]  # the fields `noise`, `mean`, `variance` and `scale`


class Batch(NamedTuple):
    entries: Entries
    ids: Indices
    targets: Array
    means: Array  # which are filled in


@compiled
def learn(
    state: SparseState, moments: Moments, watch: Watch, writing: Writing, group_writing: Writing, batch: Batch
) -> tuple[Moments, int, int, Alarm, int]:
    """Learn as many examples as the tables have room for.

    Returns the moments, `now` and `changed_at`; any alarm; and the room that the next example needs.
    """
    now, changed_at, alarms = state.now, state.changed_at, 0
    for i, target in enumerate(batch.targets):
        place, y, before = int(target[PLACE]), target[Y], target[BEFORE]
        entries, ids = cut(batch.entries, place, 2), batch.ids[place : place + 1]
        terms = SparseTerms(*expand(entries, ids, state.group_index, state.groups))
        count = weights.count_products(terms)
        if not (has_room(writing, count) and has_room(group_writing, count)):
            return moments, now, changed_at, alarms, count

        now += 1
        rows, group_rows = np.empty(count, np.int64), np.empty(count, np.int64)
        update = Update(writing, group_writing, rows, group_rows, np.empty(FILTERS))
        current = _at(state, moments, now, changed_at)
        batch.means[i], noise = weights.learn(current, terms, y, before, target[WEIGHT], update)
        if not state.probit:
            moments = _follow_scale(moments, y, before, noise, now)
        alarm = observe(watch, update.likelihoods, FILTERS - 1) if math.isnan(before) else 0
        if alarm:
            alarms, changed_at = alarms | alarm, now
    return moments, now, changed_at, alarms, 0


@subroutine
def _at(state: SparseState, moments: Moments, now: int, changed_at: int) -> SparseState:
    index, values, group_index, groups, shares, probit = state[:6]
    return SparseState(
        index, values, group_index, groups, shares, probit, moments[0], moments[3], now, changed_at
    )


@inlined
def _follow_scale(moments: Moments, y: float, before: float, noise: float, now: int) -> Moments:
    (_, mean, variance, scale), rate = moments, max(1 / (now + 1), NOISE_RATE)
    variance = max(mean_square(variance, rate, y - mean, before - mean), 1e-12)
    if not math.isnan(y):
        mean += rate * (y - (mean if math.isnan(before) else before))
    scale = max(variance, scale * (1 - SCALE_FADING) * (now > FIRST_TARGETS))
    return max(noise, LEAST_NOISE * variance), mean, variance, scale
