"""What is remembered of each unit: when it last came, and whether the policy has made a difference to it.

Memory is bounded by distinct sampling (Gibbons 2001). Each time that `LEVEL` more units are remembered, only
half as many newcomers are, and each of those stands for twice as many. Only erasure forgets one, so a unit
that passes the test and is not known is new. Every unit's rewards count, whether it is remembered or not.
"""

from msgspec import Struct

from driftarm_policies.rollout.observations import Visit
from driftarm_policies.state import Stored

LEVEL = 250_000


class Unit(Stored, array_like=True, gc=False):
    last: float
    stands_for: int
    has_differed: bool


class Units(Struct):
    """`known` has all that are remembered, or at least those that are about to be asked for."""

    known: dict[int, Unit]
    count: int  # of all

    def meet(self, visit: Visit) -> tuple[int, float | None, bool]:
        """How many units this one stands for, when it last came if ever, and whether it has just differed."""
        key, differs = visit.assignment.unit, visit.assignment.differs
        if not key:
            return 1, None, differs
        if unit := self.known.get(key):
            before = unit.stands_for, unit.last, differs and not unit.has_differed
            unit.last, unit.has_differed = max(unit.last, visit.time), unit.has_differed or differs
            return before
        if key % (stands_for := 1 << self.count // LEVEL):
            return 0, None, False
        self.known[key], self.count = Unit(visit.time, stands_for, differs), self.count + 1
        return stands_for, None, differs

    def forget(self, key: int) -> None:
        self.count -= self.known.pop(key, None) is not None

    def may_have_differed(self, key: int) -> bool:
        return key not in self.known or self.known[key].has_differed
