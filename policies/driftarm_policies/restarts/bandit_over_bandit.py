"""Bandit-over-Bandit (Cheung, Simchi-Levi and Zhu 2019, 2022), for when the path length is unknown.

Time is cut into episodes of H = d sqrt(T) rounds, and EXP3 picks a block length for each. H and the grid of
lengths are our reconstruction. There are so few episodes that EXP3 stays near uniform, so `practical` leaves
out the lengths too short to learn anything, and scales an episode's reward by the rewards' own spread.
"""

import math
from typing import Literal

import numpy as np
from msgspec import Struct, field
from pydantic import Field

from driftarm_policies.arrays import Array, no_values
from driftarm_policies.features.moments import Moments
from driftarm_policies.protocol.settings import Rounds
from driftarm_policies.restarts.base import Block, Restart, RestartSignal

PRACTICAL_SHORTEST = 16  # rounds for each dimension


class Episodes(Struct, tag=1):
    horizon: int = 0  # this and `dimension` are what `lengths` was planned for
    dimension: int = 0
    lengths: list[int] = []  # the last is H
    log_weights: Array = field(default_factory=no_values)
    finished: int = 0  # episodes, in this horizon
    chosen: int = 0
    probability: float = 1.0
    learned: int = 0
    earned: float = 0.0
    rewards: Moments = field(default_factory=Moments)


class BanditOverBandit(Restart[Episodes]):
    kind: Literal["bandit_over_bandit"] = "bandit_over_bandit"
    horizon: Rounds
    noise: float = Field(
        1.0, ge=0, le=1e6, description="sigma, by which `theory` constants scale an episode's reward."
    )

    def start(self) -> Episodes:
        return Episodes()

    def is_due(self, memory: Episodes, block: Block, signal: RestartSignal) -> bool:
        # With named features the dimension grows as they are met.
        if memory.horizon != self.horizon or signal.dimension >= 2 * memory.dimension:
            self._plan(memory, signal)
            self._begin_episode(memory, block, signal)
        memory.learned += 1
        memory.earned += signal.earned
        memory.rewards.observe(signal.earned)
        if memory.learned < memory.lengths[-1]:
            return block.is_over

        step = self._mix(memory) / (len(memory.lengths) * memory.probability)
        memory.log_weights[memory.chosen] += step * self._episode_reward(memory, theory=signal.theory)
        memory.finished += 1
        if memory.finished * memory.lengths[-1] >= self.horizon:
            self._plan(memory, signal)
        self._begin_episode(memory, block, signal)
        return True

    def _plan(self, memory: Episodes, signal: RestartSignal) -> None:
        h = min(max(int(signal.dimension * math.sqrt(self.horizon)), 1), self.horizon)
        if signal.theory:
            steps = max(1, math.ceil(math.log(h)))
            lengths = {int(h ** (j / steps)) for j in range(steps)}
        else:
            lengths = {
                h >> j for j in range(h.bit_length()) if h >> j >= PRACTICAL_SHORTEST * signal.dimension
            }
        memory.horizon, memory.dimension, memory.lengths = (
            self.horizon,
            signal.dimension,
            sorted(lengths | {h}),
        )
        memory.log_weights, memory.finished = np.zeros(len(memory.lengths)), 0

    def _begin_episode(self, memory: Episodes, block: Block, signal: RestartSignal) -> None:
        mix, weights = self._mix(memory), np.exp(memory.log_weights - memory.log_weights.max())
        p = (1 - mix) * weights / weights.sum() + mix / len(weights)
        memory.chosen = int(np.random.default_rng([signal.seed, block.number]).choice(len(p), p=p))
        memory.probability, memory.learned, memory.earned = float(p[memory.chosen]), 0, 0.0
        block.length = memory.lengths[memory.chosen]

    def _mix(self, memory: Episodes) -> float:
        count, episodes = len(memory.lengths), math.ceil(self.horizon / memory.lengths[-1])
        return min(1.0, math.sqrt(count * math.log(count) / ((math.e - 1) * episodes)))

    def _episode_reward(self, memory: Episodes, *, theory: bool) -> float:
        h = memory.lengths[-1]
        if theory:
            noise = 4 * self.noise * math.sqrt(h * math.log(self.horizon / math.sqrt(h)))
            y = 0.5 + memory.earned / (2 * h + noise)
        else:
            y = 0.5 + memory.rewards.standardise(memory.earned / h)
        return min(max(y, 0.0), 1.0)
