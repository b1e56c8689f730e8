"""One unit has little say in what is learned, unless the units are few."""

import numpy as np
import pytest
from pytest import approx

from driftarm_policies import Bandit
from driftarm_policies.engine.unit_shares import UnitShares

RATES = {"a": 0.3, "b": 0.2, "c": 0.1}
ACTIONS = [{"id": name} for name in RATES]


def visit(bandit, rng, unit, *, clicks=True):
    """Returns the clicks that the choice is expected to lose."""
    decision = bandit.decide(actions=ACTIONS, unit=unit)
    bandit.reward(decision.id, float(clicks and rng.random() < RATES[decision.action]))
    return max(RATES.values()) - RATES[decision.action]


def test_a_crawler_that_never_clicks_costs_few_clicks_afterwards():
    """Most seeds lose about 3, as they do with no crawler. About one in six loses 20."""

    def lost(seed):
        rng, bandit = np.random.default_rng(seed), Bandit(seed=seed)
        for visitor in range(1_500):
            visit(bandit, rng, visitor)
        for _ in range(1_000):
            visit(bandit, rng, "crawler", clicks=False)
        clicks = sum(visit(bandit, rng, visitor) for visitor in range(1_000))
        assert (bandit.stats.learned, bandit.stats.restarts) == (3_500, 0)
        return clicks

    assert np.mean([lost(seed) for seed in range(4)]) <= 12


@pytest.mark.parametrize("units", [["only"], ["large"] * 99 + ["small"], [f"store{i}" for i in range(20)]])
def test_units_that_are_few_or_alike_are_learned_in_full(units):
    rng, bandit = np.random.default_rng(0), Bandit(seed=0)
    for turn in range(500):
        visit(bandit, rng, units[turn % len(units)])
    assert bandit.decide(actions=ACTIONS).version == 500


def test_a_busy_units_late_rewards_are_thinned_as_its_first_were():
    shares = UnitShares()
    for visitor in range(2, 300):
        shares.admits(visitor)
    learned = [turn for turn in range(2_000) if shares.admits(1)]
    for visitor in range(2, 300):
        shares.admits(visitor)
    assert sum(shares.admits_amendment(1) for _ in range(1_000)) == approx(len(learned) / 2, abs=2)
    assert {turn % 4 for turn in learned[-20:]} == {0, 1, 2, 3}  # every slot of its pages
