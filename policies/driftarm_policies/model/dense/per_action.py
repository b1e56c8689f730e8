"""The per-action member of the reward model: for each id, a Kalman bank on the context's projection.

It keeps the covariance of its weights, so it learns sooner than the sparse member where features go together.
"""

from functools import cache

import numpy as np

from driftarm_policies.arrays import Array, Indices
from driftarm_policies.jit.compiled import compiled
from driftarm_policies.model.changes import Alarm
from driftarm_policies.model.dense.bank import KalmanBank, Meanings
from driftarm_policies.model.dense.linear import ACTION_CONSTANT
from driftarm_policies.model.dense.packed import DesignRow, Factors
from driftarm_policies.model.members import Offered, Played, Target
from driftarm_policies.state import Stored

_INTERCEPT = DesignRow(np.zeros(1, np.int64), np.full(1, ACTION_CONSTANT))  # all that the actions share


class PerActionModel(Stored):
    bank: KalmanBank
    power: float = -0.5  # points are scaled by this power of their total variance, which makes that 1

    def forecast(self, offered: Offered) -> Array:
        width = self.bank.own.width - 1
        return self.bank.forecast(
            _born(width), _design(len(offered.ids)), self._context(offered, width), offered.ids
        )

    def learn(self, played: Played, target: Target) -> tuple[float, Alarm | None]:
        width = len(played.point) + 1
        return self.bank.learn(_born(width), _INTERCEPT, self._context(played, width), played.ids, target)

    def age(self) -> None:
        self.bank.age()

    def scale(self, spread: float) -> float:
        return float(max(spread, 1.0) ** self.power)

    def _context(self, given: Offered | Played, width: int) -> DesignRow:
        """A constant, and the point."""
        return DesignRow(_indices(width), _after_constant(given.point, width, self.scale(given.spread)))


@compiled
def _after_constant(point: Array, width: int, scale: float) -> Array:
    values = np.ones(width)
    for i in range(1, width):
        values[i] = scale * point[i - 1]
    return values


@cache
def _indices(width: int) -> Indices:
    return np.arange(width)


@cache
def _born(width: int) -> Meanings:
    """No index ever changes its meaning."""
    return Meanings(np.zeros(1, np.int64), np.zeros(width, np.int64))


@cache
def _design(actions: int) -> Factors:
    terms = np.full((actions, 1), ACTION_CONSTANT)
    return Factors(_INTERCEPT.indices, _INTERCEPT.indices, np.ones(1), terms, np.zeros(actions))
