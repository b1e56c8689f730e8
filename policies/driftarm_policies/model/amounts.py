"""Turns amounts of any unit into targets of about unit size, and keeps one wild amount from doing harm.

An amount far outside the range seen so far is clipped, and widens that range a few times over. So a freak
value has little effect, while a large amount that recurs is soon believed in full.
"""

import math

from driftarm_policies.state import Stored

REACH = 2.0  # how far beyond the range an amount may lie unclipped, as a multiple of the range
NARROWING = 1e-4  # the rate at which the range forgets
LARGEST_TARGET = 1e9
MULTIPLE = 4.0  # amounts that differ by less are nearly linear in their logarithms


class AmountScale(Stored):
    origin: float  # the first amount
    unit: float = 0.0  # the first difference from it; 0 while every amount has been the same
    low: float = 0.0  # the range, less `origin`
    high: float = 0.0
    count: int = 0

    def target(self, amount: float) -> float:
        self.count += 1
        # At first the range says little, and an amount may be several times the first.
        least = abs(self.origin) * (256 / self.count**2 if self.count < 64 else 0 if self.unit else 1 / 8)
        reach = REACH * max(self.high - self.low, least) or math.inf
        offset = min(max(amount - self.origin, self.low - reach), self.high + reach)
        self.low = min(self.low + NARROWING * (offset - self.low), offset)
        self.high = max(self.high + NARROWING * (offset - self.high), offset)
        self.unit = self.unit or abs(offset)
        return self.recalled(self.origin + offset)

    def recalled(self, amount: float) -> float:
        """The target of an amount that was taken in before."""
        offset = min(max(amount - self.origin, self.low), self.high)
        return min(max(offset / self.unit, -LARGEST_TARGET), LARGEST_TARGET) if self.unit else 0.0

    @property
    def has_only_gains(self) -> bool:
        return self.origin + min(self.low, 0) > 0

    @property
    def spans_multiples(self) -> bool:
        """Whether the largest gain is several times the smallest."""
        return MULTIPLE * (self.origin + self.low) < self.origin + self.high
