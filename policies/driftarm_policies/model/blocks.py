"""The blocks of weights that action ids own. They can be large, so each is stored as a part of its own."""

import numpy as np
from msgspec import Struct

from driftarm_policies.arrays import Array, Indices
from driftarm_policies.model.kalman import FILTERS, HOPE, ROUND

MAX_IDS = 20_000
MIN_IDS = 32  # kept however wide the context is
MAX_BYTES = 128 * 2**20


def empty_blocks(count: int, width: int) -> tuple[Array, Array]:
    """Blocks of `width` weights that know nothing, and their stamps."""
    return np.zeros((count, FILTERS, width + 1, width)), np.zeros((count, HOPE + 1))


def widened(blocks: Array, width: int) -> Array:
    growth = width - blocks.shape[-1]
    return np.pad(blocks, [(0, 0)] * (blocks.ndim - 2) + [(0, growth), (0, growth)])


class StoredBlock(Struct, array_like=True):
    id: str
    weights: Array
    stamp: Array


class OwnBlocks:
    """When full, the id that has gone longest without a reward gives way. Row 0 stands for any unseen id."""

    def __init__(self) -> None:
        self.weights, self.stamps = empty_blocks(1, 2)
        self.ids = [""]  # by row
        self.changed: set[int] = set()  # rows, since the last dump
        self._rows: dict[str, int] = {}

    @property
    def width(self) -> int:
        return int(self.weights.shape[-1])

    def rows(self, ids: list[str]) -> Indices:
        return np.array([self._rows.get(action_id, 0) for action_id in ids])

    def claim(self, action_id: str, width: int) -> int:
        """The row in which `action_id` is about to learn, with room for `width` weights."""
        if width > self.width:
            self._drop_all_but(_capacity(width))
            self.fit(len(self.ids), width)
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
            weights[:used, :, : self.width + 1, : self.width] = self.weights[:used]
            stamps[:used] = self.stamps[:used]
            self.weights, self.stamps = weights, stamps
        self.ids += [""] * (count - len(self.ids))

    def get(self, row: int) -> StoredBlock:
        return StoredBlock(self.ids[row], self.weights[row], self.stamps[row])

    def put(self, row: int, block: StoredBlock) -> None:
        self._vacate(row)
        width = block.weights.shape[-1]
        self.ids[row], self._rows[block.id] = block.id, row
        self.weights[row, :, : width + 1, :width], self.stamps[row] = block.weights, block.stamp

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
    return min(max(MAX_BYTES // (8 * FILTERS * (width + 1) * width), MIN_IDS), MAX_IDS)
