"""Intervals on the difference between two policies that were scored on the same decisions.

Pairing cancels the noise that the two share. One unit's decisions are not independent, so the variance is
taken between units: the cluster-robust variance of a mean (Liang and Zeger 1986), with Student's t.
"""

import math

import numpy as np
from msgspec import Struct
from xxhash import xxh3_64_intdigest

from driftarm.offline.estimators import Estimate, Z
from driftarm.offline.student_t import critical_value
from driftarm_policies.arrays import Array

MAX_UNITS = 100_000  # later units join these by hash, which bounds memory and keeps the clusters independent
MAX_DEGREES = 1_000  # beyond this, Student's t is as good as normal


class Difference(Struct):
    """The mean reward of `policy`, less that of `against`. One unit alone gives no estimate."""

    policy: str
    against: str
    ips: Estimate | None
    doubly_robust: Estimate | None


class PairedScores:
    """Each cluster's totals: how many decisions it stands for, and then each score."""

    def __init__(self, scores: int) -> None:
        self._units, self._rows = np.zeros((MAX_UNITS, scores + 1)), dict[str, int]()
        # A decision with no unit is a whole cluster, so only its moments are kept.
        self._lone, self._totals, self._products = 0, np.zeros(scores + 1), np.zeros((scores + 1, scores + 1))

    def add(self, scores: Array, unit: str | None, stands_for: float) -> None:
        added = stands_for * np.concatenate([[1.0], scores])
        self._totals += added
        if unit is None:
            self._lone += 1
            self._products += np.outer(added, added)
            return
        if len(self._rows) < MAX_UNITS:
            self._rows.setdefault(unit, len(self._rows))
        self._units[self._rows.get(unit, xxh3_64_intdigest(unit.encode()) % MAX_UNITS)] += added

    def difference(self, first: int, second: int) -> Estimate | None:
        if (clusters := self._lone + len(self._rows)) < 2:
            return None
        total, contrast = float(self._totals[0]), np.zeros(len(self._totals))
        contrast[[first + 1, second + 1]] = 1, -1
        mean = float(self._totals @ contrast) / total
        contrast[0] = -mean  # so that it gives a cluster's residual
        residuals = self._units[: len(self._rows)] @ contrast
        squares = max(float(residuals @ residuals + contrast @ self._products @ contrast), 0.0)
        critical = Z if clusters > MAX_DEGREES else critical_value(0.95, clusters - 1)
        return Estimate(mean, critical * math.sqrt(squares * clusters / (clusters - 1)) / total)
