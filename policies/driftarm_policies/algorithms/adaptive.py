"""The default policy: optimism over the reward model, spread into a distribution in closed form.

This is our own design, and no regret bound is proved for it. With gap = the best index less an action's own,

    index = mean + OPTIMISM * exploration_std
    p  ~  (1 + (gap / (SPREAD * exploration_std))^2)^-2  +  retry * (1 + (gap / (REACH * noise))^2)^-2

The first term shares traffic among actions that may be best, so exploration is spread while rewards are
pending. The second is a thin tail that tries an id again once it has rested, in case it has improved unseen,
and tries it harder while it keeps beating its forecast.
"""

import math
from typing import ClassVar, Literal

import numpy as np

from driftarm_policies.algorithms.base import Component, Feedback, Policy, PolicyInput
from driftarm_policies.arrays import Array, uniform
from driftarm_policies.compiled import compiled
from driftarm_policies.state import Stored

OPTIMISM = 1.1
SPREAD = 0.12
RETRY = 0.03  # the tail's mass over all actions, before their gaps thin it
REACH = 3.9
REST = 100  # rounds after which an id gets its full share of the tail


class NoState(Stored):
    """All that this policy knows is in the reward model."""


class Adaptive(Policy[NoState]):
    decides_by_model: ClassVar[bool] = True

    kind: Literal["adaptive"] = "adaptive"
    constants: Literal["practical"] = "practical"

    def start(self) -> NoState:
        return NoState()

    def distribution(self, state: NoState, given: PolicyInput) -> list[Component]:
        offer, model = given.offer, given.model
        forecast = model.forecast(offer.description)
        if forecast is None:
            return [Component(uniform(len(offer.actions)))]
        mean, exploration_std, noise = forecast.mean, forecast.exploration_std, forecast.noise
        if offer.payoffs is not None:
            mean, exploration_std = mean * offer.payoffs, exploration_std * offer.payoffs
            noise *= offer.payoffs[mean.argmax()]
        return [Component(_spread(mean, exploration_std, noise, forecast.idle_rounds, forecast.upside))]

    def learn(self, state: NoState, feedback: Feedback) -> None:
        """The reward model has already seen it."""


@compiled
def _spread(mean: Array, exploration_std: Array, noise: float, idle_rounds: Array, upside: Array) -> Array:
    count = len(mean)
    index, p = mean + OPTIMISM * exploration_std, np.empty(count)
    best = index.max()
    for a in range(count):
        gap = best - index[a]
        p[a] = (1 + (gap / (SPREAD * exploration_std[a] + 1e-300)) ** 2) ** -2.0
        if len(upside):
            rested = min(idle_rounds[a] / REST, 1.0)
            retry = min(RETRY / count * rested * math.exp(upside[a]), 0.5)
            p[a] += retry / (1 + (gap / (REACH * noise + 1e-300)) ** 2) ** 2
    p /= p.sum()
    return p
