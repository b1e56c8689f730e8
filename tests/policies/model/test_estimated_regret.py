from itertools import islice

import numpy as np
import pytest
from pytest import approx

from driftarm_policies import Bandit
from driftarm_policies.api.messages import DecideRequest, from_python
from driftarm_policies.offers.reading import read_offer
from driftarm_policies.simulation.play import play
from driftarm_policies.simulation.worlds import WORLDS
from tests.policies.kinds import snapshot_of


@pytest.mark.parametrize("world", ["jumps", "treatments"])
@pytest.mark.parametrize("kind", ["adaptive", "suplinucb", "linucb"])
def test_it_is_within_a_factor_of_two(world, kind):
    bandits = [Bandit({"policy": {"kind": kind}}, seed=seed) for seed in range(3)]
    true = sum(
        sum(play(each, islice(WORLDS[world].rounds(seed), 3_000))) for seed, each in enumerate(bandits)
    )
    assert 0.5 < sum(bandit.stats.estimated_regret for bandit in bandits) / true < 2


def test_a_floor_shows_its_cost():
    bandit = Bandit({"min_probability": 1}, seed=0)
    true = sum(play(bandit, WORLDS["still"].rounds(0, 3_000)))
    assert bandit.stats.estimated_regret == approx(true, rel=0.2)


@pytest.mark.parametrize("world", ["still", "prices"])
def test_draws_have_the_mean_and_the_deviation_of_the_forecast(world):
    bandit, rng = Bandit(seed=0), np.random.default_rng(0)
    *rounds, last = WORLDS[world].rounds(0, 200)
    sum(play(bandit, rounds))
    offer = read_offer(from_python({"actions": last.actions, "context": last.context}, DecideRequest))
    model = snapshot_of(bandit).model
    for ensemble in model.parts[0].ensembles:
        ensemble.linear.bank.detector.weights = np.eye(12)[1] / 2 + np.eye(12)[4] / 2
    draws = np.concatenate([model.sample(offer.description, 10, 1.0, rng) for _ in range(2_000)])
    forecast = model.forecast(offer.description)
    # A forecast amount is raised to the lowest seen, and a draw is not.
    assert (abs(draws.mean(axis=0) - forecast.mean) < 0.2 * forecast.deviation).all()
    assert draws.std(axis=0) == approx(forecast.deviation, rel=0.05)
