"""Worlds of numbers: thresholds, interactions, correlations, and many that are of no use."""

import numpy as np
from scipy.special import expit

from benchmarks.production.worlds.draws import bare, coins, lexicon
from driftarm_policies.simulation.worlds import Round


def couriers(rng, rounds):
    """Whether a parcel is on time depends on rush hours, limits of range and weight, and the district."""
    fleet = bare("walker", "bicycle", "scooter", "van", "metro", "partner")
    districts, access = lexicon(rng, 9), rng.normal(0, 0.5, (9, len(fleet)))
    reach, capacity = rng.uniform(0.8, 1.2, len(fleet)) * [1.5, 4, 9, 99, 12, 99], [4, 7, 12, 99, 3, 20]
    for t in range(rounds):
        hour, district, rains = t // 11 % 24, rng.integers(len(districts)), rng.random() < 0.2
        km, kg = round(rng.gamma(1.6, 2.8), 1), round(rng.lognormal(1, 1), 1)
        is_rush, is_night = hour in (7, 8, 9, 16, 17, 18), not 6 <= hour < 22
        on_time = expit(
            np.array([1.8, 1.3, 0.7, 0, 0.4, -0.6])
            + access[district]
            - 3 * np.greater(km, reach)
            - 3 * np.greater(kg, capacity)
            + is_rush * np.array([0, 0, -1, -2, 1.2, -0.3])
            + is_night * np.array([-1.5, -1, 0, 1.6, -4, 0])
            + (rains and km > 2) * np.array([-1, -2, -2, 0, 0, 0])
        )
        context = {"hour": hour, "km": km, "kg": kg, "district": districts[district], "rain": rains}
        yield Round(context, fleet, on_time, coins(rng, on_time))


def kiln(rng, rounds):
    """The best heat and time of a firing depend on products of the batch's measures."""
    names = ("moisture", "thickness", "silica", "load", "grain", "ambient", "glaze")
    usual, spread = np.array([14, 8, 62, 400, 0.3, 19, 1.5]), np.array([2, 1.5, 4, 70, 0.05, 5, 0.2])
    heat, time = np.array([(h, t) for h in (-1, 0, 1) for t in (-1, 0, 1)]).T
    programmes = [
        {"id": f"programme{i}", "features": {"celsius": 1_100 + 80 * h, "minutes": 300 + 60 * t}}
        for i, (h, t) in enumerate(zip(heat.tolist(), time.tolist(), strict=True))
    ]
    roles = rng.permutation(len(names))[:5]
    for batch in rng.normal(size=(rounds, len(names))):
        a, b, c, d, e = batch[roles]
        misfit = (heat - np.tanh(a * b + 0.4 * c)) ** 2 + (time - np.tanh(c * d - 0.4 * e)) ** 2
        passes = expit(1.2 - 1.3 * misfit)
        context = dict(zip(names, (usual + spread * batch).round(3).tolist(), strict=True))
        yield Round(context, programmes, passes, coins(rng, passes))


def regions(rng, rounds, *, gauges=36, causes=5):
    """The reward is minus a latency. Gauges follow a few wandering causes, and so follow one another."""
    actions = bare(*(f"region{i}" for i in range(8)))
    loadings, units = rng.normal(size=(gauges, causes)), 10 ** rng.uniform(-2, 4, gauges)
    baseline, sensitivity = rng.normal(180, 6, len(actions)), rng.normal(0, 1, (len(actions), gauges))
    state = rng.normal(size=causes)
    for _ in range(rounds):
        state = 0.8 * state + 0.6 * rng.normal(size=causes)
        readings = loadings @ state + rng.normal(0, 0.6, gauges)
        means = -(baseline + sensitivity @ readings)
        context = {f"gauge{i}": x for i, x in enumerate((units * (readings + 12)).round(5).tolist())}
        yield Round(context, actions, means, rng.normal(means, 25))


def warehouse(rng, rounds, *, amounts=90, counts=60, labels=30):
    """A customer's whole row, with gaps. Two amounts, two counts and one label tell which offer works."""
    offers, columns = bare("discount", "upgrade", "pause", "gift"), lexicon(rng, amounts + counts + labels)
    habits = rng.normal(size=(rounds, amounts + counts))
    spent = np.exp(rng.uniform(0, 6, amounts) + 0.8 * habits[:, :amounts]).round(2)
    done = rng.poisson(np.exp(1 + 0.7 * habits[:, amounts:]))
    kinds = rng.integers(rng.integers(2, 7, labels), size=(rounds, labels))
    is_known = rng.random((rounds, len(columns))) > rng.uniform(0, 0.2, len(columns))
    useful = [0, 1, amounts, amounts + 1]
    signal = np.c_[habits[:, :2], 1.5 * np.log1p(done[:, :2]) - 2] * is_known[:, useful]
    by_label = rng.normal(0, 0.7, (6, len(offers)))[kinds[:, 0]] * is_known[:, [amounts + counts]]
    order = np.argsort(columns).tolist()
    for t, stays in enumerate(expit(-1 + signal @ rng.normal(0, 0.65, (4, len(offers))) + by_label)):
        row = [*spent[t].tolist(), *done[t].tolist(), *("ABCDEF"[kind] for kind in kinds[t])]
        yield Round({columns[i]: row[i] for i in order if is_known[t, i]}, offers, stays, coins(rng, stays))
