"""The state of a bank of Kalman filters. `kalman.py` has the updates."""

from typing import NamedTuple

import numpy as np
from msgspec import field

from driftarm_policies.arrays import Array, Indices
from driftarm_policies.model.changes import Alarm, ChangeDetector
from driftarm_policies.model.dense import kalman
from driftarm_policies.model.dense.action_weights import ActionWeights
from driftarm_policies.model.dense.kalman import STAMP_LENGTH, Bank, Stack
from driftarm_policies.model.dense.packed import DesignRow, DesignRows, Factors, packed_size
from driftarm_policies.model.dense.priors import FILTERS, Priors, priors_for
from driftarm_policies.state import Stored


class Meanings(NamedTuple):
    """The round in which each index got its meaning: of the shared weights, and of the ids' own."""

    shared: Indices
    own: Indices


class KalmanBank(Stored):
    probit: bool  # the link; otherwise it is Gaussian
    noise: Array = field(default_factory=lambda: np.zeros(FILTERS))  # each filter's variance of one target
    clocks: Array = field(default_factory=lambda: np.zeros(FILTERS))  # each filter's total drift
    shared: Array = field(default_factory=lambda: np.zeros((1, FILTERS, packed_size(2))))
    shared_stamp: Array = field(default_factory=lambda: np.zeros((1, STAMP_LENGTH)))
    detector: ChangeDetector = field(default_factory=lambda: ChangeDetector.over(FILTERS))
    own: ActionWeights = field(default_factory=ActionWeights.empty)
    now: int = 0

    @property
    def priors(self) -> Priors:
        return priors_for(probit=self.probit)

    def forecast(self, born: Meanings, design: Factors, context: DesignRow, ids: Indices) -> Array:
        """`design` meets the shared weights, and `context` the own weights of each of `ids`."""
        bank, shared, own = self._state(born)
        return kalman.forecast(bank, shared, design, own, context, self.own.rows(ids))

    def sample(self, born: Meanings, design: Factors, normals: Array, quantile: float) -> Array:
        """Joint draws of the actions' means, from the filter at this `quantile` of their weights."""
        bank, shared, _ = self._state(born)
        weights = bank.weights.cumsum()
        drawn = int(weights.searchsorted(quantile * weights[-1]))
        return kalman.sample(bank, shared, design, drawn, normals)

    def learn(
        self,
        born: Meanings,
        actions: DesignRows,
        contexts: DesignRows,
        ids: Indices,
        targets: Array,
        means: Array,
    ) -> Alarm:
        self.widen_shared(len(born.shared) + 1)
        self.own.widen(len(born.own) + 1)
        rows, watch = self.own.claim(ids) if len(ids) else ids, self.detector.watch()
        bank, shared, own = self._state(born)
        alarm = kalman.learn(
            bank, watch, self.priors.slow, shared, actions, own, contexts, rows, targets, means
        )
        self.detector.keep(watch)
        self.now += len(targets)
        return alarm

    def widen_shared(self, width: int) -> None:
        if (growth := packed_size(width) - self.shared.shape[-1]) > 0:
            self.shared = np.pad(self.shared, [(0, 0), (0, 0), (0, growth)])

    def age(self) -> None:
        kalman.age(self.clocks)

    def _state(self, born: Meanings) -> tuple[Bank, Stack, Stack]:
        priors, own, weights = self.priors, self.own.table.columns, self.detector.weights
        return (
            Bank(self.probit, priors.filters, priors.intercept, weights, self.noise, self.clocks, self.now),
            Stack(self.shared, self.shared_stamp, born.shared),
            Stack(own["weights"], own["stamp"], born.own),
        )
