"""Robust scales for features: a mean and a deviation that no odd value can spoil, in any unit.

A value counts only as far as a fence around the mean (it is winsorised, as in Huber's proposal 2). The fence
also allows for the usual step from one value to a different one, or a number that is mostly 0 would have all
its other values cut. At first there is nothing to set a fence by. So the first few values are kept, and
those far from their median are left out. A new unit, which `units.py` detects, starts the scale again.
"""

import math

import numpy as np
from msgspec import field

from driftarm_policies.arrays import Array, no_values
from driftarm_policies.jit.compiled import compiled
from driftarm_policies.maths.moments import CLIP, MEMORY, Moments
from driftarm_policies.model.features.units import UNIT_STATE_LENGTH, unit_change
from driftarm_policies.offers.forms import summarise
from driftarm_policies.state import Stored

FIRST_RUNS = 8  # a run is a value, however often it is repeated in a row
FAR = 32.0  # median absolute deviations; the median of so few is too rough for a closer fence

# Beside its moments, a scale has one array: the number of runs, the usual step, the last value, the state
# of the unit's detector, and the first runs, each as its value, its spread and its length.
RUNS, STEP, LAST, UNIT = range(4)
FIRST = UNIT + UNIT_STATE_LENGTH
STATE_LENGTH = FIRST + 3 * FIRST_RUNS


class Scale(Moments, array_like=True, gc=False):
    state: Array = field(default_factory=no_values)

    def take(self, value: float) -> bool:
        """Take in one value, and say whether it shows that the unit has changed."""
        if not len(self.state):
            self.state = np.zeros(STATE_LENGTH)
        self.count, self.mean, self.deviation, renewed = _take(
            self.count, self.mean, self.deviation, self.state, value, 0.0
        )
        return renewed


class VectorScales(Stored, array_like=True):
    """A `Scale` for each coordinate. A shorter vector touches only the leading ones."""

    table: Array = field(default_factory=lambda: np.zeros((0, 3)))  # count, mean, deviation
    states: Array = field(default_factory=lambda: np.zeros((0, STATE_LENGTH)))

    def take(self, rows: Array, summaries: Array) -> bool:
        """Take in groups of vectors, each as one observation. `summaries` has two rows around each of `rows`.

        Says whether the unit of some coordinate has changed.
        """
        if (growth := summaries.shape[1] - len(self.table)) > 0:
            self.table, self.states = (np.pad(a, [(0, growth), (0, 0)]) for a in (self.table, self.states))
        return _take_each(self.table, self.states, rows, summaries)

    def standardise(self, rows: Array, *, constant: float, scale: float) -> Array:
        """Each row as `constant` followed by its standard scores times `scale`."""
        if rows.shape[1] <= len(self.table):
            return _scores(self.table, rows, constant, scale)
        own = VectorScales()
        own.take(rows[:1], summarise(rows, 0))
        return _scores(own.table, rows, constant, scale)


@compiled
def _take(
    count: int, mean: float, deviation: float, state: Array, value: float, spread: float
) -> tuple[int, float, float, bool]:
    """`value` and `spread` are the mean and the deviation of a group, which may be of one."""
    # The detector takes single values, so a group gives it one from each side in turn.
    renewed = unit_change(state[UNIT:FIRST], value + (spread if count % 2 else -spread)) != 1
    if renewed:
        count, state[RUNS] = 0, 0
    step, state[LAST] = math.hypot(value - state[LAST], spread), value
    if step or not state[RUNS]:
        state[RUNS] += 1
        if state[RUNS] <= FIRST_RUNS:
            at = FIRST + 3 * int(state[RUNS] - 1)
            state[at], state[at + 1], state[at + 2] = value, spread, 0
    if state[RUNS] <= FIRST_RUNS or not deviation:
        state[RUNS] = min(state[RUNS], FIRST_RUNS)
        end = FIRST + 3 * int(state[RUNS])
        state[end - 1] += 1
        mean, deviation, state[STEP] = _from_first_runs(state[FIRST:end])
        return count + 1, mean, deviation, renewed

    fence, rate = CLIP * max(deviation, state[STEP]), 1 / min(count + 1, MEMORY)
    gap, spread = min(max(value - mean, -fence), fence), min(spread, fence)
    if step:
        state[STEP] += (min(step, fence) - state[STEP]) / min(state[RUNS], MEMORY)
    variance = (1 - rate) * (deviation**2 + rate * gap**2) + rate * spread**2
    return count + 1, mean + rate * gap, math.sqrt(variance), renewed


@compiled
def _from_first_runs(runs: Array) -> tuple[float, float, float]:
    """The mean and the deviation of those that are not far from their median, and their usual distance."""
    values, spreads, lengths = runs[0::3], runs[1::3], runs[2::3]
    centre, distances = _lower_median(values, -math.inf), np.empty(len(values))
    for i in range(len(values)):
        distances[i] = math.hypot(values[i] - centre, spreads[i])
    usual = _lower_median(distances, 0.0)
    count = total = squares = 0.0
    for i in range(len(values)):
        if distances[i] <= FAR * usual:
            count += lengths[i]
            total += lengths[i] * (values[i] - centre)
            squares += lengths[i] * distances[i] ** 2
    return centre + total / count, math.sqrt(max(squares / count - (total / count) ** 2, 0.0)), usual


@compiled
def _lower_median(values: Array, floor: float) -> float:
    """Of the values above `floor`; 0 if there are none. They are few, and a sort is slow to compile."""
    median = math.inf
    for candidate in values:
        balance = 0
        for value in values:
            if value > floor:
                balance += 1 if value <= candidate else -1
        if floor < candidate < median and balance >= 0:
            median = candidate
    return median if median < math.inf else 0.0


@compiled
def _take_each(table: Array, states: Array, rows: Array, summaries: Array) -> bool:
    any_renewed = False
    for i in range(len(rows)):
        for j in range(summaries.shape[1]):
            mean, spread = rows[i, j] + summaries[2 * i, j], summaries[2 * i + 1, j]
            table[j, 0], table[j, 1], table[j, 2], renewed = _take(
                int(table[j, 0]), table[j, 1], table[j, 2], states[j], mean, spread
            )
            any_renewed |= renewed
    return any_renewed


@compiled
def _scores(table: Array, rows: Array, constant: float, scale: float) -> Array:
    scores = np.zeros((len(rows), rows.shape[1] + 1))
    for i in range(len(rows)):
        scores[i, 0] = constant
        for j in range(rows.shape[1]):
            if table[j, 2] > 0:
                scores[i, j + 1] = scale * min(max((rows[i, j] - table[j, 1]) / table[j, 2], -CLIP), CLIP)
    return scores
