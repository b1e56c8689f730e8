"""The weights that each action id has to itself, as the rows of a table."""

from typing import Self

import numpy as np

from driftarm_policies.arrays import Indices
from driftarm_policies.jit.compiled import compiled
from driftarm_policies.model.dense.kalman import ROUND, STAMP_LENGTH
from driftarm_policies.model.dense.packed import packed_size
from driftarm_policies.model.dense.priors import FILTERS
from driftarm_policies.state import Stored, Table

MAX_IDS = 20_000
MIN_IDS = 32  # kept however wide the context is
MAX_BYTES = 64 * 2**20


class ActionWeights(Stored):
    """When full, the id that has gone longest without a reward gives way. Row 0 stands for any unseen id."""

    table: Table  # each id's hash, its packed weights in every filter, and its stamp
    width: int  # the weights that an id has in one filter
    count: int = 1  # the rows in use

    @classmethod
    def empty(cls, width: int = 2) -> Self:
        return cls(_table(1, width), width)

    def rows(self, ids: Indices) -> Indices:
        return _find(self.table.columns["key"], self.count, ids)

    def claim(self, ids: Indices) -> Indices:
        """The rows in which these ids are about to learn. An id gets row 0 if all the others are in use."""
        rows = self.rows(ids)
        for place in (rows == 0).nonzero()[0]:
            rows[place] = self.rows(ids[place : place + 1])[0] or self._new_row(ids[place], rows)
        self.table.touch(rows)
        return rows

    def widen(self, width: int) -> None:
        """Wider rows are larger, so only the most recent ids may still fit."""
        if width > self.width:
            old, latest_first = self.table, np.argsort(-self.table["stamp"][1 : self.count, ROUND])
            kept = np.append(0, np.sort(latest_first[: _capacity(width)]) + 1)
            self.table = new = _table(len(kept), width)
            new["key"][:], new["stamp"][:] = old["key"][kept], old["stamp"][kept]
            new["weights"][:, :, : packed_size(self.width)] = old["weights"][kept]
            new.touch(slice(1, None))
            self.width, self.count = width, len(kept)

    def _new_row(self, key: int, in_use: Indices) -> int:
        table, capacity = self.table, _capacity(self.width)
        if self.count <= capacity:
            row, self.count = self.count, self.count + 1
            if row == len(table):
                table.grow(max(self.count, min(self.count * 3 // 2, capacity + 1)))
        else:
            last_learned = table["stamp"][: self.count, ROUND].copy()
            last_learned[0] = last_learned[in_use] = np.inf
            if not (row := int(last_learned.argmin())):
                return 0
        table["key"][row], table["weights"][row], table["stamp"][row] = key, 0, 0
        return row


def _table(length: int, width: int) -> Table:
    return Table(
        key=np.zeros(length, np.int64),
        weights=np.zeros((length, FILTERS, packed_size(width))),
        stamp=np.zeros((length, STAMP_LENGTH)),
    )


def _capacity(width: int) -> int:
    return min(max(MAX_BYTES // (8 * FILTERS * packed_size(width)), MIN_IDS), MAX_IDS)


@compiled
def _find(keys: Indices, count: int, wanted: Indices) -> Indices:
    """Each wanted key's row, or 0. A sum vectorises where a search that stops early would not."""
    rows = np.zeros(len(wanted), np.int64)
    for i, key in enumerate(wanted):
        found = 0
        for row in range(count):
            found += row * (keys[row] == key)
        rows[i] = found
    return rows
