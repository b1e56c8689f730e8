"""The log-normal member of the reward model: the sparse member again, on the logarithms of the amounts.

Money has a long tail, and effects on it multiply. On its logarithm they add, and one large order is no longer
most of what is known. Where the tail itself differs between actions this forecast is biased, and the members
that learn the amounts as they are take its weight.

It is only for gains. Its deviation grows with the amount, so optimism would favour the largest of losses.
"""

import numpy as np
from msgspec import field

from driftarm_policies.arrays import Array
from driftarm_policies.model.changes import Alarm
from driftarm_policies.model.members import BEFORE, DEVIATION, MEAN, Offered, Played, Y
from driftarm_policies.model.sparse.model import SparseModel
from driftarm_policies.state import Stored

LEAST_RATIO = 1e-3  # of an amount to the first. One that is smaller counts as this.
MAX_LOG = 20.0  # so that nothing overflows


class LogNormalModel(Stored):
    zero: float  # the target of an amount of 0. So an amount is 1 - target / zero times the first.
    logs: SparseModel = field(default_factory=lambda: SparseModel(probit=False))

    def forecast(self, offered: Offered) -> Array:
        rows = self.logs.forecast(offered)
        ratios = np.exp(np.minimum(rows[MEAN] + self.logs.noise / 2, MAX_LOG))
        rows[MEAN], rows[DEVIATION:] = self.zero * (1 - ratios), -self.zero * ratios * rows[DEVIATION:]
        return rows

    def learn(self, played: Played, targets: Array, means: Array) -> Alarm:
        noise, logs, amounts = self.logs.noise, targets.copy(), slice(Y, BEFORE + 1)
        logs[:, amounts] = np.log(np.maximum(1 - targets[:, amounts] / self.zero, LEAST_RATIO))
        alarm = self.logs.learn(played, logs, means)
        means[:] = self.zero * (1 - np.exp(np.minimum(means + noise / 2, MAX_LOG)))
        return alarm

    def age(self) -> None:
        self.logs.age()
