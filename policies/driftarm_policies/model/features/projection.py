"""The context as one short vector, for the members of the reward model that are dense in it.

Each number, few-valued category and component takes the next free dimension. Once all are taken they are
shared, with alternating signs (feature hashing: Weinberger et al. 2009), so that no feature is left out.
"""

import numpy as np
from msgspec import field

from driftarm_policies.arrays import Array, Indices
from driftarm_policies.jit.compiled import compiled, inlined
from driftarm_policies.model.features.entries import (
    FEATURE,
    FEW_VALUED,
    KIND,
    MANY_VALUED,
    SCORE,
    VALUE,
    Entries,
)
from driftarm_policies.model.features.hashing import ABSENT, HashTable, Index, Writing, claim, combine, find
from driftarm_policies.state import Stored

DIMENSIONS = 64
MAX_PLACES = 2**14
MEMORY = 1_000  # rewards, for the contexts' mean and variance


class Projection(Stored):
    places: HashTable = field(default_factory=lambda: HashTable.empty(1, limit=MAX_PLACES))
    taken: int = 0
    mean: Array = field(default_factory=lambda: np.zeros(DIMENSIONS))
    variance: float = 0.0  # summed over the dimensions
    now: int = 0

    def points(self, entries: Entries) -> tuple[Array, bool]:
        """A row for each context, of the dimensions that are taken; and whether any context has a number."""
        points = np.zeros((len(entries.contexts) - 1, min(self.taken, DIMENSIONS)))
        return points, _project(*self.places.arrays(), entries, points)

    def learn(self, entries: Entries) -> tuple[Array, bool]:
        """Give the contexts' features their dimensions, and return what `points` does."""
        writing = self.places.writing(len(entries.keys))
        self.taken = _admit(*self.places.arrays(), writing, entries, self.taken, self.now + 1)
        points, has_numbers = self.points(entries)
        self.variance, self.now = _follow(self.mean, self.variance, points, self.now), self.now + len(points)
        return points, has_numbers


@compiled
def _admit(index: Index, places: Array, writing: Writing, entries: Entries, taken: int, now: int) -> int:
    """Returns the new number of places taken."""
    for context in entries.contexts[:-1]:
        for i in range(entries.ends[context - 1] if context else 0, entries.ends[context]):
            if entries.keys[i, KIND] != MANY_VALUED:
                row, last_used = claim(index, places, writing, _key(entries.keys, i), now)
                if not last_used:
                    places[row, 0], taken = taken, taken + 1
    return taken


@compiled
def _project(index: Index, places: Array, entries: Entries, points: Array) -> bool:
    keys, numbers, has_numbers = entries.keys, entries.numbers, False
    for offer, context in enumerate(entries.contexts[:-1]):
        for i in range(entries.ends[context - 1] if context else 0, entries.ends[context]):
            has_numbers |= keys[i, KIND] > MANY_VALUED
            row = find(index, _key(keys, i))
            if row != ABSENT:
                lap, dimension = divmod(int(places[row, 0]), DIMENSIONS)
                size = 1.0 if keys[i, KIND] == FEW_VALUED else numbers[i, SCORE]
                points[offer, dimension] += -size if lap % 2 else size
    return has_numbers


@compiled
def _follow(mean: Array, variance: float, points: Array, seen: int) -> float:
    """Move the mean towards each point. Returns the new variance."""
    for i in range(len(points)):
        rate, square = 1 / min(seen + i + 1, MEMORY), 0.0
        for d, value in enumerate(points[i]):
            square += (value - mean[d]) ** 2
            mean[d] += rate * (value - mean[d])
        variance += rate * (square - variance)
    return variance


@inlined
def _key(keys: Indices, i: int) -> int:
    return combine(keys[i, FEATURE], keys[i, VALUE])
