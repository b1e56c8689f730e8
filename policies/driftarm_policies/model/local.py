"""The local member of the reward model: a Gaussian process on an action's nearest past contexts.

This is the nearest-neighbour approximation of Vecchia (1988), with a Gaussian kernel on the context's
numbers. It follows numbers that interact in any way, and is unsure of places where an action has not been
tried. Several kernels are scored on every reward, and the one with the least recent error forecasts.

Half of them take the actions to be exclusive, as when one queue is right for each message. Another action's
success nearby is then a failure of this one, and far from its own successes it is expected to fail.
"""

import math
from typing import NamedTuple

import numpy as np
from msgspec import field

from driftarm_policies.arrays import Array, Indices
from driftarm_policies.jit.compiled import compiled, subroutine
from driftarm_policies.model.changes import Alarm
from driftarm_policies.model.features.projection import DIMENSIONS
from driftarm_policies.model.links import explored_share, mean_square
from driftarm_policies.model.members import DEVIATION, EXPLORATION_STD, MEAN, WEIGHT, Inputs, Offered, Played
from driftarm_policies.state import Stored, Table

MAX_IDS = 128  # the id that has gone longest without a reward gives way
EXAMPLES = 512  # the latest, for each id
NEIGHBOURS = 10
RIVALS = 6  # the nearest successes of any action, which join them if actions are exclusive
MEMORY = 1_000  # rewards, for the running means

# A kernel is exp(-sharpness * distance^2), where the contexts' total variance is 1, plus noise.
# Each is scored twice. The second time the actions are exclusive, which only the probit link allows.
KERNELS = np.array([(sharpness, noise) for noise in (0.1, 1.0) for sharpness in (0.5, 2.0, 8.0)])


class Memory(NamedTuple):
    ids: Indices
    counts: Indices  # of the examples that each id has had
    points: Array  # `EXAMPLES` rows for each id
    targets: Array
    spread: float  # their total variance
    prior_mean: float
    may_be_exclusive: bool


class Nearest(NamedTuple):
    rows: Indices
    distances: Array  # squared, in order. They are infinite where there were too few examples.


class LocalModel(Stored):
    probit: bool
    examples: Table = field(
        default_factory=lambda: Table(point=np.zeros((0, DIMENSIONS), np.float32), target=np.zeros(0))
    )
    ids: Indices = field(default_factory=lambda: np.zeros(0, np.int64))
    counts: Indices = field(default_factory=lambda: np.zeros(0, np.int64))
    last_used: Indices = field(default_factory=lambda: np.zeros(0, np.int64))
    errors: Array = field(default_factory=lambda: np.zeros(2 * len(KERNELS)))  # mean squared, of each kernel
    mean: float = 0.0  # of the targets
    variance: float = 0.0
    now: int = 0

    def forecast(self, offered: Offered) -> Array:
        return _forecast(
            self._memory(offered), offered.point, offered.ids, self._best_kernel(), math.sqrt(self.variance)
        )

    def learn(self, played: Played, targets: Array, means: Array) -> Alarm:
        """It sits out a sample of the zeros, since its neighbours would then be mostly successes."""
        rows = targets.tolist()
        if max([row[WEIGHT] for row in rows]) > 1:
            return 0
        for i, (example, y, before, _) in enumerate(rows):
            self.now += 1
            rate, place = 1 / min(self.now, MEMORY), self._place(played.ids[int(example)])
            memory, point = self._memory(played), played.points[int(example)]
            means[i], row = _learn(memory, point, place, y, before, self.errors, self._best_kernel(), rate)
            self.examples.touch(row)
            self.last_used[place] = self.now
            self.variance = mean_square(self.variance, rate, y - self.mean, before - self.mean)
            if not math.isnan(y):
                self.mean += rate * (y - (self.mean if math.isnan(before) else before))
        return 0

    def age(self) -> None:
        """Its examples are replaced by newer ones, and meanwhile the ensemble gives it less weight."""

    def _best_kernel(self) -> int:
        return int(self.errors[: (1 + self.probit) * len(KERNELS)].argmin())

    def _place(self, key: int) -> int:
        if (place := _find(self.ids, key)) < len(self.ids):
            return place
        if place < MAX_IDS:
            self.ids, self.counts, self.last_used = (
                np.append(a, 0) for a in (self.ids, self.counts, self.last_used)
            )
            if len(self.examples) <= place * EXAMPLES:
                self.examples.grow(max(2 * place, 1) * EXAMPLES)
        else:
            place = int(self.last_used.argmin())
        self.ids[place], self.counts[place] = key, 0
        return place

    def _memory(self, given: Inputs) -> Memory:
        examples, spread = self.examples.columns, given.spread or 1.0
        return Memory(
            self.ids, self.counts, examples["point"], examples["target"], spread, self.mean, self.probit
        )


@compiled
def _forecast(memory: Memory, exact: Array, ids: Indices, best: int, amplitude: float) -> Array:
    result, point = np.empty((3, len(ids))), _padded(exact)
    is_exclusive, kernel = divmod(best, len(KERNELS))
    rivals, prior_mean = _rivals(memory, point, is_exclusive)
    for action, key in enumerate(ids):
        place = _find(memory.ids, key)
        own = _nearest(memory, point, range(place, min(place + 1, len(memory.ids))), NEIGHBOURS, False)
        distances, targets = _neighbours(memory, len(point), place, own, rivals)
        mean, variance = _posterior(distances, targets, prior_mean, kernel)
        result[MEAN, action] = mean
        result[DEVIATION, action] = amplitude * math.sqrt(variance)
        # Where actions are exclusive, a success settles all of them there, so every doubt is worth a try.
        share = 1.0 if is_exclusive else explored_share(variance)
        result[EXPLORATION_STD, action] = amplitude * math.sqrt(variance * share)
    return result


@compiled
def _learn(
    memory: Memory, exact: Array, place: int, y: float, before: float, errors: Array, best: int, rate: float
) -> tuple[float, int]:
    """Score the kernels and keep the example. Returns the mean that had been forecast, and the row used."""
    point, expected = _padded(exact), 0.0
    own = _nearest(memory, point, range(place, place + 1), NEIGHBOURS, False)
    for is_exclusive in range(1 + memory.may_be_exclusive):
        rivals, prior_mean = _rivals(memory, point, is_exclusive)
        distances, targets = _neighbours(memory, len(point), place, own, rivals)
        for kernel in range(len(KERNELS)):
            mean, _ = _posterior(distances, targets, prior_mean, kernel)
            scored = kernel + is_exclusive * len(KERNELS)
            errors[scored] = mean_square(errors[scored], rate, y - mean, before - mean)
            expected = mean if scored == best else expected
    if not math.isnan(before):
        row = _example_of(memory, point, place, before)
        memory.targets[row] += (memory.prior_mean if math.isnan(y) else y) - before
        return expected, row
    row = place * EXAMPLES + memory.counts[place] % EXAMPLES
    for d in range(len(point)):
        memory.points[row, d] = point[d]
    memory.targets[row] = y
    memory.counts[place] += 1
    return expected, row


@subroutine
def _example_of(memory: Memory, point: Array, place: int, target: float) -> int:
    """The row of the nearest example with this target. If it has since been replaced, a like one will do."""
    found, least = place * EXAMPLES, np.inf
    for row in range(place * EXAMPLES, place * EXAMPLES + min(memory.counts[place], EXAMPLES)):
        distance = 0.0 if memory.targets[row] == target else 1e6 * memory.spread
        for d in range(len(point)):
            distance += (memory.points[row, d] - point[d]) ** 2
        if distance < least:
            found, least = row, distance
    return found


@subroutine
def _padded(exact: Array) -> Array:
    """So that the loops over it vectorise."""
    point = np.zeros((len(exact) + 7) // 8 * 8, np.float32)
    for d in range(len(exact)):
        point[d] = exact[d]
    return point  # type: ignore[return-value]


@subroutine
def _rivals(memory: Memory, point: Array, is_exclusive: int) -> tuple[Nearest, float]:
    """The successes that count against other actions, and the mean that goes with them."""
    rivals = _nearest(memory, point, range(len(memory.ids) * is_exclusive), RIVALS, True)
    return rivals, 0.0 if is_exclusive else memory.prior_mean


@subroutine
def _nearest(memory: Memory, point: Array, places: range, count: int, only_successes: bool) -> Nearest:
    points, rows, nearest = memory.points, np.zeros(count, np.int64), np.full(count, np.inf)
    for place in places:
        for row in range(place * EXAMPLES, place * EXAMPLES + min(memory.counts[place], EXAMPLES)):
            if only_successes and memory.targets[row] != 1:
                continue
            distance, i = np.float32(0), count - 1
            for d in range(len(point)):
                distance += (points[row, d] - point[d]) * (points[row, d] - point[d])
            if distance < nearest[i]:
                while i and nearest[i - 1] > distance:
                    rows[i], nearest[i], i = rows[i - 1], nearest[i - 1], i - 1
                rows[i], nearest[i] = row, distance
    return Nearest(rows, nearest)


@subroutine
def _neighbours(memory: Memory, width: int, place: int, own: Nearest, rivals: Nearest) -> tuple[Array, Array]:
    """The squared distances among them, with the point last; and their targets for the id at `place`."""
    rows, nearest = np.empty(NEIGHBOURS + RIVALS, np.int64), np.empty(NEIGHBOURS + RIVALS)
    points, found = memory.points, 0
    for are_own, some in ((True, own), (False, rivals)):
        for i, row in enumerate(some.rows):
            if some.distances[i] < np.inf and are_own == (row // EXAMPLES == place):
                rows[found], nearest[found], found = row, some.distances[i], found + 1

    distances, targets = np.zeros((found + 1, found + 1)), np.empty(found)
    for i in range(found):
        distances[found, i] = nearest[i] / memory.spread
        targets[i] = memory.targets[rows[i]] if rows[i] // EXAMPLES == place else 0.0
        for j in range(i):
            distance = np.float32(0)
            for d in range(width):
                distance += (points[rows[i], d] - points[rows[j], d]) * (
                    points[rows[i], d] - points[rows[j], d]
                )
            distances[i, j] = distance / memory.spread
    return distances, targets


@subroutine
def _posterior(distances: Array, targets: Array, prior_mean: float, kernel: int) -> tuple[float, float]:
    """The mean and variance at the last point, from the Cholesky factor of the covariance of all of them."""
    count, root, whitened = len(targets), np.empty_like(distances), np.empty(len(targets))
    sharpness, noise = KERNELS[kernel, 0], KERNELS[kernel, 1]
    for i in range(count + 1):
        mean, variance = prior_mean, 1.0
        for j in range(i):
            covariance = math.exp(-sharpness * distances[i, j])
            for k in range(j):
                covariance -= root[i, k] * root[j, k]
            root[i, j] = covariance / root[j, j]
            mean, variance = mean + root[i, j] * whitened[j], variance - root[i, j] ** 2
        if i < count:
            root[i, i] = math.sqrt(max(variance, 0.0) + noise)
            whitened[i] = (targets[i] - mean) / root[i, i]
    return mean, max(variance, 0.0)


@compiled
def _find(ids: Indices, key: int) -> int:
    """The key's place, or the number of ids."""
    place = 0
    while place < len(ids) and ids[place] != key:
        place += 1
    return place
