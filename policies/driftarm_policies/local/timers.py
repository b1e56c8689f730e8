"""When each decision is next to be reduced, in memory. The service keeps the same in Redis."""

import itertools
import math
from collections.abc import Container, Iterator, Sequence
from heapq import heappop, heappush

from driftarm_policies.join.delays import LAST_STRATUM


class Timers:
    """Each is in a stratum, and rings ahead of its time by that stratum's lead. Stratum 0 has none."""

    def __init__(self) -> None:
        # Heaps of (time, number, id). The number keeps equal times in the order in which they were set.
        self._heaps: list[list[tuple[float, int, str]]] = [[] for _ in range(LAST_STRATUM + 1)]
        self._numbers, self._leads = itertools.count(), [0.0] * (LAST_STRATUM + 1)
        self._next = math.inf

    def set(self, decision_id: str, time: float, stratum: int) -> None:
        heappush(self._heaps[stratum], (time, next(self._numbers), decision_id))
        self._next = min(self._next, time - self._leads[stratum])

    def cancel(self, ids: Container[str]) -> None:
        self._heaps = [sorted(timer for timer in heap if timer[2] not in ids) for heap in self._heaps]

    def lead_by(self, leads: Sequence[float]) -> None:
        self._leads, self._next = [0.0, *leads], -math.inf

    def ringing(self, now: float) -> Iterator[tuple[str, float]]:
        """Takes them out, earliest first. Gives each one's id, and the time that it was set for."""
        while self._next <= now:
            heads = [
                (heap[0][0] - lead, heap[0][1], heap)
                for heap, lead in zip(self._heaps, self._leads, strict=True)
                if heap
            ]
            self._next, _, heap = min(heads, default=(math.inf, 0, []))
            if self._next <= now:
                time, _, decision_id = heappop(heap)
                yield decision_id, time
