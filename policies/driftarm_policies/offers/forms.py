"""The three forms in which actions are described: named features, vectors, and the points of an interval.

Each form has a `Description` of a whole offer, and a `Choice` that a ticket keeps of the action played.
"""

import math
from typing import ClassVar, Self

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from driftarm_policies.arrays import Array
from driftarm_policies.jit.compiled import compiled
from driftarm_policies.offers.terms import Terms, spelled_numbers

BASELINE, BASELINE_PLACE = "(baseline)", "(baseline's place in the interval)"


class NamedChoice(Struct, tag=0, array_like=True, gc=False):
    """Scales learned from chosen actions alone would collapse once a policy settles on one price. So a
    choice also keeps the numbers of one offered action, drawn uniformly, as its `sample`.
    """

    raw_row: ClassVar[None] = None

    id: str
    context: Terms
    features: Terms
    sample: Terms

    def named_choice(self, quantile: float) -> Self:
        return self


class Named(Struct, tag=0, array_like=True, gc=False):
    """Actions described by their ids and named features, in a context."""

    raw_rows: ClassVar[None] = None
    length: ClassVar[int] = 0

    ids: list[str]
    context: Terms
    features: list[Terms]

    @property
    def count(self) -> int:
        return len(self.features)

    def choose(self, index: int, rng: np.random.Generator) -> NamedChoice:
        sample = self.features[int(rng.random() * len(self.ids))]
        numbers = [term for term in sample if not isinstance(term[1], str)] + spelled_numbers(sample)
        return NamedChoice(self.ids[index], self.context, self.features[index], numbers)

    def among(self, kept: list[int]) -> "Named":
        return Named([self.ids[i] for i in kept], self.context, [self.features[i] for i in kept])

    def named(self) -> Self:
        return self


class VectorChoice(Struct, tag=1, array_like=True, gc=False):
    id: ClassVar[None] = None
    context: ClassVar[Terms] = []

    raw_row: Array  # (1, length)
    summary: Array  # of all the rows offered, since the chosen ones alone would give too narrow a scale

    def named_choice(self, quantile: float) -> None:
        """Vectors are taken as linear, and have no named form."""


class Vectors(Struct, tag=1, array_like=True, gc=False):
    """Actions described by a row of numbers each, and nothing else. Any payoff is the last column."""

    ids: ClassVar[list[str]] = []  # a vector's id carries no weight
    context: ClassVar[Terms] = []

    raw_rows: Array
    length: int  # of the vectors as sent

    @property
    def count(self) -> int:
        return len(self.raw_rows)

    def choose(self, index: int, rng: np.random.Generator) -> VectorChoice:
        return VectorChoice(self.raw_rows[index : index + 1].copy(), summarise(self.raw_rows, index))

    def among(self, kept: list[int]) -> "Vectors":
        return Vectors(self.raw_rows[kept], self.length)

    def at(self, points: Array) -> "Vectors":
        return Vectors(points, points.shape[1])

    def named(self) -> None:
        """Vectors are taken as linear, and have no named form."""


@compiled
def summarise(rows: Array, chosen: int) -> Array:
    """Two rows: each column's mean less the chosen row, and its deviation."""
    count, length = rows.shape
    summary = np.empty((2, length))
    for j in range(length):
        total = squares = 0.0
        for i in range(count):
            offset = rows[i, j] - rows[chosen, j]  # keeps a constant column exact, however large
            total += offset
            squares += offset**2
        summary[0, j] = total / count
        summary[1, j] = math.sqrt(max(squares / count - (total / count) ** 2, 0.0))
    return summary


class Powers(Struct, tag=2, array_like=True, gc=False):
    """An interval's points, as their powers, in a context. With one point, it also serves as the choice."""

    id: ClassVar[None] = None
    ids: ClassVar[list[str]] = []
    raw_row: ClassVar[None] = None
    raw_rows: ClassVar[None] = None
    length: ClassVar[int] = 0

    points: Array
    low: float
    high: float
    degree: int
    context: Terms

    @property
    def count(self) -> int:
        return len(self.points)

    def choose(self, index: int, rng: np.random.Generator) -> Self:
        return self.at(self.points[index : index + 1])

    def at(self, points: Array) -> Self:
        return replace(self, points=points)

    def named(self) -> Named:
        """The points as actions with named features, and no ids."""
        return Named([], self.context, self._features(self.points.tolist()))

    def named_choice(self, quantile: float) -> NamedChoice:
        """`quantile` picks the point of the interval that is the sample of those offered."""
        played, sample = self._features([float(self.points[0]), self.low + quantile * (self.high - self.low)])
        return NamedChoice("", self.context, played, sample)

    def place(self, point: float) -> float:
        """From 0 to 1. It means the same for products whose prices differ widely."""
        return (point - self.low) / (self.high - self.low or 1)

    def _features(self, points: list[float]) -> list[Terms]:
        described: list[Terms] = [
            [("(action)", x), ("(place in the interval)", self.place(x))] for x in points
        ]
        for baseline in [
            value for name, value in self.context if name == BASELINE_PLACE and type(value) is float
        ]:
            for terms, point in zip(described, points, strict=True):
                terms.append(("(distance from the baseline)", distance := self.place(point) - baseline))
                terms += [(BASELINE, "true")] * (not distance)
        return described


Description = Named | Vectors | Powers
Choice = NamedChoice | VectorChoice | Powers
