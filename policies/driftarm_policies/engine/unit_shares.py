"""One unit has little say in what is learned, so a crawler's thousand visits cannot undo it.

A unit's visits are not independent of one another. But a bandit may have only a few units, such as stores,
so there is no fixed limit. Each is held to a multiple of what the others have had.
"""

from msgspec import field
from xxhash import xxh32_intdigest

from driftarm_policies.state import Stored

MEMORY = 256  # rewards
MOST_SAY = 16  # times the rewards of the average other unit
CROWD = 16  # other units. With fewer, a busy one is no oddity.
TRICKLE = (
    64  # past that, one reward in this many is learned. So a unit that is all the traffic is soon heard.
)


def short_hash(unit: str | int) -> int:
    """Never 0. It tells recent units apart, and no more."""
    return 1 + xxh32_intdigest(str(unit).encode()) % (2**16 - 1)


class UnitShares(Stored):
    recent: list[int] = field(default_factory=list)  # the unit of each reward that was learned, or 0
    surplus: int = 0  # rewards of units that had had their say

    def admits(self, unit: int, *, is_amendment: bool) -> bool:
        """Whether to learn a reward. Amendments are thinned as first rewards are, which keeps rates fair."""
        if unit and self._has_had_its_say(unit):
            self.surplus += 1
            if self.surplus % TRICKLE:
                return False
        if not is_amendment:
            self.recent.append(unit)
            del self.recent[:-MEMORY]
        return True

    def _has_had_its_say(self, unit: int) -> bool:
        if (own := self.recent.count(unit)) < MOST_SAY:
            return False
        others = len({*self.recent} - {unit, 0}) + self.recent.count(0)  # a decision with no unit is its own
        return others >= CROWD and own * others > MOST_SAY * (len(self.recent) - own)
