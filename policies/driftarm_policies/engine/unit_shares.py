"""One unit has little say in what is learned, so a crawler's thousand visits cannot undo it.

A unit's visits are not independent of one another. But a bandit may have only a few units, such as stores,
so there is no fixed limit. Each is held to a multiple of what the others have had.
"""

from msgspec import field

from driftarm_policies.maths.golden import golden_fraction
from driftarm_policies.rollout.groups import salted
from driftarm_policies.state import Stored

MEMORY = 256  # rewards
MOST_SAY = 16  # times the rewards of the average other unit
CROWD = 16  # other units. With fewer, a busy one is no oddity.
TRICKLE = 1 / 64  # of its further rewards are learned, so that learning goes on if it is all the traffic
MAX_LIMITED = 32  # units that are remembered


def short_hash(unit: str | int, salt: bytes) -> int:
    """Never 0. It tells recent units apart, and no more."""
    return int.from_bytes(salted(unit, salt)[6:8]) or 1


class UnitShares(Stored):
    recent: list[int] = field(default_factory=list)  # the unit of each reward that was learned, or 0
    # For each unit that has been limited: how many first rewards it has had, and how many were learned.
    limited: dict[int, tuple[int, int]] = field(default_factory=dict)
    draws: int = 0

    def admits(self, unit: int) -> bool:
        """Whether to learn a decision's first reward."""
        is_limited = bool(unit) and self._has_had_its_say(unit)
        is_admitted = not is_limited or self._draw() < TRICKLE
        if is_limited or unit in self.limited:
            own = self.recent.count(unit)
            had, learned = self.limited.pop(unit, (own, own))
            self.limited[unit] = had + 1, learned + is_admitted
            if len(self.limited) > MAX_LIMITED:
                del self.limited[next(iter(self.limited))]
        if is_admitted:
            self.recent.append(unit)
            del self.recent[:-MEMORY]
        return is_admitted

    def admits_amendment(self, unit: int) -> bool:
        """They are thinned as the unit's first rewards were, or its late successes would count for more."""
        had, learned = self.limited.get(unit, (0, 0))
        return had == learned or self._draw() * had < learned

    def _has_had_its_say(self, unit: int) -> bool:
        if (own := self.recent.count(unit)) < MOST_SAY:
            return False
        others = len({*self.recent} - {unit, 0}) + self.recent.count(0)  # a decision with no unit is its own
        return others >= CROWD and own * others > MOST_SAY * (len(self.recent) - own)

    def _draw(self) -> float:
        self.draws += 1
        return golden_fraction(self.draws)
