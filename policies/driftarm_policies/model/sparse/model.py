"""The sparse member's state, behind the interface of every member."""

import math

import numpy as np
from msgspec import field

from driftarm_policies.arrays import Array
from driftarm_policies.model.changes import Alarm, ChangeDetector
from driftarm_policies.model.features.hashing import HashTable
from driftarm_policies.model.links import LEAST_NOISE, NOISE_RATE, mean_square
from driftarm_policies.model.members import Inputs, Offered, Played, Target
from driftarm_policies.model.sparse import forecasting, weights
from driftarm_policies.model.sparse.priors import GROUP_LENGTH
from driftarm_policies.model.sparse.terms import SparseTerms, expand
from driftarm_policies.model.sparse.weights import FILTERS, SparseState, Update
from driftarm_policies.state import Stored

MAX_WEIGHTS = 2**21
MAX_GROUPS = 2**17
SCALE_FADING = 1e-4  # a policy that settles sees little variance, but what it has not tried still has more
FIRST_TARGETS = 8  # until this many, the variance is mostly a guess, so the scale does not hold on to it


class SparseModel(Stored):
    probit: bool
    weights: HashTable = field(
        default_factory=lambda: HashTable.empty(2 * FILTERS, limit=MAX_WEIGHTS, dtype=np.float32)
    )
    groups: HashTable = field(default_factory=lambda: HashTable.empty(GROUP_LENGTH, limit=MAX_GROUPS))
    detector: ChangeDetector = field(default_factory=lambda: ChangeDetector.over(FILTERS))
    noise: float = 1.0
    mean: float = 0.0  # of the targets
    variance: float = 1.0
    scale: float = 1.0  # the highest that `variance` has lately been
    now: int = 0
    changed_at: int = 0

    def forecast(self, offered: Offered) -> Array:
        terms = self._terms(offered)
        result = np.zeros((3, len(terms.ends) - 1))
        forecasting.forecast(self._state(), terms, result)
        return result

    def learn(self, played: Played, target: Target) -> tuple[float, Alarm | None]:
        self.now += 1
        terms = self._terms(played)
        count = weights.count_products(terms)
        self.weights.reserve(count)
        self.groups.reserve(count)
        update = Update(np.empty(count, np.int64), np.empty(count, np.int64), np.empty(FILTERS))
        expected, noise, new_weights, new_groups = weights.learn(self._state(), terms, *target, update)
        self.weights.wrote(update.rows, new_weights)
        self.groups.wrote(update.group_rows, new_groups)
        if not self.probit:
            self._follow_scale(*target, noise)
        if target.is_amendment:
            return expected, None
        if alarm := self.detector.observe(update.likelihoods, slow=FILTERS - 1):
            self.age()
        return expected, alarm

    def age(self) -> None:
        self.changed_at = self.now

    def _follow_scale(self, y: float, before: float, noise: float) -> None:
        rate = max(1 / (self.now + 1), NOISE_RATE)
        self.variance = max(mean_square(self.variance, rate, y - self.mean, before - self.mean), 1e-12)
        if not math.isnan(y):
            self.mean += rate * (y - (self.mean if math.isnan(before) else before))
        self.scale = max(self.variance, self.scale * (1 - SCALE_FADING) * (self.now > FIRST_TARGETS))
        self.noise = max(noise, LEAST_NOISE * self.variance)

    def _terms(self, given: Inputs) -> SparseTerms:
        assert given.entries
        return SparseTerms(*expand(given.entries, given.ids, *self.groups.arrays()))

    def _state(self) -> SparseState:
        tables = *self.weights.arrays(), *self.groups.arrays()
        return SparseState(
            *tables, self.detector.weights, self.probit, self.noise, self.scale, self.now, self.changed_at
        )
