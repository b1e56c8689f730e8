"""The members that predict one target, and the weights by which their forecasts are averaged.

The weights are those that would have given the least squared error lately (stacking: Breiman 1996). Every
member learns from every reward, so finding them costs no exploration.
"""

import math
from typing import Self

import numpy as np

from driftarm_policies.arrays import Array
from driftarm_policies.jit.compiled import compiled, inlined
from driftarm_policies.model.changes import CHANGE, REPEAT, Alarm
from driftarm_policies.model.dense.bank import KalmanBank
from driftarm_policies.model.dense.linear import LinearModel
from driftarm_policies.model.dense.per_action import PerActionModel
from driftarm_policies.model.links import NOISE_RATE, mean_square
from driftarm_policies.model.local import LocalModel
from driftarm_policies.model.log_normal import LogNormalModel
from driftarm_policies.model.members import BEFORE, DEVIATION, MEAN, WEIGHT, Member, Offered, Played, Y
from driftarm_policies.model.sparse.model import SparseModel
from driftarm_policies.state import Stored

LINEAR, SPARSE, PER_ACTION, LOCAL, LOG_NORMAL = range(MEMBERS := 5)
# The weights are drawn towards these at first. Squared errors of long-tailed amounts take many rewards to
# tell the members apart, so the log-normal one, where there is one, begins well ahead.
FIRST_WEIGHTS = np.array([1 / 3, 1 / 3, 1 / 3, 0, 3])
MEMORY = 2_000  # rewards
PRIOR_STRENGTH = 4.0  # the first weights count as this many squared errors of typical size
NEGLIGIBLE = 0.1  # a member with less weight is left out of a forecast, which saves its time


class Ensemble(Stored):
    linear: LinearModel
    sparse: SparseModel
    per_action: PerActionModel | None  # this and `local` are dropped if the ids are too many to learn apart
    local: LocalModel | None
    weights: Array
    error_products: Array  # for each pair of members, a fading sum of the products of their errors
    noise: float = 0.0  # the mean squared error of the average
    seen: int = 0
    log_normal: LogNormalModel | None = None  # while the amounts are gains, once they differ by multiples

    @classmethod
    def new(cls, *, probit: bool) -> Self:
        weights = FIRST_WEIGHTS.copy()
        others = SparseModel(probit), PerActionModel(KalmanBank(probit)), LocalModel(probit)
        return cls(LinearModel.new(probit=probit), *others, weights, PRIOR_STRENGTH * pull_towards(weights))

    def forecast(self, offered: Offered) -> Array:
        leading = self._leading(offered)
        if len(leading) == 1:
            return leading[0][0].forecast(offered)
        first, *others = [share * member.forecast(offered) for member, share in leading]
        return sum(others, first)

    def sample(self, offered: Offered, count: int, spread: float, rng: np.random.Generator) -> Array:
        """Draws of the actions' means. Only the linear member knows how actions' errors go together."""
        if all(member is self.linear for member, _ in self._leading(offered)):
            return self.linear.sample(offered, count, spread, rng)
        forecast = self.forecast(offered)
        mean, deviation, shape = forecast[MEAN], spread * forecast[DEVIATION], (count, forecast.shape[1])
        if not self.sparse.probit:
            return rng.normal(mean, deviation, shape)
        mean = mean.clip(1e-6, 1 - 1e-6)
        size = np.maximum(mean * (1 - mean) / (deviation**2 + 1e-12) - 1, 0.1)  # of a beta with these moments
        return rng.beta(mean * size, (1 - mean) * size, shape)

    def learn(self, played: Played, targets: Array) -> tuple[list[float], Alarm]:
        """Returns the mean that each target had been forecast, and any alarm of a member that has weight."""
        if not played.few_ids:
            self.per_action = self.local = None
        members, means = self._members(played), np.empty((MEMBERS + 1, len(targets)))
        means.fill(math.nan)
        alarms = {place: member.learn(played, targets, means[place]) for place, member in members.items()}
        alarm = self._joint_alarm(alarms) if any(alarms.values()) else 0
        if alarm & CHANGE:
            for place, member in members.items():
                if not alarms[place]:
                    member.age()
        self.noise = _restack_all(self.weights, self.error_products, means, targets, self.noise, self.seen)
        self.seen += len(targets)
        return means[MEMBERS].tolist(), alarm

    def _joint_alarm(self, alarms: dict[int, Alarm]) -> Alarm:
        """A repeat starts every member again, so it must come from those that make most of the forecast."""
        heard = {place: each for place, each in alarms.items() if self.weights[place] >= NEGLIGIBLE}
        repeating = sum(self.weights[place] for place, each in heard.items() if each & REPEAT)
        return CHANGE * any(each & CHANGE for each in heard.values()) + REPEAT * bool(repeating > 0.5)

    def _members(self, given: Offered | Played) -> dict[int, Member]:
        """Those that can read these features."""
        members: dict[int, Member] = {SPARSE: self.sparse} if given.entries else {}
        if not len(given.ids):
            members[LINEAR] = self.linear
        if self.per_action and given.few_ids and len(given.ids):
            members[PER_ACTION] = self.per_action
        if self.local and len(given.ids) and given.has_numbers:
            members[LOCAL] = self.local
        if self.log_normal and given.entries:
            members[LOG_NORMAL] = self.log_normal
        return members

    def _leading(self, offered: Offered) -> list[tuple[Member, float]]:
        """The members that forecast, and their shares."""
        members, weights = self._members(offered), self.weights.tolist()
        kept = [(member, weights[place]) for place, member in members.items() if weights[place] >= NEGLIGIBLE]
        total = sum([weight for _, weight in kept])
        return [(member, weight / total) for member, weight in kept] or [(next(iter(members.values())), 1.0)]


def pull_towards(weights: Array) -> Array:
    """The `error_products` that are a penalty of |w - `weights`|^2, for any w that sums to 1."""
    away = np.eye(MEMBERS) - weights[:, None]
    return away.T @ away


@compiled
def _restack_all(
    weights: Array, products: Array, means: Array, targets: Array, noise: float, seen: int
) -> float:
    """`means` has a row for each member, and a last one for their average. Returns the noise."""
    for i, target in enumerate(targets):
        means[MEMBERS, i], noise = _restack(weights, products, means[:, i], target, noise, seen + i + 1)
    return noise


@inlined
def _restack(
    weights: Array, products: Array, means: Array, target: Array, noise: float, seen: int
) -> tuple[float, float]:
    """Take in each member's forecast, or NaN if it made none. Returns their average, and the noise.

    A member that made none counts as having forecast the average (as a specialist does in Freund et al.
    1997), a little worse. So it can join later, and then has to earn its weight. One sweep then moves weight
    between each pair of the others, as far as that lowers the error.
    """
    y, before, count = target[Y], target[BEFORE], target[WEIGHT]
    total = expected = 0.0
    for i in range(MEMBERS):
        weights[i] = 0.0 if math.isnan(means[i]) else weights[i] + 1e-9
        total, expected = total + weights[i], expected + (weights[i] and weights[i] * means[i])
    expected /= total
    noise = mean_square(noise, max(1 / seen, count * NOISE_RATE), y - expected, before - expected)
    for i in range(MEMBERS):
        weights[i] /= total
        products[i, i] += PRIOR_STRENGTH / MEMORY if math.isnan(means[i]) else 0.0
        for j in range(MEMBERS):
            first = expected if math.isnan(means[i]) else means[i]
            second = expected if math.isnan(means[j]) else means[j]
            product = (y - first) * (y - second) / (noise + 1e-300)
            replaced = (before - first) * (before - second) / (noise + 1e-300)
            if not math.isnan(product):
                products[i, j] += count * (
                    product - (products[i, j] / MEMORY if math.isnan(before) else replaced)
                )
    for i in range(MEMBERS):
        for j in range(i):
            curvature, slope = products[i, i] - 2 * products[i, j] + products[j, j], 0.0
            if curvature > 1e-9 and not math.isnan(means[i] + means[j]):
                for k in range(MEMBERS):
                    slope += (products[i, k] - products[j, k]) * weights[k]
                moved = min(max(-slope / curvature, -weights[i]), weights[j])
                weights[i], weights[j] = weights[i] + moved, weights[j] - moved
    return expected, noise
