"""Builds a sparse member that forecasts as the dense model of format 1 did, and about as surely.

Both have a weight for each product of an action term and a context term, but their terms differ. So today's
featurizer is shown made-up values of each old feature, and each old term is written as a sum of today's.
The weights then follow by multiplying matrices.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftarm_policies.arrays import Array, Indices
from driftarm_policies.model.ensemble import MEMORY
from driftarm_policies.model.features.featurizer import Featurizer
from driftarm_policies.model.features.hashing import HashTable, combine
from driftarm_policies.model.sparse.model import SparseModel
from driftarm_policies.model.sparse.priors import GRID, MAX_EVIDENCE, SPARSITY, first_variance
from driftarm_policies.model.sparse.terms import COST, GROUP, HAT, ID, KEY, MAX_COST, PAIR, SHAPE
from driftarm_policies.model.sparse.weights import FILTERS, INTERCEPT_PRIOR
from driftarm_policies.storage.migrations.format_1.old_terms import Knowledge, Translation, translate

MAX_PRODUCTS = 2**18  # those that say most are kept


def sparse_member(known: Knowledge, featurizer: Featurizer) -> SparseModel:
    model = SparseModel(known.probit, noise=known.noise, now=known.seen)
    model.detector.seen = model.detector.settled = known.seen
    if not known.probit:
        explained = known.means**2 * known.precisions
        model.mean, explained[0, 0] = float(known.means[0, 0]), 0
        model.scale = model.variance = known.noise + float(explained.sum() / (known.precisions[0, 0] or 1))
    # Which features are paired depends on which matter, and that is known only after a first pass.
    for _ in range(2):
        context = translate(known.context, known.means.shape[1], featurizer, model.groups, of_action=False)
        action = translate(
            known.action, len(known.means) - len(known.ids), featurizer, model.groups, of_action=True
        )
        _fill(model, known, context, action)
    return model


def _fill(model: SparseModel, known: Knowledge, context: Translation, action: Translation) -> None:
    def translated(old: Array, of_action: Array, of_context: Array) -> Array:
        return np.vstack([of_action.T @ old[: len(of_action)], old[len(of_action) :]]) @ of_context

    means = translated(known.means, action.means, context.means)
    precisions = translated(known.precisions, action.precisions, context.precisions)
    ids = np.zeros((len(known.ids), action.keys.shape[1]), np.int64)
    ids[:, KEY], ids[:, GROUP] = known.ids, ID
    actions, peers = np.vstack([action.keys, ids]), np.append(action.peers, [action.id_peers] * len(ids))
    precisions[actions[:, [COST]] + context.keys[:, COST] > MAX_COST] = 0
    worth = (precisions * (means**2 + model.scale * GRID[-1])).ravel()
    kept = np.flatnonzero(worth > 1e-9)
    if len(kept) > MAX_PRODUCTS:
        kept = np.sort(kept[np.argpartition(-worth[kept], MAX_PRODUCTS)[:MAX_PRODUCTS]])
    a, c = np.unravel_index(kept, means.shape)
    mean, precision, left, right = means[a, c], precisions[a, c], context.keys[c], actions[a]
    # The old model had no pairs. Their weights start at 0, but not so surely that they stay there.
    precision[(left[:, SHAPE] == PAIR) | (right[:, SHAPE] == PAIR)] *= min(MEMORY / known.seen, 1)

    is_rule = (left[:, SHAPE] == PAIR) & (right[:, GROUP] == ID)
    keys = _combine(left[:, GROUP], np.where(is_rule, right[:, KEY], right[:, GROUP]))
    groups, first, group = np.unique(keys, return_index=True, return_inverse=True)
    peers = context.peers[c] * peers[a]
    rows = _group_rows(group, peers[first], mean / model.scale**0.5, precision * model.scale)
    prior, is_hat = rows[group, -1], (c == 0) & (right[:, SHAPE] == HAT)
    prior[is_hat] = [first_variance(each) for each in peers[is_hat]]
    prior[(c == 0) & (a == 0)] = INTERCEPT_PRIOR
    shift = mean * (precision + 1 / (model.scale * prior))
    values = np.repeat(np.column_stack([precision, shift]), FILTERS, axis=1).astype(np.float32)
    model.weights = _table(_combine(left[:, KEY], right[:, KEY]), values, model.weights.limit, model.now)
    model.groups = _table(groups, rows, model.groups.limit, model.now)


def _group_rows(group: Indices, peers: Array, mean: Array, precision: Array) -> Array:
    """Rows as `sparse/priors.py` keeps them, for weights that must come out with these means.

    The smaller a group's prior, the larger the shifts that give those means, and shifts are evidence for a
    large prior. Bisection finds where the two agree. From anywhere else, learning would run away.
    """
    ratios = GRID[:, None] * precision
    costs = np.column_stack([np.bincount(group, each) for each in np.log1p(ratios)])
    start = np.minimum(np.log(peers[:, None] ** -SPARSITY / GRID), 0) - costs / 2
    gains = GRID[:, None] * mean**2 / (1 + ratios) / 2
    # The evidence is a quadratic in 1 / prior, so each group needs only three sums.
    sums = np.array(
        [[np.bincount(group, each * precision**n) for each in gains] for n in (2, 1, 0)]
    ).swapaxes(1, 2)
    low, high = np.full(len(peers), GRID[-1]), np.full(len(peers), GRID[0])
    for _ in range(12):
        prior = np.sqrt(low * high)
        logs = start + sums[0] + (2 * sums[1] + sums[2] / prior[:, None]) / prior[:, None]
        logs = np.maximum(logs - logs.max(axis=1, keepdims=True), -MAX_EVIDENCE)
        is_low = np.average(np.broadcast_to(GRID, logs.shape), 1, np.exp(logs)) > prior
        low, high = np.where(is_low, prior, low), np.where(is_low, high, prior)
    return np.column_stack([logs, prior])


def _table(keys: Indices, values: NDArray[Any], limit: int, now: int) -> HashTable:
    return HashTable.of(np.column_stack([keys, np.full(len(keys), now)]), values, limit=limit)


_combine: Any = combine  # as Python, it takes arrays
