"""Restart schedules, which cut time into blocks. Each block starts any policy afresh.

Inside a block, drift acts as misspecification, of at most the block's path length. A policy whose regret
over n rounds is A sqrt(n) + B n eps then totals A T / sqrt(n) + B n P, which is least, and of order
T^(2/3) P^(1/3), at n = (A T / (B P))^(2/3). Time counts learned rewards.
"""

import math
from typing import Annotated, Literal

from msgspec import Struct
from pydantic import Field

from driftarm_policies.protocol.settings import Multiplier, Rounds, Settings

FIRST_HORIZON = 256


class Block(Struct):
    number: int = 0
    learned: int = 0
    length: int | None = None  # None if it has no scheduled end

    @property
    def horizon(self) -> int:
        """The n of the papers' formulas. With no scheduled end, it doubles whenever it is reached."""
        return self.length or max(FIRST_HORIZON, 1 << self.learned.bit_length())


class Never(Settings):
    kind: Literal["never"] = "never"

    def block_length(self, factor: float) -> None:
        return None


class Every(Settings):
    kind: Literal["every"] = "every"
    rounds: Rounds

    def block_length(self, factor: float) -> int:
        return self.rounds


class PathLength(Settings):
    kind: Literal["path_length"] = "path_length"
    horizon: Rounds
    path_length: float = Field(ge=0)
    """How far the true parameter, of length 1, travels in `horizon` rounds."""
    multiplier: Multiplier = 1.0
    """Scales the block length, which the analysis fixes only up to a constant."""

    def block_length(self, factor: float) -> int:
        if not self.path_length:
            return self.horizon
        length = self.multiplier * factor * (self.horizon / self.path_length) ** (2 / 3)
        return max(1, math.ceil(min(length, self.horizon)))


AnyRestart = Annotated[Never | Every | PathLength, Field(discriminator="kind")]
