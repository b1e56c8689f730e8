"""Hands what the dense model of format 1 had learned to the members of today's ensemble.

What it knew of vectors and intervals goes to the linear member. What it knew of named actions goes to the
sparse member, and to the per-action one too if ids were all that told the actions apart.
"""

import numpy as np
from msgspec.structs import replace

from driftarm_policies.arrays import Array, Indices
from driftarm_policies.model.dense.bank import KalmanBank
from driftarm_policies.model.dense.kalman import ROUND
from driftarm_policies.model.dense.linear import ACTION_CONSTANT, LinearModel
from driftarm_policies.model.dense.per_action import PerActionModel
from driftarm_policies.model.dense.priors import DRIFT, FILTERS, OFFSET_DRIFT, VARIANCE
from driftarm_policies.model.ensemble import LINEAR, MEMORY, PRIOR_STRENGTH, SPARSE, Ensemble, pull_towards
from driftarm_policies.model.features.featurizer import Featurizer
from driftarm_policies.model.features.projection import Projection
from driftarm_policies.model.local import MAX_IDS
from driftarm_policies.model.reward_model import RewardModel
from driftarm_policies.model.sparse import weights as sparse_weights
from driftarm_policies.storage.migrations.format_1.dense_model import DenseModel, knowledge
from driftarm_policies.storage.migrations.format_1.old_terms import Knowledge, made_up_contexts, show
from driftarm_policies.storage.migrations.format_1.sparse_member import sparse_member

OLD_POWER = -0.25  # by which formats 1 and 2 scaled a context


def hand_over(dense: DenseModel, ensemble: Ensemble, model: RewardModel) -> None:
    """The linear member of `ensemble` has the dense model's encoder and weight. The rest may have learned."""
    encoder, weights = ensemble.linear.encoder, ensemble.weights
    has_linear = dense.detector.seen > 0 and bool(len(encoder.columns.coordinates) or encoder.frame)
    if has_linear:
        ensemble.linear.bank = _linear_bank(dense)
    else:
        ensemble.linear = LinearModel.new(probit=dense.probit)
    # Under format 2 the sparse member learned beside it. One that has earned the lead is kept as it is.
    is_overtaken = weights[LINEAR] < 1 / 2 and ensemble.sparse.now > min(MEMORY, dense.detector.seen / 2)
    heirs = [LINEAR] * (has_linear or not len(dense.ids)) + [SPARSE] * bool(len(dense.ids))
    if len(dense.ids) and not is_overtaken:
        known = knowledge(dense)
        show(model, known.context, known.action)
        ensemble.sparse = sparse_member(known, model.featurizer)
        likeness = _likeness(sparse_weights.DRIFT, _drifts(dense.priors))
        ensemble.sparse.detector.weights = _shares(dense, likeness).sum(axis=1)
        if ensemble.per_action and model.projection and not known.action:
            ensemble.per_action = _per_action_member(dense, known, model.featurizer, model.projection)
    bequest, weights[LINEAR] = weights[LINEAR], 0
    weights[heirs] += bequest / len(heirs)
    if not is_overtaken:
        ensemble.error_products = PRIOR_STRENGTH * pull_towards(weights)


def _linear_bank(dense: DenseModel) -> KalmanBank:
    """Each of today's filters takes the data of an old one that is like it, under its own prior."""
    bank, sources = _empty_bank(dense)
    packed = []
    for m, source in enumerate(sources):
        [mean], [covariance], old = dense.posterior(source, shared=True)
        new = np.append(bank.priors.intercept, np.full(len(old) - 1, bank.priors.filters[m, VARIANCE]))
        # Swapping the priors adds 1 / new - 1 / old to the precision, and leaves precision times mean alone.
        swapped = np.linalg.solve(
            np.eye(len(old)) + covariance * (1 / new - 1 / old), np.c_[covariance, mean]
        )
        packed.append(_packed(swapped[:, -1], np.diag(new) - swapped[:, :-1]))
    bank.shared = np.array([packed])
    return bank


def _per_action_member(
    dense: DenseModel, known: Knowledge, featurizer: Featurizer, projection: Projection
) -> PerActionModel:
    """The old terms and the projection's are fitted to each other, over made-up contexts."""
    member = PerActionModel(_empty_bank(dense)[0], OLD_POWER)
    contexts, old = made_up_contexts(known)
    points = projection.points(featurizer.encode([[terms] for terms in contexts]))[0]
    new = np.c_[np.ones(len(points)), points * member.scale(projection.variance)]
    shared, intercept = known.means[0].copy(), known.means[0, :1] / ACTION_CONSTANT
    shared[0] = 0
    means = (known.means[-len(known.ids) :] + shared) @ (np.linalg.pinv(new.T @ new, 1e-9) @ new.T @ old).T
    new_from_old = np.linalg.pinv(old.T @ old, 1e-9) @ old.T @ new
    precisions = known.noise * new_from_old.T @ known.own_precisions @ new_from_old

    bank, identity = member.bank, np.eye(new.shape[1])
    prior, precision = bank.priors.intercept, known.noise * known.precisions[0, 0] * ACTION_CONSTANT**2
    bank.shared[:] = _packed(intercept, np.array([[prior - 1 / (1 / prior + precision)]]))
    bank.widen_shared(len(identity) + 1)
    bank.own.widen(len(identity) + 1)
    for i in np.argsort(dense.own_stamps[:, ROUND])[-MAX_IDS:]:
        row = bank.own.claim(known.ids[i : i + 1])
        bank.own.table["stamp"][row] = bank.shared_stamp[0]
        for m, prior in enumerate(bank.priors.filters[:, VARIANCE]):
            explained = prior * identity - np.linalg.inv(precisions[i] + identity / prior)
            bank.own.table["weights"][row, m] = _packed(means[i], explained)
    return member


def _empty_bank(dense: DenseModel) -> tuple[KalmanBank, Indices]:
    """A bank with the old one's age, noise and trust in each kind of filter; and each filter's likest."""
    bank = KalmanBank(dense.probit, now=dense.encoder["now"])
    new, old = bank.priors.filters, dense.priors
    shares = _shares(
        dense, _likeness(new[:, VARIANCE], old[:, VARIANCE]) * _likeness(_drifts(new), _drifts(old))
    )
    bank.detector = replace(dense.detector, weights=shares.sum(axis=1), cusums=np.zeros(FILTERS))
    sources = shares.argmax(axis=1)
    bank.noise, bank.shared_stamp[0, ROUND] = dense.noise[sources], bank.now
    return bank, sources


def _packed(mean: Array, explained: Array) -> Array:
    """As `dense/packed.py` lays them out, after an offset that has learned nothing."""
    rows = np.pad(explained, [(1, 0), (1, 1)])
    np.fill_diagonal(rows[1:, 2:], mean)
    return rows[np.tril_indices(len(rows), 1, len(rows) + 1)]


def _shares(dense: DenseModel, likeness: Array) -> Array:
    """Each old filter's weight, shared out among the new ones that are like it."""
    return np.asarray(likeness / likeness.sum(axis=0) * dense.detector.weights)


def _drifts(priors: Array) -> Array:
    """Each filter's drift, counting a little of its offsets', and at least that of the slowest."""
    return np.maximum(priors[:, DRIFT] + priors[:, OFFSET_DRIFT] / 10, 1e-6)


def _likeness(new: Array, old: Array) -> Array:
    return np.asarray(np.exp(-(np.log(new[:, None] / old) ** 2) / 2))
