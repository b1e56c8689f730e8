"""The blocks of weights that action ids own. They can be large, so each is stored as a part of its own."""

from itertools import repeat

import numpy as np
from msgspec import Struct

from driftarm_policies.arrays import Array, Indices
from driftarm_policies.model.kalman import FILTERS, ROUND, UPSIDE_CUSUM

MAX_IDS = 20_000
MIN_IDS = 32  # kept however wide the context is
MAX_BYTES = 64 * 2**20


def block_size(width: int) -> int:
    """The numbers in one filter's block of `width` weights."""
    return width * (width + 3) // 2


def empty_blocks(count: int, width: int) -> tuple[Array, Array]:
    """Blocks of `width` weights that know nothing, and their stamps."""
    return np.zeros((count, FILTERS, block_size(width))), np.zeros((count, UPSIDE_CUSUM + 1))


class StoredBlock(Struct, array_like=True):
    id: str
    weights: Array
    stamp: Array


class OwnBlocks:
    """When full, the id that has gone longest without a reward gives way. Row 0 stands for any unseen id."""

    def __init__(self) -> None:
        self.width = 2
        self.weights, self.stamps = empty_blocks(1, self.width)
        self.ids = [""]  # by row
        self.changed: set[int] = set()  # rows, since the last dump
        self._rows: dict[str, int] = {}

    def rows(self, ids: list[str]) -> Indices:
        return np.fromiter(map(self._rows.get, ids, repeat(0)), np.int64, len(ids))

    def widen(self, width: int) -> None:
        if width > self.width:
            self._drop_all_but(_capacity(width))
            self.fit(len(self.ids), width)

    def claim(self, action_id: str) -> int:
        """The row in which `action_id` is about to learn."""
        row = self._rows.get(action_id)
        if row is None:
            if len(self.ids) <= _capacity(self.width):
                self.fit(len(self.ids) + 1, self.width)
            row = int(self.stamps[1 : len(self.ids), ROUND].argmin()) + 1
            self.put(row, StoredBlock(action_id, self.weights[0], self.stamps[0]))
        self.changed.add(row)
        return row

    def clear(self) -> None:
        self._drop_all_but(0)

    def fit(self, count: int, width: int) -> None:
        """Have `count` rows, the first included, of at least `width` weights."""
        while len(self.ids) > count:
            self._vacate(len(self.ids) - 1)
            self.ids.pop()
        if count > len(self.weights) or width > self.width:
            width = max(width, self.width)
            room = max(count, min(count * 3 // 2, _capacity(width) + 1))
            weights, stamps, used = *empty_blocks(room, width), len(self.ids)
            weights[:used, :, : block_size(self.width)] = self.weights[:used]
            stamps[:used] = self.stamps[:used]
            self.weights, self.stamps, self.width = weights, stamps, width
        self.ids += [""] * (count - len(self.ids))

    def get(self, row: int) -> StoredBlock:
        return StoredBlock(self.ids[row], self.weights[row], self.stamps[row])

    def put(self, row: int, block: StoredBlock) -> None:
        self._vacate(row)
        self.ids[row], self._rows[block.id] = block.id, row
        self.weights[row, :, : block.weights.shape[-1]], self.stamps[row] = block.weights, block.stamp

    def _vacate(self, row: int) -> None:
        if self._rows.get(self.ids[row]) == row:
            del self._rows[self.ids[row]]
        self.weights[row] = self.stamps[row] = 0

    def _drop_all_but(self, count: int) -> None:
        """Keep the `count` most recent ids, moved to the first rows."""
        if len(self.ids) - 1 > count:
            recent = np.sort(np.argsort(-self.stamps[1 : len(self.ids), ROUND])[:count] + 1)
            for row, old_row in enumerate(recent.tolist(), 1):
                if row != old_row:
                    self.put(row, self.get(old_row))
            self.changed.update(range(1, len(self.ids)))
            self.fit(count + 1, self.width)


def _capacity(width: int) -> int:
    return min(max(MAX_BYTES // (8 * FILTERS * block_size(width)), MIN_IDS), MAX_IDS)
