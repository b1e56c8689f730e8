"""What a restart rule is, and what it is told after each reward."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Generic, Literal, TypeVar

from driftarm_policies.api.settings import Settings
from driftarm_policies.model.regret import RegretEstimate
from driftarm_policies.state import Stored

FIRST_HORIZON = 256

RuleState = TypeVar("RuleState")
RestartReason = Literal["schedule", "drift", "manual"]


class Block(Stored):
    number: int = 0
    learned: int = 0
    length: int | None = None  # None if it has no scheduled end

    @property
    def horizon(self) -> int:
        """The n of the papers' formulas. With no scheduled end, it doubles whenever it is reached."""
        return self.length or max(FIRST_HORIZON, 1 << self.learned.bit_length())

    @property
    def is_over(self) -> bool:
        return self.length is not None and self.learned >= self.length


@dataclass(slots=True)
class RestartSignal:
    earned: float
    changed: bool  # the reward model has detected a change
    spells: int  # of rewards that were far too large, which it has counted so far
    estimate: RegretEstimate | None  # if this decision was sampled, and made in the current block
    dimension: int
    block_factor: float
    theory: bool
    seed: int


class Restart(Settings, Generic[RuleState]):
    """`RuleState` outlives a block."""

    reason: ClassVar[RestartReason] = "schedule"

    kind: str

    @abstractmethod
    def start(self) -> RuleState: ...

    @abstractmethod
    def is_due(self, state: RuleState, block: Block, signal: RestartSignal) -> bool:
        """Take in one reward, set the block's length, and say whether to restart now."""

    def block_length(self, factor: float) -> int | None:
        """As far as it is known in advance."""
        return None
