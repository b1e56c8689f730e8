"""A bounded table in which compiled loops look up keys of 64 bits.

It is laid out as Python's dict is. Rows are dense, in the order in which their keys came, and a separate
array of slots leads to them. Only the rows are stored, and they never move. So a table that has doubled is
neither written to Redis again nor read from it, and each reader fills its own slots.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from driftarm_policies.arrays import Indices
from driftarm_policies.jit.compiled import compiled, inlined, start_loading, subroutine
from driftarm_policies.state import Stored, Table

FIRST_LENGTH = 32
MAX_LOAD = 0.75  # of the slots, so that every probe soon ends at a free one
LOOK_AHEAD = 16  # rows
CANDIDATES = 16  # rows, of which the least recently used gives way in a full table
ABSENT = -1
KEY, LAST_USED = range(2)  # the columns of `Index.keys`. A free row was last used in round 0.


class Index(NamedTuple):
    """Linear probing. A slot is 0, or has a row's number plus 1, and above that its key's tag."""

    slots: NDArray[np.int32]
    keys: Indices


class Writing(NamedTuple):
    """What `claim` needs."""

    touched: Indices
    clock: int
    # One number: the slots in use. Until the table is full, that is also its first free row. After that, a
    # key that has given way keeps its slot until all are filled afresh.
    filled: Indices
    most: int  # that may be in use


@dataclass(slots=True)
class _Slots:
    index: Index
    filled: Indices
    most: int
    clock: int  # the table's, when they were last brought up to date


class HashTable(Stored):
    """It doubles up to `limit` rows, and then keys that have not been used lately give way."""

    table: Table  # `keys`, and a row of `values` for each
    limit: int

    @classmethod
    def empty(cls, width: int, *, limit: int, dtype: Any = np.float64) -> Self:
        return cls.of(np.zeros((0, 2), np.int64), np.zeros((0, width), dtype), limit=limit)

    @classmethod
    def of(cls, keys: Indices, values: NDArray[Any], *, limit: int) -> Self:
        """As in a dict, a key that is given twice has its last row. Free rows are left out."""
        used = np.flatnonzero(keys[:, LAST_USED])[::-1]
        kept = np.sort(used[np.unique(keys[used, KEY], return_index=True)[1]])[:limit]
        table = Table(keys=keys[kept], values=values[kept])
        table.touch(slice(None))
        table.grow(_power_of_two(len(kept)))
        return cls(table, limit)

    @property
    def count(self) -> int:
        return min(self._slots().filled.item(), len(self.table))

    @property
    def is_full(self) -> bool:
        """Whether keys are giving way to others."""
        return self.count == self.limit

    def arrays(self) -> tuple[Index, Any]:
        return self._slots().index, self.table.columns["values"]

    def writing(self, keys: int) -> Writing:
        """With room for at least this many more. It may replace the `arrays`."""
        table, slots = self.table, self._slots()
        if slots.filled.item() + keys > slots.most:
            table.grow(min(_power_of_two(self.count + keys), self.limit))
            slots = self._new_slots(keys)
        slots.clock = table.clock = table.clock + 1
        return Writing(table.touched, table.clock, slots.filled, slots.most)

    def _slots(self) -> _Slots:
        """With any rows that storage has brought meanwhile."""
        table = self.table
        slots: _Slots | None = table.derived
        if slots and slots.clock == table.clock:
            return slots
        if not slots or slots.index.keys is not table["keys"]:
            return self._new_slots()
        first = 0 if table["keys"][-1, LAST_USED] else slots.filled.item()  # only a full table reuses rows
        rows = first + np.flatnonzero(table.touched[first:] > slots.clock)
        slots.clock = table.clock
        return slots if _fill_slots(slots.index, rows, slots.filled, slots.most) else self._new_slots()

    def _new_slots(self, more_keys: int = 0) -> _Slots:
        table, length = self.table, _power_of_two(int((len(self.table) + more_keys) / MAX_LOAD) + 1)
        index, filled = Index(np.zeros(length, np.int32), table["keys"]), np.zeros(1, np.int64)
        most = len(table) if len(table) < self.limit else int(MAX_LOAD * length)
        _fill_slots(index, np.flatnonzero(index.keys[:, LAST_USED]), filled, most)
        slots = table.derived = _Slots(index, filled, most, table.clock)
        return slots


def _power_of_two(least: int) -> int:
    return max(1 << (least - 1).bit_length(), FIRST_LENGTH)


@inlined
def combine(first: int, second: int) -> int:
    """A key for an ordered pair of keys. The multipliers are odd, and the shift mixes high bits into low."""
    key = (first * 0x2545F4914F6CDD1D + second) * 0x5851F42D4C957F2D
    return key ^ ((key >> 32) & 0xFFFFFFFF)


@inlined
def find(index: Index, key: int) -> int:
    """The key's row, or `ABSENT`."""
    return _probe(index, key)[0]


@inlined
def has_room(writing: Writing, keys: int) -> bool:
    return bool(writing.filled[0] + keys <= writing.most)


@inlined
def claim(index: Index, values: Any, writing: Writing, key: int, now: int) -> tuple[int, int]:
    """The key's row, and the round in which it was last used. A new key gets a row of zeros, and round 0."""
    row, slot = _probe(index, key)
    if row == ABSENT:
        row = writing.filled[0] if writing.filled[0] < len(values) else _stale_row(index, key)
        index.keys[row, KEY], index.keys[row, LAST_USED] = key, 0
        for column in range(values.shape[1]):
            values[row, column] = 0
        _fill(index, slot, row, writing.filled)
    last_used = index.keys[row, LAST_USED]
    index.keys[row, LAST_USED], writing.touched[row] = now, writing.clock
    return row, last_used


@inlined
def prefetch_slot(index: Index, key: int) -> None:
    """A large table is mostly out of cache. Loads overlap if a loop starts them all before it needs any."""
    start_loading(index.slots.ctypes.data + (key & (len(index.slots) - 1)) * index.slots.itemsize)


@inlined
def prefetch_row(index: Index, values: Any, key: int) -> None:
    """That of the key's first slot, which is usually its own."""
    mask = len(index.slots) - 1
    row = (index.slots[key & mask] & mask) - 1
    start_loading(index.keys.ctypes.data + row * index.keys.strides[0])
    start_loading(values.ctypes.data + row * values.strides[0])


@inlined
def _probe(index: Index, key: int) -> tuple[int, int]:
    """The key's row and slot, or else `ABSENT` and the slot that it would take."""
    mask = len(index.slots) - 1
    slot = key & mask
    while index.slots[slot]:
        row = (index.slots[slot] & mask) - 1
        if (index.slots[slot] & ~mask) == _tag(index, key) and index.keys[row, KEY] == key:
            return row, slot
        slot = (slot + 1) & mask
    return ABSENT, slot


@inlined
def _tag(index: Index, key: int) -> int:
    """The bits of a key that its slot has room for. They spare a look at the rows of most other keys."""
    return (key >> 32) & ~(len(index.slots) - 1)


@inlined
def _fill(index: Index, slot: int, row: int, filled: Indices) -> None:
    index.slots[slot] = _tag(index, index.keys[row, KEY]) | (row + 1)
    filled[0] += 1


@compiled
def _fill_slots(index: Index, rows: Indices, filled: Indices, most: int) -> bool:
    """Give a slot to each of these rows that lacks one. Say whether there was room."""
    for i, row in enumerate(rows):
        prefetch_slot(index, index.keys[rows[min(i + LOOK_AHEAD, len(rows) - 1)], KEY])
        found, slot = _probe(index, index.keys[row, KEY])
        if found == ABSENT:
            if filled[0] == most:
                return False
            _fill(index, slot, row, filled)
    return True


@inlined
def _stale_row(index: Index, key: int) -> int:
    """The least recently used of a sample, which is how Redis evicts."""
    stalest = key & (len(index.keys) - 1)
    for candidate in range(1, CANDIDATES):
        row = combine(key, candidate) & (len(index.keys) - 1)
        stalest = row if index.keys[row, LAST_USED] < index.keys[stalest, LAST_USED] else stalest
    return stalest


@subroutine
def first_places(keys: Indices) -> Indices:
    """For each key, the place at which it first occurs."""
    length = FIRST_LENGTH
    while length < 2 * len(keys):
        length *= 2
    places, table = np.empty(len(keys), np.int64), np.zeros(length, np.int64)  # the table has places plus 1
    for i in range(len(keys)):
        row = keys[i] & (length - 1)
        while table[row] and keys[table[row] - 1] != keys[i]:
            row = (row + 1) & (length - 1)
        table[row] = table[row] or i + 1
        places[i] = table[row] - 1
    return places
