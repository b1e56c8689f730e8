"""The hedged Tsallis-INF master of Foster, Gentile, Mohri and Zimmert (2020), with alpha = 1/2.

The paper sets q_j = 1 / (xi (L_j - b_j + nu))^2, and raises the bias b_j of a base whose probability has
fallen until R / sqrt(q_j) = R sqrt(M) + b_j. That always leaves b_j = R (sqrt(rho_j) - sqrt(M)), so we
find nu and the biases together, as one root (our own derivation).
"""

from typing import Self

import numpy as np

from driftarm_policies.arrays import Array, uniform
from driftarm_policies.state import Stored


class Master(Stored):
    losses: Array  # L: each base's importance-weighted loss
    q: Array  # each base's probability
    rho: Array  # the largest 1 / q so far

    @classmethod
    def over(cls, bases: int) -> Self:
        return cls(np.zeros(bases), uniform(bases), np.full(bases, float(bases)))

    def charge(self, base: int, weighted_loss: float, *, xi: float, hedge: float) -> None:
        """Add to one base's loss, and solve for q again. `hedge` is the paper's R."""
        self.losses[base] += weighted_loss
        kappa = xi * hedge
        c = xi * (self.losses - self.losses.min())
        bias = kappa * np.sqrt(self.rho)
        y = (1 + bias - c).max()
        for _ in range(100):  # Newton's method rises monotonically to the root, in about eight steps
            kept, raised = c + y - bias, (c + y) / (1 + kappa)
            x = np.minimum(kept, raised)
            q = x**-2
            if (excess := q.sum() - 1) < 1e-12:
                break
            y += excess / (2 * q / x / np.where(raised < kept, 1 + kappa, 1)).sum()
        self.q = np.maximum(q / q.sum(), 1e-100)
        self.rho = np.maximum(self.rho, 1 / self.q)
