"""Noticing that the amounts have changed their unit, as when cents are sent for dollars.

It is Page's CUSUM on the logarithm of an amount's size. Only what was not forecast counts, since amounts
also grow when a policy finds a better action. That lets it act on a dozen amounts. `features/units.py` has no
forecast to go by, and needs hundreds of values.
"""

import math

from driftarm_policies.state import Stored

MAX_LOG_RATIO = 2.5  # so that one freak amount is little evidence
ALLOWANCE = 1.5  # a ratio whose logarithm is less than this, as that of 4 is, is left to the filters of drift
THRESHOLD = 12.0
MAX_DOUBLINGS = 6
MEMORY = 256  # amounts


class UnitDetector(Stored):
    count: int = 0  # of amounts in this unit
    log_size: float = 0.0  # the usual logarithm of their size
    growth: float = 0.0  # the evidence that they have become several times larger
    shrinkage: float = 0.0
    last_grew: bool = False
    spells: int = 0  # of amounts that were too large, and have ended

    def observe(self, amount: float, forecast: float) -> bool:
        """Say whether the unit has changed."""
        if not amount:
            return False
        self.count, log_size = self.count + 1, math.log(abs(amount))
        if self.count == 1:
            self.log_size = log_size
        unusual = min(max(log_size - self.log_size, -MAX_LOG_RATIO), MAX_LOG_RATIO)
        self.log_size += unusual / min(self.count + 8, MEMORY)
        unexpected = log_size - math.log(abs(forecast or amount))
        ratio = sorted((unusual, unexpected, 0.0))[1]  # the smaller of the two, if they agree in sign
        self.growth = max(self.growth + ratio - ALLOWANCE, 0)
        self.shrinkage = max(self.shrinkage - ratio - ALLOWANCE, 0)
        # Spells that keep coming are part of the world, so each needs more evidence than the last.
        return bool(max(self.growth, self.shrinkage) > THRESHOLD * 2 ** min(self.spells, MAX_DOUBLINGS))

    def start_again(self, amount: float) -> None:
        """Call it whenever the amounts start again, since a change may be found in another way first."""
        ratio = math.log(abs(amount)) - self.log_size if amount else 0.0
        # Losses also shrink as a policy learns. They were a spell only if they had first grown as suddenly.
        self.spells += ratio < -ALLOWANCE and (amount > 0 or self.last_grew)
        self.count, self.growth, self.shrinkage, self.last_grew = 0, 0.0, 0.0, ratio > ALLOWANCE
