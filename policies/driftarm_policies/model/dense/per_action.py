"""The per-action member of the reward model: a Kalman bank on the context's projection.

An action's score is what the context does to all actions, plus what it does to this id: the hybrid model of
Li, Chu, Langford and Schapire (2010), without the covariance between the two. It keeps the covariance within
each, so it learns sooner than the sparse member where features go together.
"""

from functools import cache, lru_cache

import numpy as np

from driftarm_policies.arrays import Array, Indices
from driftarm_policies.jit.compiled import compiled
from driftarm_policies.model.changes import Alarm
from driftarm_policies.model.dense.bank import KalmanBank, Meanings
from driftarm_policies.model.dense.linear import ACTION_CONSTANT
from driftarm_policies.model.dense.packed import DesignRow, DesignRows, Factors
from driftarm_policies.model.members import Offered, Played
from driftarm_policies.state import Stored


class PerActionModel(Stored):
    bank: KalmanBank
    power: float = -0.5  # points are scaled by this power of their total variance, which makes that 1

    def forecast(self, offered: Offered) -> Array:
        width = self.bank.own.width - 1
        shared, own = self._rows(offered.point[None], offered.spread, width)
        design = Factors(shared.indices, _zeros(width), shared.values[0], *_alike(len(offered.ids)))
        return self.bank.forecast(_born(width), design, DesignRow(own.indices, own.values[0]), offered.ids)

    def learn(self, played: Played, targets: Array, means: Array) -> Alarm:
        width = played.points.shape[1] + 1
        shared, own = self._rows(played.points, played.spread, width)
        return self.bank.learn(_born(width), shared, own, played.ids, targets, means)

    def age(self) -> None:
        self.bank.age()

    def scale(self, spread: float) -> float:
        return float(max(spread, 1.0) ** self.power)

    def _rows(self, points: Array, spread: float, width: int) -> tuple[DesignRows, DesignRows]:
        """For the shared weights and for an id's own: a constant, and the point."""
        shared, own = np.empty((len(points), width)), np.empty((len(points), width))
        _fill(shared, own, points, self.scale(spread))
        return DesignRows(_indices(width), shared), DesignRows(_indices(width), own)


@compiled
def _fill(shared: Array, own: Array, points: Array, scale: float) -> None:
    for row in range(len(points)):
        shared[row, 0], own[row, 0] = ACTION_CONSTANT, 1.0
        for i in range(1, own.shape[1]):
            shared[row, i] = own[row, i] = scale * points[row, i - 1]


@cache
def _indices(width: int) -> Indices:
    return np.arange(width)


@cache
def _zeros(width: int) -> Indices:
    return np.zeros(width, np.int64)


@cache
def _born(width: int) -> Meanings:
    """No index ever changes its meaning."""
    return Meanings(_zeros(width), _zeros(width))


@lru_cache
def _alike(actions: int) -> tuple[Array, Array]:
    """The terms and the novelty of actions that differ only in their ids."""
    return np.ones((actions, 1)), np.zeros(actions)
