"""Arithmetic on one set of weights, packed into a flat array.

For each weight in turn, the array has that weight's row of the explained covariance, up to the diagonal, and
then its mean. So a set grows by adding zeros at its end. It is stored as it was when it last learned: `keep`
is the share of each mean that has survived drift since, and the covariance now is
diag(prior) - keep explained keep. Weight 0 is in every score, and index i is weight i + 1.
"""

import math
from typing import NamedTuple

import numpy as np

from driftarm_policies.arrays import Array, Indices
from driftarm_policies.jit.compiled import inlined, subroutine


class Factors(NamedTuple):
    """The arrays of a `Factored` design."""

    columns: Indices
    groups: Indices
    scales: Array
    terms: Array
    novelty: Array


class DesignRow(NamedTuple):
    """One sparse row of a design."""

    indices: Indices
    values: Array


class DesignRows(NamedTuple):
    """A row for each example of a batch, over the same columns."""

    indices: Indices
    values: Array


class Work(NamedTuple):
    """An entry for each weight of a set. The filters take turns with these, which saves making them."""

    x: Array  # its term
    keep: Array
    prior: Array
    kept: Array  # keep times x
    gain: Array  # its covariance with x . weights


def packed_size(width: int) -> int:
    """The length of a packed set of `width` weights."""
    return width * (width + 3) // 2


@subroutine
def given_context(packed: Array, work: Work, design: Factors) -> tuple[Array, Array]:
    """The mean and covariance of weight 0 and of each action term's effect, in this round's context.

    Doing this once makes an action cost the square of its own terms, not of their products with the context.
    """
    columns, groups, scales, terms, _ = design
    keep, prior = work.keep, work.prior
    n = terms.shape[1] + 1
    centre, covariance, half = np.zeros(n), np.zeros((n, n)), np.zeros((n, len(keep)))
    for c in range(-1, len(columns)):
        i, group, scale = (0, 0, 1.0) if c < 0 else (columns[c] + 1, groups[c] + 1, scales[c])
        line, kept, total = packed[_start(i) :], keep[i] * scale, half[group]
        for j in range(i):
            total[j] += kept * line[j]
        centre[group] += kept * line[i + 1]
        covariance[group, group] += prior[i] * scale**2 - kept**2 * line[i]
    for c in range(-1, len(columns)):
        j, other, scale = (0, 0, 1.0) if c < 0 else (columns[c] + 1, groups[c] + 1, scales[c])
        for group in range(n):
            explained = half[group, j] * keep[j] * scale
            covariance[group, other] -= explained
            covariance[other, group] -= explained
    return centre, covariance


@inlined
def project(centre: Array, covariance: Array, terms: Array) -> tuple[float, float]:
    """The mean and variance of one action's score, from what `given_context` returned."""
    mean, variance = centre[0], covariance[0, 0]
    for i in range(len(terms)):
        if terms[i] != 0:
            across = covariance[i + 1, 0] + covariance[i + 1, i + 1] * terms[i] / 2
            across += dot(covariance[i + 1][1:], terms, i)  # as a slice, so that the sum vectorises
            mean, variance = mean + centre[i + 1] * terms[i], variance + 2 * across * terms[i]
    return mean, max(variance, 0.0)


@inlined
def moments(packed: Array, work: Work) -> tuple[float, float]:
    """The mean and variance of x . weights."""
    x, keep, prior, kept, _ = work
    mean = variance = 0.0
    for i in range(len(keep)):
        kept[i] = keep[i] * x[i]
        if x[i] != 0:
            line = packed[_start(i) :]
            variance += prior[i] * x[i] ** 2 - kept[i] * (2 * dot(line, kept, i) + line[i] * kept[i])
            mean += kept[i] * line[i + 1]
    return mean, max(variance, 0.0)


@inlined
def covariances(packed: Array, work: Work) -> tuple[float, float]:
    """The same, and it fills in `work.gain`."""
    x, keep, prior, kept, gain = work
    d, mean = len(keep), 0.0
    for i in range(d):
        line, own = packed[_start(i) :], keep[i] * x[i]
        kept[i] = own
        gain[i] = dot(line, kept, i + 1)
        if own != 0:
            mean += own * line[i + 1]
            for j in range(i):
                gain[j] += line[j] * own
    for i in range(d):
        gain[i] = prior[i] * x[i] - keep[i] * gain[i]
    return mean, max(dot(gain, x, d), 0.0)


@inlined
def absorb(packed: Array, work: Work, step: float, shrink: float) -> None:
    """Age the weights, move their means by step gain, and add shrink gain gain' to what is explained."""
    keep, gain = work.keep, work.gain
    for i in range(len(keep)):
        line, kept, gained = packed[_start(i) :], keep[i], shrink * gain[i]
        for j in range(i + 1):
            line[j] = kept * keep[j] * line[j] + gained * gain[j]
        line[i + 1] = kept * line[i + 1] + step * gain[i]


@subroutine
def cholesky(covariance: Array) -> Array:
    """Unlike numpy's, it takes a singular matrix."""
    root = np.zeros_like(covariance)
    for i in range(len(root)):
        for j in range(i + 1):
            rest = covariance[i, j] - dot(root[i], root[j], j)
            if j == i:
                root[i, i] = math.sqrt(max(rest, 0.0))
            elif root[j, j] > 1e-7:
                root[i, j] = rest / root[j, j]
    return root


@inlined
def dot(left: Array, right: Array, length: int) -> float:
    total = 0.0
    for i in range(length):
        total += left[i] * right[i]
    return total


@inlined
def _start(weight: int) -> int:
    """Where a weight's row begins."""
    return weight * (weight + 3) // 2


@subroutine
def at_work(x: DesignRow, length: int) -> Work:
    rows = np.zeros((5, length))
    work = Work(rows[0], rows[1], rows[2], rows[3], rows[4])
    work.x[0] = 1.0
    for i in range(len(x.indices)):
        work.x[x.indices[i] + 1] = x.values[i]
    return work
