"""Which partition has a decision.

An id's **place** is given by jump consistent hashing (Lamping and Veach 2014). As the partitions grow in
number, an id jumps only to a new one, and seldom. So the places that it can ever have had are few, about
ln(partitions), and they are known without any history.
"""

from typing import Self

import msgspec
from msgspec import Struct
from xxhash import xxh3_64_intdigest

from driftarm_policies.config import BanditConfig

FIRST = 0  # the partition that has whatever decisions share: budgets, caps, sticky keys, imports and restarts
SPARE_SECONDS = 60  # for clocks that differ, and calls that are slow


def places_of(decision_id: str, partitions: int) -> list[int]:
    """Its place, and then those that it had among fewer partitions. The last is always `FIRST`."""
    places, state = [FIRST], xxh3_64_intdigest(decision_id.encode()) if partitions > 1 else 0
    while places[0] < partitions - 1:
        state = (state * 2862933555777941757 + 1) % 2**64
        if (jump := int((places[0] + 1) * 2**31 / ((state >> 33) + 1))) >= partitions:
            break
        places.insert(0, jump)
    return places


class Repartitioning(Struct, frozen=True):
    """When `partitions` is raised, records stay where they are. An id may be in use there until it `ends`."""

    fewest: int = 1  # partitions, while any such record was made
    ends: float = 0.0  # in seconds since 1970
    longest_window: float = 0.0  # that the bandit has ever had, since a record keeps its own

    @classmethod
    def read(cls, stored: bytes | None) -> Self:
        return msgspec.json.decode(stored, type=cls) if stored else cls()

    def after(self, old: BanditConfig, new: BanditConfig, now: float) -> "Repartitioning":
        window = max(self.longest_window, old.rules.window, new.rules.window)
        if new.partitions <= old.partitions:
            return Repartitioning(self.fewest, self.ends, window)
        fewest = self.fewest if now < self.ends else old.partitions
        return Repartitioning(fewest, now + 2 * window + SPARE_SECONDS, window)

    def places_in_use(self, decision_id: str, partitions: int, now: float) -> list[int]:
        """Its place, and then any earlier ones that may still have its record."""
        places = places_of(decision_id, partitions)
        oldest = places_of(decision_id, self.fewest)[0] if now < self.ends else places[0]
        return [place for place in places if place >= oldest]
