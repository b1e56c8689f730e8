"""A snapshot is everything that a bandit has learned."""

from typing import Any, Generic

from msgspec import Struct, field

from driftarm_policies.algorithms.base import Policy, State
from driftarm_policies.algorithms.restarts import Block
from driftarm_policies.features.arms import ArmScaler
from driftarm_policies.model.reward_model import RewardModel


class Snapshot(Struct, Generic[State]):
    state: State  # the policy's; a restart replaces this and `block`, and keeps the rest
    block: Block = field(default_factory=Block)
    model: RewardModel = field(default_factory=RewardModel)
    scaler: ArmScaler = field(default_factory=ArmScaler)
    version: int = 0  # counts what has changed it: rewards, and manual restarts
    most_actions: int = 1
    dimension: int = 1
    vector_length: int = 0

    def crowded_features(self) -> list[str]:
        """The names of features with too many values to learn."""
        return self.model.encoder.crowded_features()


def first_snapshot(policy: Policy[Any]) -> Snapshot[Any]:
    return Snapshot(policy.start(), Block(length=policy.restart.block_length(policy.block_factor(1, 1))))
