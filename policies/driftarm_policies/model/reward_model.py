"""The reward model. `adaptive` decides by it, and it watches every other policy.

The rest of the package uses only `forecast`, `sample`, `learn`, `forget` and `crowded_features`.

While every reward is 0 or one other value, such as clicks, the link is probit. The first reward that is
neither starts the model again with a Gaussian link. No step depends on the rewards' units.
"""

import numpy as np
from msgspec import Struct, field

from driftarm_policies.arrays import Array
from driftarm_policies.forms import Choice, Description
from driftarm_policies.model.dense.bank import DenseBank
from driftarm_policies.state import Stored


class Forecast(Struct, gc=False):
    """For each offered action, in the rewards' units."""

    mean: Array
    deviation: Array  # of the mean
    exploration_std: Array  # the deviation to explore by; smaller where the probit link overstates it
    noise: float  # the deviation of one reward
    idle_rounds: Array  # since each id's last reward; empty unless the actions have ids
    upside: Array  # the evidence that each id pays more than forecast; empty likewise


class RewardModel(Stored):
    bank: DenseBank = field(default_factory=DenseBank)
    first: float | None = None  # the first reward
    varied: bool = False  # whether another has differed from it
    origin: float = 0.0  # under probit, the reward that is not 0; otherwise what the filters call 0
    unit: float = 1.0
    first_choice: Choice | None = None  # kept until the second reward

    def forecast(self, description: Description) -> Forecast | None:
        """None until two rewards have differed, since nothing has a scale before then."""
        if not (self.varied and self.bank.filters.detector.seen):
            return None
        mean, deviation, exploration_std, noise_variance, *history = self.bank.forecast(description)
        unit, in_units = self.unit, self.origin + self.unit * mean
        if self._probit:
            best = float(mean.max() if self.origin > 0 else mean.min())
            unit, in_units, noise_variance = abs(self.origin), self.origin * mean, abs(best * (1 - best))
        return Forecast(
            in_units, unit * deviation, unit * exploration_std, unit * noise_variance**0.5, *history
        )

    def sample(self, description: Description, count: int, spread: float, rng: np.random.Generator) -> Array:
        """Joint draws of the actions' mean rewards, from the posterior widened by `spread`."""
        draws = self.bank.sample(description, count, spread, rng)
        return self.origin * draws if self._probit else self.origin + self.unit * draws

    def learn(self, choice: Choice, reward: float) -> bool:
        """Fold in one reward, and say whether it reveals a change in the world."""
        is_first, waiting = self.first is None, self.first_choice
        self.first_choice = choice if is_first else None
        changed = self._update(choice, reward)
        if waiting and self.first is not None and not self._probit:
            self._update(waiting, self.first)  # it was taken for a click, and lost with the probit link
        return changed

    def forget(self) -> None:
        """Start again, keeping only the features' vocabulary and scales."""
        self.first, self.varied, self.origin, self.unit = None, False, 0.0, 1.0
        self.bank.forget(probit=True)

    def crowded_features(self) -> list[str]:
        return self.bank.encoder.crowded_features()

    @property
    def _probit(self) -> bool:
        return self.bank.filters.priors.probit

    def _update(self, choice: Choice, reward: float) -> bool:
        alarm = self.bank.learn(choice, self._link(reward))
        if alarm and alarm.is_repeat and not self._probit:
            # Ageing did not help, so the rewards have moved far beyond the priors: start again around them.
            self.origin = reward
            self.bank.forget(probit=False)
        return bool(alarm and alarm.is_change)

    def _link(self, reward: float) -> float:
        """`reward` as the filters take it."""
        self.first = reward if self.first is None else self.first
        self.varied |= reward != self.first
        if self._probit:
            self.origin = self.origin or reward
            if reward in (0, self.origin):
                return 1.0 if reward else -1.0
            self.unit = max(abs(reward - self.origin), 1e-30)
            self.bank.forget(probit=False)
        return (reward - self.origin) / self.unit
