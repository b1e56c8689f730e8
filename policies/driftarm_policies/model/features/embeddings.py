"""An embedding is reduced to its leading principal components, which are learned online.

The components come from incremental PCA (Ross, Lim, Lin and Yang 2008) of the standardised coordinates. We
depart from it in one way: each new basis is rotated to lie as near as it can to the last (orthogonal
Procrustes), so that the weights that a model has learned for the components keep their meaning.
"""

from typing import Self

import numpy as np
from msgspec import field

from driftarm_policies.arrays import Array
from driftarm_policies.model.features.units import UNIT_STATE_LENGTH, unit_change
from driftarm_policies.state import Stored, Table

COMPONENTS = 64
LEADING = 16  # the first components, which always span the directions of most variance
FIRST_BATCH, LARGEST_BATCH = 32, 128  # vectors; batches double from the one to the other
MEMORY = 1_024  # vectors; after this many, older ones fade
THINNING = 16  # and only one vector in this many is taken
CLIP = 6.0  # on a component's score, whose typical size is at most 1


class Components(Stored):
    """Tables hold whatever is as long as the embedding, since most rewards change none of it."""

    batch: Table
    coordinates: Table  # for each: its mean, its deviation, and its entries in the sketch and the basis
    waiting: int = 0  # vectors in the batch
    fitted: int = 0  # vectors in the sketch
    seen: int = 0
    score_scale: float = 0.0  # which gives the leading components a mean variance of 1
    unit_state: Array = field(default_factory=lambda: np.zeros(UNIT_STATE_LENGTH))

    @classmethod
    def of_length(cls, length: int) -> Self:
        shape = length, min(length, COMPONENTS)
        coordinates = Table(
            mean=np.zeros(length), inverse_std=np.zeros(length), sketch=np.zeros(shape), basis=np.zeros(shape)
        )
        return cls(Table(vectors=np.zeros((0, length))), coordinates)

    def project(self, vectors: Array) -> Array:
        """Each row's scores on the components. They are all 0 until the first batch is in."""
        columns = self.coordinates.columns
        standardised = vectors - columns["mean"]
        standardised *= columns["inverse_std"]
        scores: Array = standardised @ columns["basis"]
        scores *= self.score_scale
        return np.minimum(np.maximum(scores, -CLIP, out=scores), CLIP, out=scores)

    def observe(self, vector: Array) -> None:
        if unit_change(self.unit_state, vector.max()) != 1:  # the next batch then replaces the past
            self.waiting = self.fitted = self.seen = 0
        self.seen += 1
        if self.seen > MEMORY and self.seen % THINNING:
            return
        size = min(max(self.fitted, FIRST_BATCH), LARGEST_BATCH)
        self.batch.grow(size)
        self.batch["vectors"][self.waiting] = vector
        self.batch.touch(self.waiting)
        self.waiting += 1
        if self.waiting >= size:
            self._merge(self.batch["vectors"][: self.waiting])
            self.waiting = 0

    def _merge(self, batch: Array) -> None:
        """The sketch is a square root of the covariance, in the embedding's own units."""
        table, ordered = self.coordinates, np.sort(batch, axis=0)
        batch = batch.clip(ordered[1], ordered[-2])  # so that one odd value has no effect
        old_std, std = _inverse(table["inverse_std"]), batch.std(axis=0)
        rate, shift = len(batch) / (self.fitted + len(batch)), batch.mean(axis=0) - table["mean"]
        between = np.sqrt(rate * (1 - rate)) * shift
        within = np.sqrt(rate / len(batch)) * (batch - batch.mean(axis=0))
        root = np.column_stack([np.sqrt(1 - rate) * table["sketch"], within.T, between])
        std = np.sqrt((1 - rate) * old_std**2 + rate * std**2 + between**2)
        table["mean"][:] += rate * shift
        table["inverse_std"][:] = _inverse(np.where(std > 1e-12 * np.abs(table["mean"]), std, 0))

        standardised, count = root * table["inverse_std"][:, None], table["basis"].shape[1]
        variances, mixes = np.linalg.eigh(standardised.T @ standardised)
        variances, mixes = np.maximum(variances[: -count - 1 : -1], 0), mixes[:, : -count - 1 : -1]
        table["sketch"][:] = root @ mixes
        basis = standardised @ mixes * _inverse(np.sqrt(variances) * (variances > 1e-9))
        for band in (slice(LEADING), slice(LEADING, None)):
            table["basis"][:, band] = _aligned(basis[:, band], table["basis"][:, band])
        table.touch(slice(None))
        self.score_scale = float(_inverse(np.sqrt(variances[:LEADING].mean(keepdims=True)))[0])
        self.fitted = min(self.fitted + len(batch), MEMORY)


def _aligned(basis: Array, previous: Array) -> Array:
    """The rotation of `basis` that is nearest to `previous`."""
    if not previous.any():
        return basis
    left, _, right = np.linalg.svd(basis.T @ previous)
    return np.asarray(basis @ left @ right, np.float64)


def _inverse(values: Array) -> Array:
    """1 / x, with 0 for what is too small to invert."""
    return np.asarray(np.divide(1, values, out=np.zeros_like(values), where=values > 1e-150))
