"""Running means and variances, which let features and rewards come at any scale."""

import math

import numpy as np
from msgspec import Struct, field

from driftarm_policies.arrays import Array, no_values

MEMORY = 10_000  # observations; older ones fade, so that a scale that has moved is followed
CLIP = 5.0  # standard deviations


class Moments(Struct, array_like=True, gc=False):
    count: int = 0
    mean: float = 0.0
    deviation: float = 0.0

    def observe(self, value: float, deviation: float = 0.0) -> None:
        """Take in a number, or the mean and deviation of a group that counts as one observation."""
        self.count += 1
        rate, gap = 1 / min(self.count, MEMORY), value - self.mean
        self.mean += rate * gap
        self.deviation = math.sqrt((1 - rate) * (self.deviation**2 + rate * gap**2) + rate * deviation**2)

    def standardise(self, value: float) -> float:
        if not self.deviation:
            return 0.0
        score = (value - self.mean) / self.deviation
        return CLIP if score > CLIP else -CLIP if score < -CLIP else score


class VectorMoments(Struct, array_like=True):
    """`Moments` for each coordinate. A shorter vector touches only the leading ones."""

    count: Array = field(default_factory=no_values)
    mean: Array = field(default_factory=no_values)
    deviation: Array = field(default_factory=no_values)

    def observe(self, mean: Array, deviation: Array) -> None:
        n = len(mean)
        if n > len(self.count):
            self.count, self.mean, self.deviation = (
                np.pad(old, (0, n - len(old))) for old in (self.count, self.mean, self.deviation)
            )
        self.count[:n] += 1
        rate, gap = 1 / np.minimum(self.count[:n], MEMORY), mean - self.mean[:n]
        self.mean[:n] += rate * gap
        self.deviation[:n] = np.sqrt(
            (1 - rate) * (self.deviation[:n] ** 2 + rate * gap**2) + rate * deviation**2
        )

    def standardise(self, rows: Array) -> Array:
        n = rows.shape[1]
        mean, deviation = (self.mean[:n], self.deviation[:n]) if n <= len(self.count) else summarise(rows)
        scores = (rows - mean) / np.where(deviation > 0, deviation, np.inf)
        return np.clip(scores, -CLIP, CLIP)


def summarise(rows: Array) -> tuple[Array, Array]:
    """Each column's mean and deviation. Measuring from the first row keeps a constant column exact."""
    offsets = rows - rows[0]
    return rows[0] + offsets.mean(axis=0), offsets.std(axis=0)
