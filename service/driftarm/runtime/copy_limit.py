"""One bound, in bytes, on the copies of bandits that a worker keeps for deciding and for learning."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, get_args

import msgspec

from driftarm.runtime import metrics
from driftarm_policies.engine.snapshot import Snapshot
from driftarm_policies.state import Table

COPY_OVERHEAD = 16_000  # bytes, for a copy's configuration and bookkeeping
ARRAY_OVERHEAD = 150  # bytes, for an array's header
ROW_OVERHEAD = 16  # bytes, for a row's clock and its slots in a hash table
OBJECT_RATIO = 4  # about how much larger Python's objects are than their MessagePack

Purpose = Literal["deciding", "learning"]


class _Held(NamedTuple):
    size: int
    evict: Callable[[str], None]


class CopyLimit:
    """The least recently used copies go first.

    The latest bandit whose copies are too large to fit by themselves is kept on top of the bound. Otherwise
    it would push out all the others, and their next request would push it out in turn.
    """

    def __init__(self, limit_bytes: float) -> None:
        self._limit, self._total = limit_bytes, 0
        self._held: OrderedDict[tuple[str, Purpose], _Held] = OrderedDict()
        self._oversized: str | None = None

    def hold(self, bandit: str, purpose: Purpose, size: int, evict: Callable[[str], None]) -> None:
        """Count a new or changed copy. If it must go later, `evict` is called with the bandit's name."""
        self._total += size - self._size(bandit, purpose)
        self._held[bandit, purpose] = _Held(size, evict)
        self.touch(bandit, purpose)
        if self._size_of_both(bandit) > self._limit:
            previous, self._oversized = self._oversized, bandit
            if previous and previous != bandit:
                for each in get_args(Purpose):
                    if self._size_of_both(previous) > self._limit:
                        self._evict(previous, each)
        spared = self._size_of_both(self._oversized) if self._oversized else 0
        if spared <= self._limit:
            self._oversized, spared = None, 0
        while self._total - spared > self._limit:
            self._evict(*next(key for key in self._held if key[0] != self._oversized))
        metrics.CACHE_BYTES.set(self._total)

    def touch(self, bandit: str, purpose: Purpose) -> None:
        self._held.move_to_end((bandit, purpose))

    def release(self, bandit: str, purpose: Purpose) -> None:
        if held := self._held.pop((bandit, purpose), None):
            self._total -= held.size
            metrics.CACHE_BYTES.set(self._total)

    def _evict(self, bandit: str, purpose: Purpose) -> None:
        if held := self._held.get((bandit, purpose)):
            self.release(bandit, purpose)
            held.evict(bandit)
            metrics.CACHE_EVICTIONS.inc()

    def _size(self, bandit: str, purpose: Purpose) -> int:
        held = self._held.get((bandit, purpose))
        return held.size if held else 0

    def _size_of_both(self, bandit: str) -> int:
        return self._size(bandit, "deciding") + self._size(bandit, "learning")


def copy_size(snapshot: Snapshot[Any]) -> int:
    """Roughly the bytes that a copy takes. No array is read, so a large model takes no longer to size."""
    size = COPY_OVERHEAD

    def count(value: Any) -> None:
        nonlocal size
        for array in value.columns.values() if isinstance(value, Table) else (value,):
            size += ARRAY_OVERHEAD + array.nbytes
        if isinstance(value, Table):
            size += ROW_OVERHEAD * len(value)

    plain = msgspec.msgpack.encode(snapshot, enc_hook=count)  # the quickest way to walk the structures
    return size + OBJECT_RATIO * len(plain)
