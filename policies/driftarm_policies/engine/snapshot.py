"""A snapshot is everything that a bandit has learned."""

from typing import Any, Generic

from msgspec import Struct, field

from driftarm_policies.algorithms.base import Policy, State
from driftarm_policies.algorithms.linear.arms import ArmScaler
from driftarm_policies.algorithms.restarts import AnyRestartState
from driftarm_policies.algorithms.restarts.base import Block
from driftarm_policies.api.messages import Standing
from driftarm_policies.engine.unit_shares import UnitShares
from driftarm_policies.join.delays import Curve, Delays
from driftarm_policies.model.reward_model import RewardModel
from driftarm_policies.state import Stored

MAX_NAMED = 32  # features in a status, which is written with each snapshot and read for each listing


class Status(Struct):
    """What an operator may want to know of a snapshot, without loading it."""

    experts: dict[str, Standing] | None
    crowded_features: list[str]  # those that are left out of learning, in whole or in part
    version: int
    delays: Curve = field(default_factory=Curve)


class Counters(Stored):
    block: Block
    seed: int  # of the learner's own random draws
    version: int = 0  # counts what has changed the snapshot: rewards, and manual restarts
    most_actions: int = 1
    dimension: int = 1
    vector_length: int = 0
    # The spans of time whose imports it has learned. A restart forgets them, and a rollback leaves a gap.
    imported: list[tuple[float, float]] = field(default_factory=lambda: [(0.0, 0.0)])
    units: UnitShares = field(default_factory=UnitShares)


class Snapshot(Stored, Generic[State]):
    """Each field is stored as a part of its own. A restart replaces `state` and the block."""

    counters: Counters
    state: State  # the policy's
    restart_state: AnyRestartState
    model: RewardModel = field(default_factory=RewardModel)
    scaler: ArmScaler = field(default_factory=ArmScaler)
    delays: Delays = field(default_factory=Delays)

    def status(self, policy: Policy[State]) -> Status:
        standings = policy.standings(self.state, self.counters.block)
        return Status(
            standings, self.crowded_features()[:MAX_NAMED], self.counters.version, self.delays.curve
        )

    def crowded_features(self) -> list[str]:
        # Only the linear policies teach the encoder. Beside them the model just watches, with other bounds.
        encoder = self.scaler.encoder
        return [*dict.fromkeys(encoder.crowded_features() if encoder.now else self.model.crowded_features())]


def first_snapshot(policy: Policy[Any], seed: int) -> Snapshot[Any]:
    block = Block(length=policy.restart.block_length(policy.block_factor(1, 1)))
    return Snapshot(Counters(block, seed), policy.start(), policy.restart.start())
