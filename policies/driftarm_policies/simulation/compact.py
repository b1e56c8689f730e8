"""Worlds whose actions are a compact set."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from driftarm_policies import Bandit


class CompactWorld(NamedTuple):
    action_set: dict[str, Any]
    value: Callable[[Any], float]  # an action's mean reward
    best: float

    def share_earned(
        self, bandit: Bandit, seed: int, *, rounds: int = 3_000, noise: float = 0.2
    ) -> list[float]:
        """For each round, the value of the action played as a share of the best."""
        rng, shares = np.random.default_rng(seed), []
        for _ in range(rounds):
            decision = bandit.decide(action_set=self.action_set)
            bandit.reward(decision.id, rng.normal(value := self.value(decision.action), noise))
            shares.append(value / self.best)
        return shares


def compact_worlds(seed: int) -> dict[str, CompactWorld]:
    rng = np.random.default_rng(seed)
    theta, peak = rng.normal(size=3), rng.uniform(20, 40)
    theta /= np.linalg.norm(theta)

    def linear(action: list[float]) -> float:
        return float(theta @ action)

    return {
        "ball": CompactWorld({"kind": "ball", "center": [0, 0, 0], "radius": 1}, linear, 1.0),
        "box": CompactWorld({"kind": "box", "low": [-1] * 3, "high": [1] * 3}, linear, np.abs(theta).sum()),
        "price": CompactWorld(
            {"kind": "interval", "low": 10, "high": 50, "degree": 2}, lambda x: 1 - (x / peak - 1) ** 2, 1.0
        ),
    }
