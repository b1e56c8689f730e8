"""A hurdle model (Cragg 1971): a reward is the chance that it is not zero, times its amount if it is not.

An ensemble predicts each. So clicks, losses and long-tailed revenue are all one case, and no step depends on
the rewards' units.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import Literal

import numpy as np
from msgspec import field
from msgspec.structs import replace

from driftarm_policies.arrays import Array
from driftarm_policies.jit.compiled import compiled
from driftarm_policies.model.amount_units import UnitDetector
from driftarm_policies.model.amounts import AmountScale
from driftarm_policies.model.changes import CHANGE, REPEAT
from driftarm_policies.model.ensemble import Ensemble
from driftarm_policies.model.log_normal import LogNormalModel
from driftarm_policies.model.members import DEVIATION, EXPLORATION_STD, MEAN, PLACE, Offered, Played, Rewarded
from driftarm_policies.model.signs import Signs
from driftarm_policies.state import Stored

TRIAL = 64  # targets, after which an ensemble whose target has never varied is spared the work
NOISE = 3  # the row of a forecast that has the deviation of one reward

Amount = tuple[int, float | None, float | None]  # an example's place, its amount, and any that it replaces

_NORMAL = NormalDist()


class HurdleModel(Stored):
    share: Literal["all", "gains", "losses"] = "all"  # of the rewards. The rest are zeros to it.
    # Where rewards vary and are never zero at first, there is no hurdle until zeros become common.
    hurdle: Ensemble | None = field(default_factory=lambda: Ensemble.new(probit=True))
    amounts: Ensemble = field(default_factory=lambda: Ensemble.new(probit=False))
    scale: AmountScale | None = None
    has_zeros: bool = False
    units: UnitDetector = field(default_factory=UnitDetector)

    @property
    def varied(self) -> bool:
        """Whether two rewards have differed. Nothing has a scale before then."""
        has_chance = self.has_zeros and self.hurdle is not None
        return self.scale is not None and (has_chance or self.scale.unit > 0)

    @property
    def ensembles(self) -> list[Ensemble]:
        return [self.hurdle, self.amounts] if self.hurdle else [self.amounts]

    def forecast(self, offered: Offered) -> Array:
        assert self.scale, "rewards have varied"
        origin, unit = self.scale.origin, self.scale.unit
        chance = self.hurdle.forecast(offered) if self.hurdle and self.has_zeros else None
        amount = self.amounts.forecast(offered) if unit else None
        low = self.scale.low if self.scale.count > TRIAL else -math.inf  # at first the range says little
        return _product(chance, amount, origin, unit, low, self.amounts.noise)

    def sample(self, offered: Offered, count: int, spread: float, rng: np.random.Generator) -> Array:
        assert self.scale, "rewards have varied"
        draws = np.array(self.scale.origin)
        if self.scale.unit:
            draws = draws + self.scale.unit * self.amounts.sample(offered, count, spread, rng)
        if self.hurdle and self.has_zeros:
            draws = draws * self.hurdle.sample(offered, count, spread, rng)
        return draws

    def learn(
        self, played: Played, batch: Sequence[Rewarded], evidence: list[float], *, expects_zeros: bool
    ) -> bool:
        """Say whether the world has changed, and add to the `evidence` of each example's upside."""
        if self.share != "all":
            batch = [
                replace(e, reward=self._share_of(e.reward), before=self._share_of(e.before)) for e in batch
            ]
        if not self.hurdle:
            amounts = [(place, each.reward, each.before) for place, each in enumerate(batch)]
            return self._learn_amounts(played, amounts, evidence)
        changed = self._learn_chances(self.hurdle, played, batch, evidence)
        if amounts := [
            (i, e.reward or None, e.before or None) for i, e in enumerate(batch) if e.reward or e.before
        ]:
            changed |= self._learn_amounts(played, amounts, evidence)
        if self.hurdle.seen >= TRIAL and not (self.has_zeros or expects_zeros) and self.varied:
            self.hurdle = None
        return changed

    def _share_of(self, reward: float | None) -> float | None:
        if reward is None:
            return None
        return max(reward, 0.0) if self.share == "gains" else min(reward, 0.0)

    def _learn_chances(
        self, hurdle: Ensemble, played: Played, batch: Sequence[Rewarded], evidence: list[float]
    ) -> bool:
        targets = []
        for place, each in enumerate(batch):
            y = math.nan if each.reward is None else float(each.reward != 0)
            before = math.nan if each.before is None else float(each.before != 0)
            if y != before:
                targets.append((place, y, before, each.weight))
                self.has_zeros |= y == 0
        if not targets:
            return False
        chances, alarm = hurdle.learn(played, np.array(targets))
        if self.has_zeros and self.scale:
            for (place, y, before, weight), chance in zip(targets, chances, strict=True):
                evidence[place] += weight * _upside_of_chance(chance, y, before, self.scale.origin)
        return bool(alarm & CHANGE)

    def _learn_amounts(self, played: Played, amounts: Sequence[Amount], evidence: list[float]) -> bool:
        targets, firsts = [], []
        for place, amount, before in amounts:
            if before is not None and self.scale:
                y = math.nan if amount is None else self.scale.target(amount)
                targets.append((place, y, self.scale.recalled(before), 1))
            elif amount is not None:
                self.scale = self.scale or AmountScale(amount)
                firsts.append((place, amount, y := self.scale.target(amount)))
                if self.scale.unit or self.amounts.seen < TRIAL:
                    targets.append((place, y, math.nan, 1))
        if not (scale := self.scale):
            return False
        if not scale.has_only_gains:
            self.amounts.log_normal = None
        elif not self.amounts.log_normal and scale.spans_multiples:
            self.amounts.log_normal = LogNormalModel(-scale.origin / scale.unit)
        means, alarm = self.amounts.learn(played, np.array(targets)) if targets else ([], 0)
        forecasts = {target[PLACE]: mean for target, mean in zip(targets, means, strict=True)}

        for place, amount, y in firsts:
            expected = forecasts.get(place, 0.0)
            if self.amounts.noise:
                evidence[place] += min(max((y - expected) / math.sqrt(self.amounts.noise), -3), 3) - 0.5
            has_new_unit = self.units.observe(amount, scale.origin + scale.unit * expected)
            if has_new_unit or (alarm & REPEAT and place == firsts[-1][0]):
                # The amounts have moved far beyond what the priors allow, so they start again from this one.
                self.scale, self.amounts = None, Ensemble.new(probit=False)
                self.units.start_again(amount)
                rest = [(later, amount, None) for later, amount, _ in firsts if later >= place]
                self._learn_amounts(played, rest, [0.0] * len(evidence))
                return True
        return bool(alarm & CHANGE)


def reshaped(parts: list[HurdleModel], signs: Signs) -> list[HurdleModel]:
    """The models that such rewards call for. Those that there are keep what they have learned.

    What makes a gain likely says little of a loss, such as a complaint. So each may get its own model.
    """
    whole = parts[0]
    learns_zeros_as_amounts = whole.has_zeros and not whole.hurdle  # so a hurdle would have to start again
    if whole.share != "all" or not signs.has_many_zeros or learns_zeros_as_amounts:
        return parts
    if not whole.hurdle:
        whole.hurdle, whole.has_zeros = Ensemble.new(probit=True), True
    if not signs.has_gains_and_losses:
        return parts
    whole.share = "gains" if signs.is_mostly_gains else "losses"
    return [whole, HurdleModel("losses" if signs.is_mostly_gains else "gains", has_zeros=True)]


def _upside_of_chance(chance: float, y: float, before: float, amount: float) -> float:
    """The log likelihood ratio for a probit score that is better by 1: higher, or lower for losses."""
    chance = min(max(chance, 1e-4), 1 - 1e-4)
    better = _NORMAL.cdf(_NORMAL.inv_cdf(chance) + math.copysign(1, amount))
    ratios = {1.0: better / chance, 0.0: (1 - better) / (1 - chance)}
    return math.log(ratios.get(y, 1) / ratios.get(before, 1))


@compiled
def _product(
    chance: Array | None, amount: Array | None, origin: float, unit: float, low: float, amount_noise: float
) -> Array:
    """The forecast of chance * (origin + unit * amount), with a row for the noise of each action's reward.

    An amount is never forecast below the lowest seen, since an action that looks so bad is not tried again.
    """
    count = 0
    if chance is not None:
        count = chance.shape[1]
    if amount is not None:
        count = amount.shape[1]
    result = np.empty((4, count))
    for a in range(count):
        p = 1.0 if chance is None else min(max(chance[MEAN, a], 0.0), 1.0)
        size = origin if amount is None else origin + max(unit * amount[MEAN, a], low)
        result[MEAN, a] = p * size
        for row in (DEVIATION, EXPLORATION_STD):
            of_chance = 0.0 if chance is None else size * chance[row, a]
            result[row, a] = math.hypot(of_chance, 0.0 if amount is None else p * unit * amount[row, a])
        result[NOISE, a] = math.hypot(size * math.sqrt(p * (1 - p)), unit * math.sqrt(p * amount_noise))
    return result
