"""Polynomial terms for the points of an interval."""

import numpy as np
from numpy.polynomial.legendre import legvander

from driftarm_policies.arrays import Array
from driftarm_policies.protocol.terms import Terms
from driftarm_policies.state import Stored

OVERHANG = 0.25  # how far an interval may reach past its frame, as a share of the frame's width


class Frame(Stored, array_like=True):
    """The range that is mapped to [-1, 1]. It outlasts a request, so terms stay put as bounds move."""

    low: float
    high: float

    def within(self, frame: "Frame | None") -> "Frame":
        """`frame` if it will do for this interval, or else one that holds them both."""
        if frame is None:
            return self
        margin = OVERHANG * (frame.high - frame.low)
        if frame.low - margin <= self.low and self.high <= frame.high + margin:
            return frame
        return Frame(min(frame.low, self.low), max(frame.high, self.high))

    def terms(self, degree: int) -> Terms:
        """A name for each power. Another frame's powers are other terms, and are learned afresh."""
        return [(f"(action^{power} on {self.low!r} to {self.high!r})", "") for power in range(1, degree + 1)]

    def basis(self, points: Array, degree: int) -> Array:
        """Legendre polynomials, from the constant up. Over the frame they are uncorrelated, and of size 1."""
        u = (2 * points - self.low - self.high) / (self.high - self.low or 1)
        return np.asarray(
            legvander(u, degree) * np.sqrt(2 * np.arange(degree + 1) + 1), np.float64, order="C"
        )
