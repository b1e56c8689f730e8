"""Polynomial terms for the points of an interval."""

from typing import Self

import numpy as np
from msgspec import Struct
from numpy.polynomial.legendre import legvander

from driftarm_policies.arrays import Array
from driftarm_policies.protocol.offer import Powers
from driftarm_policies.protocol.terms import Terms

OVERHANG = 0.25  # how far an interval may reach past its frame, as a share of the frame's width


class Frame(Struct, array_like=True, frozen=True):
    """The range that is mapped to [-1, 1]. It outlasts a request, so terms stay put as bounds move."""

    low: float
    high: float

    @classmethod
    def round(cls, interval: Powers, frame: Self | None) -> Self:
        """`frame` if it will do for `interval`, or else one that holds them both."""
        if frame is None:
            return cls(interval.low, interval.high)
        margin = OVERHANG * (frame.high - frame.low)
        if frame.low - margin <= interval.low and interval.high <= frame.high + margin:
            return frame
        return cls(min(frame.low, interval.low), max(frame.high, interval.high))

    def terms(self, degree: int) -> Terms:
        """A name for each power. Another frame's powers are other terms, and are learned afresh."""
        return [(f"(action^{power} on {self.low!r} to {self.high!r})", "") for power in range(1, degree + 1)]

    def basis(self, points: Array, degree: int) -> Array:
        """Legendre polynomials, from the constant up. Over the frame they are uncorrelated, and of size 1."""
        u = (2 * points - self.low - self.high) / (self.high - self.low or 1)
        return np.asarray(
            legvander(u, degree) * np.sqrt(2 * np.arange(degree + 1) + 1), np.float64, order="C"
        )
