"""The default policy: optimism over the reward model, spread into a distribution in closed form.

This is our own design, and no regret bound is proved for it. With gap = the best index less an action's own,

    index = mean + optimism * sqrt(1 + 2 ln(1 + idle / (PATIENCE * ids))) * exploration_std
    p  ~  (1 + (gap / (spread * exploration_std))^2)^-2  +  retry * (1 + (gap / (REACH * noise))^2)^-2

A fixed optimism would now and then give up on a good action for ever. So it grows with the rewards that have
come since an id last had one. That stands for the t / n in the index of Lai (1987), and needs no counts.

The first term shares traffic among actions that may be best, and the second is a thin tail that tries an id
again once it has rested, in case it has improved unseen, and harder while it keeps beating its forecast.

Where rewards come late, one snapshot makes many decisions, and optimism would spend them all on one action.
So as the rewards still to come grow in proportion to those learned, spread takes the place of optimism, and
the policy comes to act like Thompson sampling.
"""

import math
from typing import ClassVar, Literal

import numpy as np

from driftarm_policies.algorithms.base import Component, Feedback, Policy, PolicyInput
from driftarm_policies.arrays import Array, uniform
from driftarm_policies.jit.compiled import compiled
from driftarm_policies.state import Stored

OPTIMISM = 1.1
SPREAD = 0.12
PATIENCE = 5.0
DELAY_MEMORY = 1_000  # rewards
LEAST_NOISE = 0.05  # as a share of the best mean, so that the tail has some reach even with no noise
RETRY = 0.03  # the tail's mass over all actions, before their gaps thin it
REACH = 3.9
REST = 100  # rounds after which an id gets its full share of the tail


class AdaptiveState(Stored):
    """All else that this policy knows is in the reward model."""

    delay: float = 0.0  # the mean number of rewards that are learned between a decision and its own


class Adaptive(Policy[AdaptiveState]):
    decides_by_model: ClassVar[bool] = True

    kind: Literal["adaptive"] = "adaptive"
    constants: Literal["practical"] = "practical"

    def start(self) -> AdaptiveState:
        return AdaptiveState()

    def distribution(self, state: AdaptiveState, given: PolicyInput) -> list[Component]:
        offer, forecast = given.offer, given.forecast()
        if forecast is None:
            return [Component(uniform(len(offer.actions)))]
        mean, exploration_std, noise = forecast.mean, forecast.exploration_std, forecast.noise
        if offer.payoffs is not None:
            mean, exploration_std, noise = np.array((mean, exploration_std, noise)) * offer.payoffs
        if given.costs is not None:
            mean = mean - given.costs
        staleness = math.sqrt(min(state.delay / (given.block.learned + 1), 1))
        optimism, spread = OPTIMISM * (1 - staleness), SPREAD + staleness
        ids = max(len(mean), forecast.known_ids)
        # No try ends an id's idleness in a frozen bandit, so growing optimism would choose it for ever.
        patience = math.inf if given.is_frozen else PATIENCE * ids
        masses = _probabilities(
            mean, exploration_std, optimism, patience, spread, noise, forecast.history, ids
        )
        return [Component(masses, worth=mean)]

    def learn(self, state: AdaptiveState, feedback: Feedback) -> None:
        if not feedback.is_amendment:
            state.delay += (feedback.delay - state.delay) / min(feedback.block.learned + 1, DELAY_MEMORY)


@compiled
def _probabilities(
    mean: Array,
    exploration_std: Array,
    optimism: float,
    patience: float,
    spread: float,
    noise: Array,
    history: Array,
    ids: int,
) -> Array:
    idle_rounds, upside = history[0], history[1]
    count = len(mean)
    bonus, p = optimism * exploration_std, np.empty(count)
    for a in range(len(idle_rounds)):
        if idle_rounds[a] < math.inf:
            bonus[a] *= math.sqrt(1 + 2 * math.log1p(idle_rounds[a] / patience))
    index = mean + bonus
    best, reach = index.max(), REACH * max(noise[mean.argmax()], LEAST_NOISE * abs(mean.max())) + 1e-300
    for a in range(count):
        gap = best - index[a]
        p[a] = (1 + (gap / (spread * exploration_std[a] + 1e-300)) ** 2) ** -2.0
        if len(upside):
            rested = min(idle_rounds[a] / REST, 1.0)
            retry = min(RETRY / ids * rested * math.exp(upside[a]), 0.5)
            p[a] += retry / (1 + (gap / reach) ** 2) ** 2
    p /= p.sum()
    return p
