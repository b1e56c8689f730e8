"""Seeded worlds as plain values, so that every release can play the same rounds."""

from functools import partial

import numpy as np

from driftarm_policies.simulation import worlds

STAGES = {"earlier": 3_000, "between": 500, "later": 1_000}  # rounds
PROBES = 300


def _listed(world, **options):
    def rounds(rng, count):
        for context, actions, means, rewards, _ in world(rng, count, **options):
            yield {"context": context, "actions": actions}, [each["id"] for each in actions], means, rewards

    return rounds


def _interval(rng, count):
    ladder = {"kind": "interval", "low": 10, "high": 50, "step": 5}
    for context, _, means, rewards, _ in worlds.prices(rng, count, seasons=0):
        yield {"context": context, "action_set": ladder}, [*range(10, 51, 5)], means, rewards


def _embeddings(rng, count, length=24):
    """Four ids, and a visitor's embedding that mostly varies in three directions."""
    actions = [{"id": id} for id in "abcd"]
    axes = rng.normal(size=(3, length))
    tastes = rng.normal(size=(4, 3))
    for traits in rng.normal(size=(count, 3)):
        visitor, means = traits @ axes + rng.normal(0, 0.3, length), 0.5 + 0.4 * np.tanh(tastes @ traits / 2)
        yield worlds.Round({"visitor": visitor.tolist()}, actions, means, rng.binomial(1, means))


def _products(rng, count):
    """Ten of 300 products are offered, so it is their features that tell them apart."""
    brands, sizes, tastes = rng.integers(6, size=300), rng.normal(size=300), rng.normal(size=(3, 6))
    for segment in rng.integers(3, size=count):
        offered = rng.permutation(300)[:10]
        actions = [
            {"id": f"sku{i}", "features": {"brand": f"b{brands[i]}", "size": float(sizes[i])}}
            for i in offered
        ]
        means = 0.3 + 0.25 * np.tanh((tastes[segment, brands[offered]] - sizes[offered] ** 2 / 2) / 2)
        yield worlds.Round({"segment": f"s{segment}"}, actions, means, rng.binomial(1, means))


def _spenders(rng, count):
    """Numbers that are far from normal, or missing; a list of tags; and rewards with little noise."""
    actions, slopes = [{"id": id} for id in "abcde"], rng.normal(size=(5, 5))
    for spend, visits, age, *liked in rng.random((count, 5)):
        spend, visits, liked = -np.log(spend), int(1 / (visits + 0.1)), np.array(liked) < 0.4
        context = {"spend": float(50 * spend), "visits": visits, "tags": np.array(["x", "y"])[liked].tolist()}
        context["age"] = float(100 * age) if age > 0.2 else None
        means = slopes @ [spend, visits / 3, 2 * age * (age > 0.2), *liked]
        yield worlds.Round(context, actions, means, rng.normal(means, 0.5))


_prices = partial(worlds.prices, seasons=0)

# Each one's policy and world.
GAMES = {
    "ads": ("adaptive", _listed(worlds.ads, base_logit=-1.5)),
    "baskets": ("adaptive", _listed(worlds.baskets, shifts=0)),
    "embeddings": ("adaptive", _listed(_embeddings)),
    "long embeddings": ("adaptive", _listed(_embeddings, length=384)),
    "interval": ("adaptive", _interval),
    "prices": ("adaptive", _listed(_prices)),
    "products": ("adaptive", _listed(_products)),
    "segments": ("adaptive", _listed(worlds.segments)),
    "spenders": ("adaptive", _listed(_spenders)),
    "treatments": ("adaptive", _listed(worlds.treatments)),
    "vectors": ("adaptive", _listed(worlds.linear)),
    "linucb": ("linucb", _listed(_embeddings)),
    "squarecb": ("squarecb", _listed(_prices)),
}


def game(name, seed):
    kind, world = GAMES[name]
    counts = STAGES | ({"earlier": 1_500} if name == "long embeddings" else {})  # its rounds are slow
    rounds = world(np.random.default_rng(seed), sum(counts.values()))
    stages = {stage: [next(rounds) for _ in range(count)] for stage, count in counts.items()}
    config = {"policy": {"kind": kind}, "rewards": {"default_reward": None}}
    return stages | {"probes": stages["later"][:PROBES], "config": config, "seed": seed}
