"""Running means and variances, which let features and rewards come at any scale."""

import math

import numpy as np
from msgspec import field

from driftarm_policies.arrays import Array
from driftarm_policies.compiled import compiled
from driftarm_policies.state import Stored

MEMORY = 10_000  # observations; older ones fade, so that a scale that has moved is followed
CLIP = 4.0  # standard deviations


class Moments(Stored, array_like=True, gc=False):
    count: int = 0
    mean: float = 0.0
    deviation: float = 0.0

    def observe(self, value: float) -> None:
        self.count += 1
        rate, gap = 1 / min(self.count, MEMORY), value - self.mean
        self.mean += rate * gap
        self.deviation = math.sqrt((1 - rate) * (self.deviation**2 + rate * gap**2))

    def standardise(self, value: float) -> float:
        if not self.deviation:
            return 0.0
        score = (value - self.mean) / self.deviation
        return CLIP if score > CLIP else -CLIP if score < -CLIP else score


class VectorMoments(Stored, array_like=True):
    """`Moments` for each coordinate. A shorter vector touches only the leading ones."""

    table: Array = field(default_factory=lambda: np.zeros((0, 3)))  # count, mean, deviation

    def observe(self, row: Array, summary: Array) -> None:
        """Take in a group of vectors, as `summarise` gives it around `row`, as one observation."""
        if (growth := summary.shape[1] - len(self.table)) > 0:
            self.table = np.pad(self.table, [(0, growth), (0, 0)])
        _merge(self.table, row, summary)

    def standardise(self, rows: Array, *, constant: float, scale: float) -> Array:
        """Each row as `constant` followed by its standard scores times `scale`."""
        if rows.shape[1] <= len(self.table):
            return _scores(self.table, rows, constant, scale)
        own = VectorMoments()
        own.observe(rows[:1], summarise(rows, 0))
        return _scores(own.table, rows, constant, scale)


@compiled
def summarise(rows: Array, chosen: int) -> Array:
    """Two rows: each column's mean less the chosen row, and its deviation."""
    count, length = rows.shape
    summary = np.empty((2, length))
    for j in range(length):
        total = squares = 0.0
        for i in range(count):
            offset = rows[i, j] - rows[chosen, j]  # keeps a constant column exact, however large
            total += offset
            squares += offset**2
        summary[0, j] = total / count
        summary[1, j] = math.sqrt(max(squares / count - (total / count) ** 2, 0.0))
    return summary


@compiled
def _merge(table: Array, row: Array, summary: Array) -> None:
    for j in range(summary.shape[1]):
        table[j, 0] += 1
        rate, gap = 1 / min(table[j, 0], MEMORY), row[0, j] - table[j, 1] + summary[0, j]
        table[j, 1] += rate * gap
        within = summary[1, j] ** 2
        table[j, 2] = math.sqrt((1 - rate) * (table[j, 2] ** 2 + rate * gap**2) + rate * within)


@compiled
def _scores(table: Array, rows: Array, constant: float, scale: float) -> Array:
    scores = np.zeros((len(rows), rows.shape[1] + 1))
    for i in range(len(rows)):
        scores[i, 0] = constant
        for j in range(rows.shape[1]):
            if table[j, 2] > 0:
                scores[i, j + 1] = scale * min(max((rows[i, j] - table[j, 1]) / table[j, 2], -CLIP), CLIP)
    return scores
