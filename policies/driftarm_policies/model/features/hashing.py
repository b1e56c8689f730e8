"""A bounded table in which compiled loops look up keys of 64 bits."""

from typing import Any, NamedTuple, Self

import numpy as np

from driftarm_policies.arrays import Indices
from driftarm_policies.jit.compiled import inlined, start_loading, subroutine, threaded
from driftarm_policies.state import Stored, Table

PROBES = 48  # the rows in which a key may be, from the one that its hash names
FIRST_LENGTH = 32
LARGE_LENGTH = 2**14  # rows, from which doubling takes milliseconds
ABSENT = -1
NO_LIMIT = 2**62
KEY, LAST_USED = range(2)  # the columns of an index. A free row was last used in round 0.


class Writing(NamedTuple):
    """For a loop that claims rows. It sets `touched` to `clock` for each, and adds at most `room` keys."""

    touched: Indices
    clock: int
    room: int


class HashTable(Stored):
    """Open addressing. It doubles up to `limit` rows, and then the least recently used keys give way."""

    table: Table  # `index`, and a row of `values` for each key
    limit: int
    count: int = 0

    @classmethod
    def empty(cls, width: int, *, limit: int, dtype: Any = np.float64) -> Self:
        index = np.zeros((FIRST_LENGTH, 2), np.int64)
        return cls(Table(index=index, values=np.zeros((FIRST_LENGTH, width), dtype)), limit)

    def arrays(self) -> tuple[Indices, Any]:
        columns = self.table.columns
        return columns["index"], columns["values"]

    def reserve(self, keys: int) -> None:
        """Make room for this many more keys, as far as the limit allows."""
        length = len(self.table)
        if 2 * (self.count + keys) <= length or length >= self.limit:
            return
        index, values = self.arrays()
        self.count = int(np.count_nonzero(index[:, LAST_USED]))
        length = min(max(1 << (2 * (self.count + keys)).bit_length(), length), self.limit)
        self.table = Table(
            index=np.zeros((length, 2), np.int64), values=np.zeros((length, values.shape[1]), values.dtype)
        )
        self.table.touch(_move(index, values, *self.arrays()))

    @property
    def will_soon_grow(self) -> bool:
        """Whether it is large, and an eighth more keys would make it double."""
        length = len(self.table)
        return LARGE_LENGTH <= length < min(2 * (self.count + self.count // 8), self.limit)

    def grow_early(self) -> None:
        self.reserve(self.count // 8)

    @property
    def is_full(self) -> bool:
        """Whether keys are giving way to others."""
        return self.count >= self.limit

    def writing(self, keys: int) -> Writing:
        """With room for at least this many. Afterwards, add those that were new to `count`."""
        self.reserve(keys)
        table, length = self.table, len(self.table.touched)
        table.clock += 1
        return Writing(
            table.touched, table.clock, length // 2 - self.count if length < self.limit else NO_LIMIT
        )

    def wrote(self, rows: Indices | int, added: int) -> None:
        self.table.touch(rows)
        self.count += added


@inlined
def combine(first: int, second: int) -> int:
    """A key for an ordered pair of keys. The multipliers are odd, and the shift mixes high bits into low."""
    key = (first * 0x2545F4914F6CDD1D + second) * 0x5851F42D4C957F2D
    return key ^ ((key >> 32) & 0xFFFFFFFF)


@inlined
def find(index: Indices, key: int) -> int:
    """The key's row, or `ABSENT`."""
    for probe in range(PROBES):
        row = (key + probe) & (len(index) - 1)
        if not index[row, LAST_USED]:
            break
        if index[row, KEY] == key:
            return row
    return ABSENT


@inlined
def claim(index: Indices, values: Any, key: int, now: int) -> tuple[int, int]:
    """The key's row, and the round in which it was last used. A new key gets a row of zeros, and round 0."""
    row = key & (len(index) - 1)
    for probe in range(PROBES):
        other = (key + probe) & (len(index) - 1)
        last_used = index[other, LAST_USED]
        if last_used and index[other, KEY] == key:
            index[other, LAST_USED] = now
            return other, last_used
        if last_used < index[row, LAST_USED]:
            row = other
        if not last_used:
            break
    index[row, KEY], index[row, LAST_USED] = key, now
    for column in range(values.shape[1]):
        values[row, column] = 0
    return row, 0


@inlined
def prefetch(index: Indices, values: Any, key: int) -> None:
    """Start to load the key's likely row. A large table is mostly out of cache, and loads can overlap."""
    row = key & (len(index) - 1)
    start_loading(index.ctypes.data + row * index.strides[0])
    start_loading(values.ctypes.data + row * values.strides[0])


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


@threaded
def _move(index: Indices, values: Any, new_index: Indices, new_values: Any) -> Indices:
    """Returns the new rows."""
    rows, count = np.empty(len(index), np.int64), 0
    for old in range(len(index)):
        if index[old, LAST_USED]:
            rows[count], _ = claim(new_index, new_values, index[old, KEY], index[old, LAST_USED])
            for column in range(values.shape[1]):
                new_values[rows[count], column] = values[old, column]
            count += 1
    return rows[:count]
