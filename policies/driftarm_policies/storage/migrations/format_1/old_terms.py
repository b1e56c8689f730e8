"""Made-up values of the features that the dense model of format 1 knew, and its terms as sums of today's."""

import re
from collections import defaultdict
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from driftarm_policies.api.limits import MIN_EMBEDDING_LENGTH
from driftarm_policies.arrays import Array, Indices
from driftarm_policies.model.design.vocabulary import LINE, is_essential
from driftarm_policies.model.features.featurizer import Featurizer
from driftarm_policies.model.features.hashing import HashTable
from driftarm_policies.model.features.quantiles import SAMPLE_SIZE
from driftarm_policies.model.reward_model import RewardModel
from driftarm_policies.model.sparse.terms import GROUP, HAT, ID, KEY, PAIR, PEERS, SHAPE, SIZE, expand
from driftarm_policies.offers.terms import Term, Terms
from driftarm_policies.storage.migrations.encoders import OLD_CURVE
from driftarm_policies.storage.migrations.plain import Plain, array

CURVE_SIZE = 0.38
EMBEDDING_DRAWS = 512
CONTEXT_DRAWS = 1_024  # several for each of the 256 terms that a context could have
NORMAL_SCORES = np.array([NormalDist().inv_cdf((i + 0.5) / SAMPLE_SIZE) for i in range(SAMPLE_SIZE)])
HAT_SIZE = 0.05  # in a fit, so that hats take only what a line cannot: they meet fewer terms


class OldFeature(NamedTuple):
    values: list[Term]
    indices: list[int]  # of its old terms. Any curves are last.
    terms: Array  # those terms, for each value
    curves: int = 0
    coordinates: Indices | None = None  # those it read, of an embedding that may not have fitted whole

    @property
    def is_number(self) -> bool:
        """Or an embedding. Otherwise it is a category."""
        return not isinstance(self.values[0][1], str)


class Knowledge(NamedTuple):
    """What the dense model knew of named actions. A precision is what the data added to the prior's."""

    probit: bool
    seen: int
    noise: float
    context: list[OldFeature]
    action: list[OldFeature]
    ids: Indices
    means: Array  # a row for each action term and then each id, and a column for each context term
    precisions: Array  # likewise
    own_precisions: Array  # for each id, the whole matrix over the context's terms


class Translation(NamedTuple):
    """Today's terms of one side, with the constant first. The matrices have a row for each old term."""

    keys: Indices  # as in `SparseTerms`
    peers: Array
    id_peers: float
    means: Array  # the old term, as a sum of today's
    precisions: Array  # what its data say of each of today's


def old_features(vocabulary: Plain, gram: Array, rng: np.random.Generator) -> list[OldFeature]:
    features, numbers = [], {}
    is_full = len(array(vocabulary["slots"]["born"])) >= vocabulary["slots"]["capacity"]
    for name, (indices, (_, mean, deviation, *_), _) in vocabulary["features"].items():
        categories = {key: index for key, index in indices.items() if isinstance(key, str)}
        if categories and not is_essential(name):
            values: Terms = [(name, key) for key in categories]
            features.append(OldFeature(values, [*categories.values()], np.eye(len(values))))
        if LINE in indices:
            numbers[name] = indices, mean, deviation

    def numeric(name: str, names: list[str]) -> OldFeature:
        indices, means, deviations = zip(*map(numbers.pop, names), strict=True)
        lines = [each[LINE] for each in indices]
        is_embedding = len(names) > 1
        z = (
            _correlated(gram[np.ix_(lines, lines)], rng)
            if is_embedding
            else rng.permutation(NORMAL_SCORES)[:, None]
        )
        values: Terms = [
            (name, row.tobytes() if is_embedding else row.item()) for row in means + z * deviations
        ]
        z = z * np.sign(deviations)
        curves = {i: each[OLD_CURVE] for i, each in enumerate(indices) if OLD_CURVE in each}
        terms = np.column_stack([z, CURVE_SIZE * (np.minimum(z[:, [*curves]] ** 2, 4) - 1)])
        return OldFeature(values, [*lines, *curves.values()], terms, len(curves))

    # What is now an embedding was read as separate numbers, for as long as there was room.
    lists = defaultdict[str, list[int]](list)
    for found in filter(None, (re.fullmatch(r"(.*)\[(0|[1-9][0-9]{0,5})\]", name) for name in numbers)):
        lists[found[1]].append(int(found[2]))
    for name, places in lists.items():
        if len(places) >= MIN_EMBEDDING_LENGTH and (is_full or len(places) > max(places)):
            whole = numeric(name, [f"{name}[{i}]" for i in sorted(places)])
            features.append(whole._replace(coordinates=np.sort(places) if is_full else None))
    return features + [numeric(name, [name]) for name in [*numbers]]


def _correlated(gram: Array, rng: np.random.Generator) -> Array:
    """Standard scores that go together as the data's did, so that their components are the data's."""
    sizes = np.sqrt(gram.diagonal().clip(1e-12))
    correlations = gram / np.outer(sizes, sizes)
    np.fill_diagonal(correlations, 1)
    variances, axes = np.linalg.eigh(correlations)
    draws = rng.normal(size=(EMBEDDING_DRAWS // 2, len(gram))) * np.sqrt(variances.clip(0)) @ axes.T
    return np.stack([draws, -draws], axis=1).reshape(-1, len(gram))  # so that their mean is exact


def show(model: RewardModel, context: list[OldFeature], action: list[OldFeature]) -> None:
    """Give it the features' scales and dimensions, unless it has seen enough real values."""
    featurizer, sides = model.featurizer, {"context": context, "action": action}
    if featurizer.now >= SAMPLE_SIZE:
        sides = {
            side: [each for each in features if each.coordinates is not None]
            for side, features in sides.items()
        }
    featurizer.coordinates |= {
        f"{side} {each.values[0][0]}": each.coordinates
        for side, features in sides.items()
        for each in features
        if each.coordinates is not None
    }
    for turn in range(EMBEDDING_DRAWS):
        requests = [_request(features, turn) for features in sides.values()]
        if turn >= SAMPLE_SIZE:  # only an embedding needs more
            requests = [[term for term in terms if isinstance(term[1], bytes)] for terms in requests]
        if requests[0]:
            featurizer.learn([[requests[0], [], []]])
        if requests[1]:  # apart from the context, since the product of their embeddings would be made up
            featurizer.learn([[[], [], requests[1]]])
    if model.projection and sides["context"]:
        for turn in range(SAMPLE_SIZE):
            model.projection.learn(featurizer.encode([[_request(context, turn)]]))


def made_up_contexts(known: Knowledge) -> tuple[list[Terms], Array]:
    """With their old terms. A category is absent from half, so that a fit can tell it from the constant."""
    rng, contexts = np.random.default_rng(0), [Terms() for _ in range(CONTEXT_DRAWS)]
    old = np.zeros((CONTEXT_DRAWS, known.means.shape[1]))
    old[:, 0] = 1
    for feature in known.context:
        rows = rng.permutation(CONTEXT_DRAWS)[: CONTEXT_DRAWS if feature.is_number else CONTEXT_DRAWS // 2]
        places = np.arange(len(rows)) % len(feature.values)
        old[rows[:, None], feature.indices] = feature.terms[places]
        for row, place in zip(rows, places, strict=True):
            contexts[row].append(feature.values[place])
    return contexts, old


def translate(
    features: list[OldFeature], width: int, featurizer: Featurizer, groups: HashTable, *, of_action: bool
) -> Translation:
    def read(terms: Terms) -> tuple[Indices, Array]:
        entries = featurizer.encode([[[], terms] if of_action else [terms]])
        keys, values, ends, _ = expand(entries, np.zeros(int(of_action), np.int64), *groups.arrays())
        rows = slice(ends[0] if of_action else 0, ends[-1])
        return keys[rows], values[rows]

    # A term's cost and peers depend on the features beside it, so they come from whole requests.
    rng = np.random.default_rng(0)
    whole = [
        read([each.values[rng.integers(len(each.values))] for each in features])
        for _ in range(2 * SAMPLE_SIZE)
    ]
    keys, values = map(np.concatenate, zip(*whole, strict=True))
    _, first = np.unique(keys[:, GROUP], return_index=True)
    kinds = {keys[i, GROUP]: (keys[i], values[i, PEERS]) for i in first}
    constant = np.eye(width, 1)
    pairs, sizes = _design([(k[k[:, SHAPE] == PAIR], v[k[:, SHAPE] == PAIR]) for k, v in whole])
    found = [(pairs, np.zeros((width, len(pairs))), constant * (sizes**2).mean(axis=0))]

    offsets, own = constant.copy(), slice(1 + of_action, None)  # after the constant, and an action's id
    for feature in features:
        alone = (read([value]) for value in feature.values)
        terms, sizes = _design([(k[own], v[own]) for k, v in alone])
        means, precisions = np.zeros((2, width, len(terms)))
        means[feature.indices], offsets[feature.indices, 0] = _fit(feature, terms, sizes)
        # An old term's data are spread over the values that have it. Those of curves are left out.
        squares = feature.terms[:, : len(feature.indices) - feature.curves] ** 2 + 1e-12
        shares = squares / squares.sum(axis=1, keepdims=True) / np.maximum(squares.sum(axis=0), 1)
        precisions[feature.indices[: squares.shape[1]]] = shares.T @ sizes**2
        found.append((terms, means, precisions))

    all_terms, all_means, all_precisions = zip((keys[:1], offsets, constant), *found, strict=True)
    terms, means, precisions = np.vstack(all_terms), np.hstack(all_means), np.hstack(all_precisions)
    peers = np.ones(len(terms))
    for i, group in enumerate(terms[:, GROUP]):
        if group in kinds:
            terms[i, GROUP:], peers[i] = kinds[group][0][GROUP:], kinds[group][1]
    return Translation(terms, peers, kinds[ID][1] if of_action else 1.0, means, precisions)


def _fit(feature: OldFeature, terms: Indices, sizes: Array) -> tuple[Array, Array]:
    """Each old term as a sum of these, and a constant: today a number's scores have another centre."""
    scales = np.append(np.where(terms[:, SHAPE] == HAT, HAT_SIZE, 1), feature.is_number)
    design = np.c_[sizes, np.ones(len(sizes))] * scales
    fit = np.linalg.lstsq(design, feature.terms, rcond=1e-6)[0].T * scales
    return fit[:, :-1], fit[:, -1]


def _design(read: list[tuple[Indices, Array]]) -> tuple[Indices, Array]:
    """The distinct terms of these lists, and their sizes in each."""
    keys, values = map(np.concatenate, zip(*read, strict=True))
    _, first, columns = np.unique(keys[:, KEY], return_index=True, return_inverse=True)
    sizes = np.zeros((len(read), len(first)))
    sizes[np.repeat(range(len(read)), [len(each) for each, _ in read]), columns] = values[:, SIZE]
    return keys[first], sizes


def _request(features: list[OldFeature], turn: int) -> Terms:
    return [feature.values[turn % len(feature.values)] for feature in features]
