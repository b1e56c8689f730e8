"""The demo's bandits, and the worlds that they play in.

A minute brings each a few thousand visitors, who can tell a lift only if it is tens of percent. So in each
world visitors differ widely in what suits them. The old rule is still the best single choice that a test at
the start would have found, and the bandit is told nothing but the requests and the rewards.
"""

import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from driftarm_policies.simulation.worlds import Round, World

TASTE_SECONDS = 30
WINDOW_SECONDS = 10  # short, since a decision without a reward is compared only once its window has closed
ENDLESS = 10**12  # rounds
AD_ROUNDS = 1_000  # from one new ad to the next
SEASON_ROUNDS, WEARING_ROUNDS = 20_000, 5_000


class Scene(NamedTuple):
    world: World
    config: dict[str, Any]
    reported: float  # the share of outcomes that reach /reward
    slots: tuple[str, ...] = ()
    # In a roll-out the old rule would spend its share of each budget at once, which would hide the pacing.
    has_baseline: bool = True


def _ads(rng: np.random.Generator, rounds: int) -> Iterator[Round]:
    """Each audience likes one topic. Each topic has two ads, and the oldest gives way to a new one."""
    audiences, topics = ("student", "parent", "retired", "trader"), ("sport", "food", "travel", "tech")
    for t in range(rounds):
        audience, live = rng.integers(len(audiences)), t // AD_ROUNDS + np.arange(2 * len(topics))
        appeal = 1 + 0.2 * np.sin(live)
        rates = appeal * np.where(live % len(topics) == audience, 0.4, 0.04)
        actions = [{"id": f"ad{ad}", "features": {"topic": topics[ad % len(topics)]}} for ad in live.tolist()]
        clicks = rng.binomial(1, rates).astype(np.float64)
        yield Round({"audience": audiences[audience]}, actions, rates, clicks)


def _fares(rng: np.random.Generator, rounds: int) -> Iterator[Round]:
    """A seat sells if its price is below its worth to the buyer, which follows the trip and the season."""
    ladder, spread = np.linspace(10, 50, 9), 1.5
    actions = [{"id": f"p{price:g}", "features": {"price": price}} for price in ladder.tolist()]
    worths = {"outing": 19, "holiday": 29, "business": 54}
    for t in range(rounds):
        trip = str(rng.choice(list(worths), p=[0.45, 0.3, 0.25]))
        worth = worths[trip] * (1 + 0.1 * np.sin(2 * np.pi * t / SEASON_ROUNDS))
        sells = 1 / (1 + np.exp((ladder - worth) / spread))
        yield Round({"trip": trip}, actions, ladder * sells, ladder * (ladder < rng.logistic(worth, spread)))


def _clinic(rng: np.random.Generator, rounds: int) -> Iterator[Round]:
    """The first drug helps with any strain, until it wears off. Each of the others cures one strain."""
    strains, actions = "ABC", [{"id": f"drug{i}"} for i in range(4)]
    for t in range(rounds):
        strain, age = rng.integers(len(strains)), int(rng.integers(20, 90))
        general = 0.15 + 0.35 * np.exp(-t / WEARING_ROUNDS)
        rates = np.append(general, np.where(np.arange(len(strains)) == strain, 0.9, 0.15)) * (1.1 - age / 200)
        recovered = rng.binomial(1, rates).astype(np.float64)
        yield Round({"strain": strains[strain], "age": age}, actions, rates, recovered)


def _storefront(rng: np.random.Generator, rounds: int) -> Iterator[Round]:
    """Each kind of visitor likes one department of four, and then turns to another.

    Tastes change by the clock, so that a slow machine shows a change as soon as a fast one.
    """
    visitors, departments = ("new", "regular", "member"), ("books", "garden", "music", "toys")
    actions = [{"id": f"{each}{i}", "features": {"department": each}} for each in departments for i in (1, 2)]
    began = time.monotonic()
    for _ in range(rounds):
        visitor = rng.integers(len(visitors))
        liked = (visitor + (time.monotonic() - began) // TASTE_SECONDS) % len(departments)
        rates = np.where(np.arange(len(actions)) // 2 == liked, 0.7, 0.1)
        clicks = rng.binomial(1, rates).astype(np.float64)
        yield Round({"visitor": visitors[visitor]}, actions, rates, clicks)


def _sponsors(rng: np.random.Generator, rounds: int) -> Iterator[Round]:
    """Each sponsor's ad beats the house's, most of all with one kind of visitor, so each budget is short."""
    actions: list[dict[str, Any]] = [
        {"id": "shoes", "budget": "shoes-hourly", "spend": 0.5},
        {"id": "sale", "budget": "flash-sale", "spend": 0.1},
        {"id": "sample", "budget": "free-samples"},
        {"id": "house"},
    ]
    visitors = {
        "new": (0.3, 0.3, 0.25, 0.1),
        "regular": (0.25, 0.6, 0.05, 0.1),
        "member": (0.6, 0.25, 0.05, 0.1),
    }
    for _ in range(rounds):
        visitor = list(visitors)[rng.integers(len(visitors))]
        rates = np.array(visitors[visitor])
        yield Round({"visitor": visitor}, actions, rates, rng.binomial(1, rates).astype(np.float64))


SCENES = {
    "demo-ads": Scene(
        World(_ads, ENDLESS, "Only successes are reported, and late"),
        {
            "rewards": {
                "window_seconds": WINDOW_SECONDS,
                "events": {"click": {"worth": 1}, "signup": {"worth": 2}},
            }
        },
        1.0,
    ),
    "demo-budgets": Scene(
        World(_sponsors, ENDLESS, "Ads whose budgets must last an hour, or two minutes, and some stock"),
        {"rewards": {"window_seconds": WINDOW_SECONDS}},
        1.0,
        has_baseline=False,
    ),
    "demo-page": Scene(
        World(_storefront, ENDLESS, "A page of three products, and tastes that change at a stroke"),
        {"rewards": {"window_seconds": WINDOW_SECONDS}},
        1.0,
        ("top", "middle", "bottom"),
    ),
    "demo-prices": Scene(
        World(_fares, ENDLESS, "Revenue at nine prices, with seasons"),
        {"policy": {"kind": "corral"}, "rewards": {"window_seconds": WINDOW_SECONDS}},
        1.0,
    ),
    "demo-treatments": Scene(
        World(_clinic, ENDLESS, "A drug that wears off, and outcomes that go missing"),
        {"min_probability": 0.02, "rewards": {"window_seconds": WINDOW_SECONDS, "default_reward": None}},
        0.8,
    ),
}
