"""Actions described by a row of numbers each, and nothing else. Any payoff is the last column."""

from typing import ClassVar

import numpy as np
from msgspec import Struct

from driftarm_policies.arrays import Array
from driftarm_policies.features.columns import Design, Factored
from driftarm_policies.features.encoder import Encoder
from driftarm_policies.features.scales import summarise
from driftarm_policies.protocol.terms import Terms


class VectorChoice(Struct, tag=1, array_like=True, gc=False):
    id: ClassVar[None] = None
    context: ClassVar[Terms] = []

    raw_row: Array  # (1, length)
    summary: Array  # of all the rows offered, since the chosen ones alone would give too narrow a scale

    def admit(self, encoder: Encoder) -> Design:
        return encoder.admit_vector(self.raw_row, self.summary)

    def named_choice(self, quantile: float) -> None:
        """Vectors are taken as linear, and have no named form."""


class Vectors(Struct, tag=1, array_like=True, gc=False):
    ids: ClassVar[list[str]] = []  # a vector's id carries no weight
    context: ClassVar[Terms] = []

    raw_rows: Array
    length: int  # of the vectors as sent

    def choose(self, index: int, rng: np.random.Generator) -> VectorChoice:
        return VectorChoice(self.raw_rows[index : index + 1].copy(), summarise(self.raw_rows, index))

    def at(self, points: Array) -> "Vectors":
        return Vectors(points, points.shape[1])

    def encode(self, encoder: Encoder) -> Factored:
        return encoder.vectors(self.raw_rows)

    def geometry(self) -> Array:
        return self.raw_rows

    def dimension(self, columns: int) -> int:
        return int(self.raw_rows.shape[1])

    def named(self) -> None:
        """Vectors are taken as linear, and have no named form."""
