"""Restart when the watching reward model detects a change, or sees the policy falling behind.

This is our own design, with no bound proved. Falling behind is judged as one judges when to replace a
machine: a block's average loss includes the cost of learning from nothing, so once the current loss has run
above that average for long enough, a new block is cheaper. Losses are taken as a share of uniform play's,
since the model's own view of the gaps grows as it learns.
"""

from typing import ClassVar, Literal

from msgspec import Struct

from driftarm_policies.restarts.base import Block, Restart, RestartReason, RestartSignal

MARGIN = 1.2  # times the block's average loss
TOLERANCE = 2.0  # the excess to put up with, in rounds of uniform play for each dimension
MIN_SAMPLES = 8  # before there is an average to go by


class OnDriftState(Struct, tag=2):
    block: int = 0
    glimpses: int = 0
    rounds: float = 0.0
    loss: float = 0.0
    uniform_loss: float = 0.0
    excess: float = 0.0  # a CUSUM


class OnDrift(Restart[OnDriftState]):
    reason: ClassVar[RestartReason] = "drift"

    kind: Literal["on_drift"] = "on_drift"

    def start(self) -> OnDriftState:
        return OnDriftState()

    def is_due(self, memory: OnDriftState, block: Block, signal: RestartSignal) -> bool:
        block.length = None
        if memory.block != block.number:
            memory.block, memory.glimpses = block.number, 0
            memory.rounds = memory.loss = memory.uniform_loss = memory.excess = 0.0
        if not (seen := signal.estimate) or not seen.uniform_shortfall:
            return signal.changed
        if memory.glimpses >= MIN_SAMPLES:
            usual = MARGIN * memory.loss / memory.uniform_loss * seen.uniform_shortfall
            memory.excess = max(memory.excess + seen.weight * (seen.shortfall - usual), 0.0)
        memory.glimpses += 1
        memory.rounds += seen.weight
        memory.loss += seen.weight * seen.shortfall
        memory.uniform_loss += seen.weight * seen.uniform_shortfall
        return (
            signal.changed
            or memory.excess > TOLERANCE * signal.dimension * memory.uniform_loss / memory.rounds
        )
