"""The default policy: optimism over the reward model, spread into a distribution in closed form.

This is our own design, and no regret bound is proved for it. With gap = the best index less an action's own,

    index = mean + optimism * exploration_std
    p  ~  (1 + (gap / (spread * exploration_std))^2)^-2  +  retry * (1 + (gap / (REACH * noise))^2)^-2

The first term shares traffic among actions that may be best, and the second is a thin tail that tries an id
again once it has rested, in case it has improved unseen, and harder while it keeps beating its forecast. An
id that is often played in other contexts needs little of that, so `retry` grows with the square of its rest.

A fixed optimism would now and then give up on a good action for ever. So on a share of the traffic it grows
with the rewards that have come since an id last had one, by sqrt(1 + 2 ln(1 + idle / (PATIENCE * ids))). That
stands for the t / n in the index of Lai (1987), and needs no counts. It is only a share, because an id stays
idle until its reward comes, and would take every decision until then.

Where rewards come late, one snapshot makes many decisions, and optimism would spend them all on one action.
So as the rewards still to come grow in proportion to those learned, spread takes the place of optimism, and
the policy comes to act like Thompson sampling.
"""

import math
from typing import ClassVar, Literal

import numpy as np

from driftarm_policies.algorithms.base import Component, Feedback, Policy, PolicyInput
from driftarm_policies.arrays import Array, uniform
from driftarm_policies.jit.compiled import compiled, subroutine
from driftarm_policies.state import Stored

OPTIMISM = 1.1
SPREAD = 0.12
PATIENCE = 5.0
IMPATIENT_SHARE = 0.15  # of the traffic, on which optimism grows with idleness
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
        impatient = 0.0 if given.is_frozen else IMPATIENT_SHARE  # no try ends idleness in a frozen bandit
        masses = _probabilities(
            mean, exploration_std, optimism, spread, impatient, noise, forecast.idle, forecast.upside, ids
        )
        return [Component(masses, worth=mean)]

    def learn(self, state: AdaptiveState, feedback: Feedback) -> None:
        if not feedback.is_amendment:
            state.delay += (feedback.delay - state.delay) / min(feedback.block.learned + 1, DELAY_MEMORY)


@compiled
def _probabilities(
    mean: Array,
    std: Array,
    optimism: float,
    spread: float,
    impatient: float,
    noise: Array,
    idle_rounds: Array,
    upside: Array,
    ids: int,
) -> Array:
    retry, growth = np.zeros(len(mean)), np.ones(len(mean))
    for a, idle in enumerate(idle_rounds):
        retry[a] = min(RETRY / ids * min(idle / REST, 1.0) ** 2 * math.exp(upside[a]), 0.5)
        if idle < math.inf:
            growth[a] = math.sqrt(1 + 2 * math.log1p(idle / (PATIENCE * ids)))
    reach = REACH * max(noise[mean.argmax()], LEAST_NOISE * abs(mean.max()))
    usual = _around_the_best(mean + optimism * std, spread * std, retry, reach)
    if not (impatient and len(idle_rounds)):
        return usual
    grown = _around_the_best(mean + optimism * growth * std, spread * std, retry, reach)
    return usual + impatient * (grown - usual)


@subroutine
def _around_the_best(index: Array, width: Array, retry: Array, reach: float) -> Array:
    best, p = index.max(), np.empty(len(index))
    for a in range(len(index)):
        gap = best - index[a]
        p[a] = _kernel(gap, width[a]) + retry[a] * _kernel(gap, reach)
    p /= p.sum()
    return p


@subroutine
def _kernel(gap: float, width: float) -> float:
    return 1 / (1 + (gap / (width + 1e-300)) ** 2) ** 2
