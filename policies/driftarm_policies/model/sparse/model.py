"""The sparse member's state, behind the interface of every member."""

import numpy as np
from msgspec import field

from driftarm_policies.arrays import Array
from driftarm_policies.model.changes import Alarm, ChangeDetector
from driftarm_policies.model.features.hashing import HashTable
from driftarm_policies.model.members import Offered, Played
from driftarm_policies.model.sparse import forecasting, learning
from driftarm_policies.model.sparse.priors import GROUP_LENGTH
from driftarm_policies.model.sparse.weights import FILTERS, SparseState
from driftarm_policies.state import Stored

MAX_WEIGHTS = 2**21
MAX_GROUPS = 2**17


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
        entries = offered.entries
        assert entries
        result = np.zeros((3, len(entries.ends) - len(entries.contexts) + 1))
        forecasting.forecast(self._state(), entries, offered.ids, result)
        return result

    def learn(self, played: Played, targets: Array, means: Array) -> Alarm:
        assert played.entries
        watch, first, alarms, needed = self.detector.watch(), self.now, 0, 0
        while (done := self.now - first) < len(targets):
            batch = learning.Batch(played.entries, played.ids, targets[done:], means[done:])
            writing = self.weights.writing(needed), self.groups.writing(needed)
            moments, self.now, self.changed_at, alarm, needed = learning.learn(
                self._state(), (self.noise, self.mean, self.variance, self.scale), watch, *writing, batch
            )
            self.noise, self.mean, self.variance, self.scale = moments
            alarms |= alarm
        self.detector.keep(watch)
        return alarms

    def age(self) -> None:
        self.changed_at = self.now

    def _state(self) -> SparseState:
        tables = *self.weights.arrays(), *self.groups.arrays()
        return SparseState(
            *tables, self.detector.weights, self.probit, self.noise, self.scale, self.now, self.changed_at
        )
