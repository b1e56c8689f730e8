"""Bandit-over-Bandit (Cheung, Simchi-Levi and Zhu 2019, 2022), for when the path length is unknown.

Time is cut into episodes of H = d sqrt(T) rounds, and EXP3 picks a block length for each. H and the grid of
lengths are our reconstruction. There are so few episodes that EXP3 stays near uniform, so `practical` leaves
out the lengths too short to learn anything, and scales an episode's reward by the rewards' own spread.
"""

import math
from typing import Literal

import numpy as np
from msgspec import field
from pydantic import Field

from driftarm_policies.algorithms.linear.rewards import RewardScale
from driftarm_policies.algorithms.restarts.base import Block, Restart, RestartSignal
from driftarm_policies.api.settings import Rounds
from driftarm_policies.arrays import Array, no_values
from driftarm_policies.state import Stored

PRACTICAL_SHORTEST = 16  # rounds for each dimension


class Episodes(Stored, tag=1):
    horizon: int = 0  # this and `dimension` are what `lengths` was planned for
    dimension: int = 0
    lengths: list[int] = field(default_factory=list)  # the last is H
    log_weights: Array = field(default_factory=no_values)
    finished: int = 0  # episodes, in this horizon
    chosen: int = 0
    probability: float = 1.0
    learned: int = 0
    earned: float = 0.0
    rewards: RewardScale = field(default_factory=RewardScale)


class BanditOverBandit(Restart[Episodes]):
    kind: Literal["bandit_over_bandit"] = "bandit_over_bandit"
    horizon: Rounds
    noise: float = Field(
        1.0, ge=0, le=1e6, description="sigma, by which `theory` constants scale an episode's reward."
    )

    def start(self) -> Episodes:
        return Episodes()

    def is_due(self, state: Episodes, block: Block, signal: RestartSignal) -> bool:
        # With named features the dimension grows as they are met.
        if state.horizon != self.horizon or signal.dimension >= 2 * state.dimension:
            self._plan(state, signal)
            self._begin_episode(state, block, signal)
        state.learned += 1
        believed, _ = state.rewards.believe(signal.earned, signal.spells)
        state.earned += signal.earned if signal.theory else believed
        if state.learned < state.lengths[-1]:
            return block.is_over

        step = self._mix(state) / (len(state.lengths) * state.probability)
        state.log_weights[state.chosen] += step * self._episode_reward(state, theory=signal.theory)
        state.finished += 1
        if state.finished * state.lengths[-1] >= self.horizon:
            self._plan(state, signal)
        self._begin_episode(state, block, signal)
        return True

    def _plan(self, state: Episodes, signal: RestartSignal) -> None:
        h = min(max(int(signal.dimension * math.sqrt(self.horizon)), 1), self.horizon)
        if signal.theory:
            steps = max(1, math.ceil(math.log(h)))
            lengths = {int(h ** (j / steps)) for j in range(steps)}
        else:
            lengths = {
                h >> j for j in range(h.bit_length()) if h >> j >= PRACTICAL_SHORTEST * signal.dimension
            }
        state.horizon = self.horizon
        state.dimension = signal.dimension
        state.lengths = sorted(lengths | {h})
        state.log_weights, state.finished = np.zeros(len(state.lengths)), 0

    def _begin_episode(self, state: Episodes, block: Block, signal: RestartSignal) -> None:
        mix, weights = self._mix(state), np.exp(state.log_weights - state.log_weights.max())
        p = (1 - mix) * weights / weights.sum() + mix / len(weights)
        state.chosen = int(np.random.default_rng([signal.seed, block.number]).choice(len(p), p=p))
        state.probability, state.learned, state.earned = float(p[state.chosen]), 0, 0.0
        block.length = state.lengths[state.chosen]

    def _mix(self, state: Episodes) -> float:
        count, episodes = len(state.lengths), math.ceil(self.horizon / state.lengths[-1])
        return min(1.0, math.sqrt(count * math.log(count) / ((math.e - 1) * episodes)))

    def _episode_reward(self, state: Episodes, *, theory: bool) -> float:
        h = state.lengths[-1]
        if theory:
            noise = 4 * self.noise * math.sqrt(h * math.log(self.horizon / math.sqrt(h)))
            y = 0.5 + state.earned / (2 * h + noise)
        else:
            y = 0.5 + state.rewards.standardise(state.earned / h)
        return min(max(y, 0.0), 1.0)
