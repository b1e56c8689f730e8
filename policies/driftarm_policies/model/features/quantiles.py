"""What is known of one feature's values: a random sample of them, and the scale and quantiles of that.

A model's weights mean something only on the scale that they were learned on. So the scale is not refitted
as the sample changes, until the two clearly disagree. All of it is one row of numbers, which starts as zeros.
"""

import math

import numpy as np
from numpy.typing import NDArray

from driftarm_policies.arrays import Array
from driftarm_policies.jit.compiled import inlined, subroutine
from driftarm_policies.maths.moments import CLIP, MEMORY
from driftarm_policies.model.features.hashing import combine
from driftarm_policies.model.features.units import UNIT_STATE_LENGTH, unit_change

SAMPLE_SIZE = 64
KNOTS = 9  # quantiles, evenly spaced
DISAGREEMENT = 0.25  # how far a quantile's rank in the sample may be from its own: four standard errors
# The most of a sample that may be distinct values, for a number to be a category too. Up to about 700 equally
# likely codes pass. Wider ranges, such as of cents, would fill the model with weights that are used once.
DISTINCT_LEVELS, DISTINCT_CODES = 0.5, 0.96

# `RECURRED` is the count at which a category was last found in the sample.
COUNT, DISTINCT, RECURRED, CENTRE, SCALE, FIRST_KNOT = range(6)
FIRST_SAMPLE = FIRST_KNOT + KNOTS
UNIT_STATE = FIRST_SAMPLE + SAMPLE_SIZE
ROW_LENGTH = UNIT_STATE + UNIT_STATE_LENGTH


@subroutine
def observe(row: Array, key: int, value: float, is_number: bool) -> None:
    """A category's `value` is its hash. Only the number of distinct ones is used."""
    factor = unit_change(row[UNIT_STATE:], value) if is_number else 1.0
    if factor != 1:
        for i in range(CENTRE, UNIT_STATE):
            row[i] *= factor
    row[COUNT] += 1
    count = int(row[COUNT])
    if is_number or _count_below(row[FIRST_SAMPLE:UNIT_STATE], value)[1]:
        row[RECURRED] = count
    # Reservoir sampling, in which values older than the memory fade.
    place = count - 1 if count <= SAMPLE_SIZE else combine(key, count) % min(count, MEMORY)
    if place < SAMPLE_SIZE:
        row[FIRST_SAMPLE + place] = value
    is_young = count <= SAMPLE_SIZE
    if count % SAMPLE_SIZE == 0 or (is_young and count & (count - 1) == 0):
        ordered = _sorted(row[FIRST_SAMPLE : FIRST_SAMPLE + min(count, SAMPLE_SIZE)])
        row[DISTINCT] = 1
        for i in range(1, len(ordered)):
            row[DISTINCT] += ordered[i] != ordered[i - 1]
        if is_young or _disagrees(row, ordered):
            _fit(row, ordered)


@inlined
def standard_score(row: Array, value: float) -> float:
    """With no scale yet, a value other than the usual one counts as one deviation from it."""
    gap = value - row[CENTRE]
    return min(max(gap / row[SCALE], -CLIP), CLIP) if row[SCALE] else float(np.sign(gap))


@inlined
def rank(row: Array, value: float) -> float:
    """From 0 to 1: the value's place among the quantiles. Equal quantiles share their middle place."""
    below, equal = _count_below(row[FIRST_KNOT:FIRST_SAMPLE], value)
    if equal:
        return (below + (equal - 1) / 2) / (KNOTS - 1)
    if below == 0 or below == KNOTS:
        return below / KNOTS
    low, high = row[FIRST_KNOT + below - 1], row[FIRST_KNOT + below]
    return float(below - 1 + (value - low) / (high - low)) / (KNOTS - 1)


@inlined
def has_levels(row: Array, value: float) -> bool:
    """Whether a number may be a category too: it takes more values than the knots tell apart, and they recur.

    That is so of an hour. A whole number may also be a code, such as a store's, of which there are many.
    """
    most = DISTINCT_CODES if value % 1 == 0 else DISTINCT_LEVELS
    return bool(KNOTS < row[DISTINCT] <= most * min(row[COUNT], SAMPLE_SIZE))


def seldom_recurs(rows: Array) -> NDArray[np.bool_]:
    """For each feature, whether it is a category that is hardly ever seen twice, such as a request's id."""
    return np.asarray(rows[:, COUNT] - rows[:, RECURRED] >= np.maximum(2 * SAMPLE_SIZE, rows[:, COUNT] / 2))


@inlined
def _count_below(values: Array, value: float) -> tuple[int, int]:
    """How many are below `value`, and how many equal it."""
    below = equal = 0
    for i in range(len(values)):
        below, equal = below + (values[i] < value), equal + (values[i] == value)
    return below, equal


@subroutine
def _fit(row: Array, ordered: Array) -> None:
    """The largest and the smallest value are replaced by their neighbours, so an outlier has no effect."""
    count = len(ordered)
    if count > 2:
        ordered[0], ordered[-1] = ordered[1], ordered[-2]
    mean = square = 0.0
    for value in ordered:
        offset = value - ordered[0]  # keeps a constant exact, however large
        mean, square = mean + offset / count, square + offset**2 / count
    row[CENTRE], row[SCALE] = ordered[0] + mean, math.sqrt(max(square - mean**2, 0.0))
    for knot in range(KNOTS):
        row[FIRST_KNOT + knot] = ordered[round(knot * (count - 1) / (KNOTS - 1))]


@subroutine
def _disagrees(row: Array, ordered: Array) -> bool:
    """The test of Kolmogorov and Smirnov at the knots; or the scale came from outliers that have gone."""
    for knot in range(KNOTS):
        value, share = row[FIRST_KNOT + knot], knot / (KNOTS - 1)
        below, equal = _count_below(ordered, value)
        if not below / len(ordered) - DISAGREEMENT <= share <= (below + equal) / len(ordered) + DISAGREEMENT:
            return True
    return bool(0 < ordered[-1] - ordered[0] < row[SCALE])


@subroutine
def _sorted(values: Array) -> Array:
    """Insertion sort, which compiles far sooner than numpy's."""
    ordered = values.copy()
    for i in range(1, len(ordered)):
        while i and ordered[i - 1] > ordered[i]:
            ordered[i - 1], ordered[i] = ordered[i], ordered[i - 1]
            i -= 1
    return ordered
