"""What learned state is made of: structures of plain values and arrays, and tables for what grows large."""

from secrets import token_hex
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from driftarm_policies.arrays import Indices


class Stored(Struct, forbid_unknown_fields=True):
    """The base of every structure in a snapshot.

    A stored field that the code does not know is an error, so a renamed field cannot load as its default.
    """


class Table:
    """Arrays that share their rows, of which one reward changes few.

    Whoever changes rows must `touch` them. Storage can then write only the rows that changed since any
    earlier moment.
    """

    def __init__(self, **columns: NDArray[Any]) -> None:
        self.columns = columns
        self.identity = token_hex(8)  # tells storage this table from one that it has replaced
        self.clock = 0  # counts the calls of `touch`
        self.touched: Indices = np.zeros(len(next(iter(columns.values()))), np.int64)  # each row's last clock
        self.derived: Any = None  # what its user has worked out from the rows, which is not stored

    def __len__(self) -> int:
        return len(self.touched)

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self.columns[column]

    def touch(self, rows: int | slice | Indices) -> None:
        self.clock += 1
        self.touched[rows] = self.clock

    def grow(self, length: int) -> None:
        """Add rows of zeros, up to `length`."""
        if length > len(self):
            self.columns = {name: _extended(column, length) for name, column in self.columns.items()}
            self.touched = _extended(self.touched, length)


def _extended(column: NDArray[Any], length: int) -> NDArray[Any]:
    extended = np.zeros((length, *column.shape[1:]), column.dtype)
    extended[: len(column)] = column
    return extended
