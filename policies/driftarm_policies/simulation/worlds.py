"""Worlds: each is a function of a seed and a number of rounds that yields requests and their outcomes."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from driftarm_policies.arrays import Array


class Round(NamedTuple):
    """A player sees `context`, `actions`, and the one entry of `rewards` that it chooses."""

    context: dict[str, Any]
    actions: list[dict[str, Any]]
    means: Array
    rewards: Array
    advice: dict[str, str] | None = None


class World(NamedTuple):
    generate: Callable[[np.random.Generator, int], Iterator[Round]]
    usual_rounds: int
    summary: str

    def rounds(self, seed: int, count: int | None = None) -> Iterator[Round]:
        """The drift is spread over `count` rounds, so a longer run is a slower world of one path length."""
        return self.generate(np.random.default_rng(seed), count or self.usual_rounds)


def linear(
    rng: np.random.Generator,
    rounds: int,
    *,
    turns: float = 0,
    jumps: int = 0,
    fixed: bool = False,
    dimension: int = 8,
    actions: int = 20,
    noise: float = 0.3,
) -> Iterator[Round]:
    """Unit vectors, and a unit parameter that circles `turns` times and is redrawn `jumps` times."""
    jump_rounds = {0, *rng.integers(rounds, size=jumps).tolist()}
    vectors = _on_sphere(rng, actions, dimension)
    for t in range(rounds):
        if t in jump_rounds:
            plane, _ = np.linalg.qr(rng.normal(size=(dimension, 2)))
            plane *= rng.choice([-1, 1], 2)
        angle = 2 * np.pi * turns * t / rounds
        vectors = vectors if fixed else _on_sphere(rng, actions, dimension)
        means = vectors @ (plane @ [np.cos(angle), np.sin(angle)])
        yield Round({}, vector_actions(vectors), means, rng.normal(means, noise))


def sinusoid(rng: np.random.Generator, rounds: int, *, crossings: int = 5) -> Iterator[Round]:
    """The experiment of Cheung, Simchi-Levi and Zhu (2019): two arms that take turns at being best."""
    actions = vector_actions(np.eye(2))
    for phase in np.linspace(0, crossings * np.pi, rounds, endpoint=False):
        means = 0.5 + 0.3 * np.sin(phase) * np.array([1, -1])
        yield Round({}, actions, means, rng.normal(means, 0.1))


def ads(rng: np.random.Generator, rounds: int, *, base_logit: float = -3.3) -> Iterator[Round]:
    """Eight of 24 live ads are eligible each round. Forty times, the oldest gives way to a new one."""
    audiences, topics = ("student", "parent", "retired"), ("sport", "travel", "food", "tech")
    topic_of = rng.integers(len(topics), size=24 + 40)
    appeal = rng.normal(0, 0.4, len(topic_of))
    for t in range(rounds):
        if t in (0, rounds // 2):
            taste = rng.normal(0, 0.7, (len(audiences), len(topics)))
        audience, on_phone = rng.integers(len(audiences)), rng.random() < 0.6
        eligible = 40 * t // rounds + rng.permutation(24)[:8]
        rates = _logistic(
            base_logit + 0.3 * on_phone + appeal[eligible] + taste[audience, topic_of[eligible]]
        )
        yield Round(
            {"segment": audiences[audience], "device": "mobile" if on_phone else "desktop"},
            [{"id": f"ad{ad}", "features": {"topic": topics[topic_of[ad]]}} for ad in eligible],
            rates,
            _coins(rng, rates),
        )


def prices(rng: np.random.Generator, rounds: int, *, seasons: float = 1.5) -> Iterator[Round]:
    """A buyer pays the price if it is below what the item is worth to them. The reward is the revenue."""
    ladder = np.linspace(10, 50, 9)
    actions = [{"id": f"p{price:g}", "features": {"price": price}} for price in ladder.tolist()]
    for phase in rng.uniform(0, 2 * np.pi) + np.linspace(0, 2 * np.pi * seasons, rounds):
        is_member, rival_price = rng.random() < 0.3, round(rng.uniform(20, 40), 2)
        typical_worth = 16 + 8 * is_member + 0.4 * rival_price + 9 * np.sin(phase)
        yield Round(
            {"tier": "member" if is_member else "guest", "rival_price": rival_price},
            actions,
            ladder * _logistic((typical_worth - ladder) / 4),
            ladder * (ladder < rng.logistic(typical_worth, 4)),
        )


def treatments(rng: np.random.Generator, rounds: int) -> Iterator[Round]:
    """Four drugs whose effect depends on the patient. The first wears off; the last is not for the old."""
    response = rng.normal(0, 0.6, (4, 4))
    for potency in np.linspace(1.2, -1.2, rounds):
        age, weight, platelets = rng.normal(size=3).tolist()
        smokes = rng.random() < 0.25
        logits = response @ [age, weight, platelets, smokes]
        logits[0] += potency
        recovery = _logistic(logits[:3] if age > 1 else logits)
        patient = {
            "age": round(55 + 14 * age),
            "weight_kg": round(80 + 15 * weight, 1),
            "platelets": round(250_000 + 50_000 * platelets),
            "smoker": smokes,
        }
        yield Round(
            patient, [{"id": f"drug{i}"} for i in range(len(recovery))], recovery, _coins(rng, recovery)
        )


def arms(rng: np.random.Generator, rounds: int, *, switches: int = 5) -> Iterator[Round]:
    """Six ids and nothing else, whose rates of success are all redrawn at each switch."""
    actions = [{"id": f"arm{i}"} for i in range(6)]
    switch_rounds = {0, *rng.integers(rounds, size=switches).tolist()}
    for t in range(rounds):
        if t in switch_rounds:
            rates = rng.uniform(0.1, 0.8, len(actions))
        yield Round({}, actions, rates, _coins(rng, rates))


def baskets(rng: np.random.Generator, rounds: int, *, shifts: int = 1) -> Iterator[Round]:
    """Five layouts of a shop. A minority of visitors buy, and spend a heavy-tailed amount."""
    actions = [{"id": f"layout{i}"} for i in range(5)]
    logits = rng.normal(-1.6, 0.7, (shifts + 1, 2, len(actions)))
    for t in range(rounds):
        returning = rng.random() < 0.5
        buys = _logistic(logits[t * (shifts + 1) // rounds, int(returning)])
        yield Round(
            {"returning": returning}, actions, 40 * buys, 40 * _coins(rng, buys) * rng.lognormal(-0.5)
        )


def segments(rng: np.random.Generator, rounds: int) -> Iterator[Round]:
    """Twenty ids that differ a little, under a strong effect of the context that is common to them all."""
    actions = [{"id": f"offer{i}"} for i in range(20)]
    slopes = rng.normal(0, 0.4, (len(actions), 4)) + rng.normal(0, 1.5, 4)
    for context in rng.normal(size=(rounds, 4)):
        means = 100 + slopes @ context
        yield Round({"traits": context.tolist()}, actions, means, rng.normal(means))


def advised(rounds: Iterable[Round], experts: list[str], seed: int) -> Iterator[Round]:
    """`rounds`, with advice. The experts see the true means, each through more noise than the one before."""
    rng, blur = np.random.default_rng([seed, 1]), np.geomspace(0.3, 10, len(experts))[:, None]
    for round_ in rounds:
        means, actions = round_.means, round_.actions
        picks = (means + blur * means.std() * rng.normal(size=(len(experts), len(means)))).argmax(axis=1)
        yield round_._replace(advice={name: actions[i]["id"] for name, i in zip(experts, picks, strict=True)})


def vector_actions(vectors: Array) -> list[dict[str, Any]]:
    return [{"id": f"arm{i}", "features": row} for i, row in enumerate(vectors.tolist())]


def _on_sphere(rng: np.random.Generator, count: int, dimension: int) -> Array:
    points = rng.normal(size=(count, dimension))
    points /= np.sqrt((points**2).sum(axis=1))[:, None]
    return points


def _logistic(logits: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def _coins(rng: np.random.Generator, chances: Array) -> Array:
    return rng.binomial(1, chances).astype(np.float64)


WORLDS = {
    "still": World(linear, 10_000, "20 new vectors of 8 numbers each round; nothing moves"),
    "rotate": World(partial(linear, turns=1), 10_000, "The same, and the parameter makes one full turn"),
    "jumps": World(partial(linear, jumps=4), 10_000, "The same, and the parameter jumps four times"),
    "fixed_jumps": World(partial(linear, jumps=4, fixed=True), 10_000, "Four jumps, and fixed vectors"),
    "sinusoid": World(sinusoid, 10_000, "Two arms that cross five times"),
    "ads": World(ads, 40_000, "Clicks at a few percent; ads come and go, and tastes change half-way"),
    "prices": World(prices, 20_000, "Revenue at nine prices, with seasons"),
    "treatments": World(treatments, 10_000, "Recovery from raw clinical measures; one drug wears off"),
    "fast_rotate": World(partial(linear, turns=10), 10_000, "Ten full turns"),
    "fast_jumps": World(partial(linear, jumps=50, dimension=5), 10_000, "Fifty jumps, in 5 dimensions"),
    "rare_clicks": World(partial(ads, base_logit=-4.9), 40_000, "The ads, with clicks at about 1%"),
    "switching_arms": World(arms, 10_000, "Six bare ids whose rates are redrawn five times"),
}

# Worlds in which any reported change is a false alarm.
STILL_WORLDS = {
    "still": WORLDS["still"],
    "arms": World(partial(arms, switches=0), 10_000, "Six bare ids"),
    "baskets": World(partial(baskets, shifts=0), 10_000, "Heavy-tailed money"),
    "prices": World(partial(prices, seasons=0), 10_000, "Revenue at nine prices"),
    "segments": World(segments, 10_000, "A strong context effect common to twenty ids"),
}
