"""EXP4 (Auer, Cesa-Bianchi, Freund and Schapire 2002): exponential weights over experts.

Whatever the sequence, regret against the best expert is at most 2 sqrt(T (min(K, N) + 1) ln N). This is the
form with no uniform mixing, which must estimate losses: estimating rewards as r / p would void the bound.
`practical` is the same algorithm.
"""

import math
from typing import Literal

import numpy as np
from msgspec import Struct
from pydantic import Field

from driftarm_policies.algorithms.base import Component, Lesson, Situation
from driftarm_policies.algorithms.experts import ExpertPolicy, outcome
from driftarm_policies.arrays import Array
from driftarm_policies.protocol.messages import Standing
from driftarm_policies.protocol.settings import Multiplier
from driftarm_policies.restarts.base import Block


class Ledger(Struct):
    losses: Array  # each expert's estimated total, less the least
    most_actions: int = 1
    largest_stake: float = 0.0


class Exp4(ExpertPolicy[Ledger]):
    kind: Literal["exp4"] = "exp4"
    rate_multiplier: Multiplier = Field(1.0, description="Above 1 commits to a leader sooner.")

    def start(self) -> Ledger:
        return Ledger(np.zeros(len(self.experts)))

    def distribution(self, state: Ledger, situation: Situation) -> list[Component]:
        assert situation.offer.advice
        return [Component(np.minimum(situation.offer.advice.mixed(self._weights(state, situation.block)), 1))]

    def learn(self, state: Ledger, lesson: Lesson) -> None:
        counsel, earned = outcome(lesson)
        loss = (counsel.stake - earned) / lesson.probability
        state.losses += loss * counsel.advice.support_for(counsel.chosen)
        state.losses -= state.losses.min()
        state.most_actions = max(state.most_actions, counsel.advice.offered)
        state.largest_stake = max(state.largest_stake, counsel.stake)

    def standings(self, state: Ledger, block: Block) -> dict[str, Standing]:
        return dict(
            zip(sorted(self.experts), map(Standing, self._weights(state, block).tolist()), strict=True)
        )

    def _weights(self, state: Ledger, block: Block) -> Array:
        n = len(self.experts)
        rate = min(1, math.sqrt(math.log(n) / (block.horizon * (min(state.most_actions, n) + 1))))
        weights = np.exp(-rate * self.rate_multiplier * state.losses / (state.largest_stake or 1))
        return weights / float(weights.sum())
