"""An amended reward must leave about what learning the right one would have."""

import numpy as np
import pytest
from pytest import approx

from driftarm_policies.algorithms.linear.ridge import Ridge
from driftarm_policies.model.design.columns import Design
from driftarm_policies.model.members import Rewarded
from driftarm_policies.model.reward_model import RewardModel
from driftarm_policies.offers.forms import Named, Vectors

RATES = np.array([0.05, 0.2, 0.5])
OFFERS = {"named": Named(list("abc"), [("segment", "s")], [[], [], []]), "vectors": Vectors(np.eye(3), 3)}
# From whether it converts and the order's value: the reward as it is first learned, and as it ends.
STORIES = {
    "a late click": lambda converts, value: (0.0, float(converts)),
    "a late order": lambda converts, value: (0.0, converts * value),
    "an order after a cost": lambda converts, value: (-1.0, converts * value - 1),
    "a refund": lambda converts, value: (value, (not converts) * value),
}


@pytest.mark.parametrize("story", STORIES)
@pytest.mark.parametrize("form", OFFERS)
def test_the_reward_model(form, story):
    rng = np.random.default_rng(0)
    offer = OFFERS[form]
    amended = RewardModel()
    direct = RewardModel()
    owed = []
    for turn in range(2_400):
        choice = offer.choose(turn % 3, rng)
        first, final = STORIES[story](rng.random() < RATES[turn % 3], rng.uniform(20, 60))
        direct.learn([Rewarded(choice, final, 3)])
        if first != final and rng.random() < 0.5:
            amended.learn([Rewarded(choice, first, 3)])
            owed.append((choice, final, 3, first))
        else:
            amended.learn([Rewarded(choice, final, 3)])
        if len(owed) > 10 or (owed and turn > 2_200):
            amended.learn([Rewarded(*owed.pop(0))])
    found, expected = amended.forecast(offer), direct.forecast(offer)
    assert found.mean == approx(expected.mean, abs=0.1 * np.ptp(expected.mean))
    assert found.noise == approx(expected.noise, abs=0.2 * expected.noise.max())


def test_the_reward_model_takes_rewards_back():
    rng, offer, model, spared = np.random.default_rng(0), OFFERS["named"], RewardModel(), RewardModel()
    best = offer.choose(2, rng)
    for turn in range(1_500):
        choice, reward = offer.choose(turn % 3, rng), float(rng.random() < RATES[turn % 3])
        for each in (model, spared):
            each.learn([Rewarded(choice, reward, 3)])
        if turn % 4 == 0:  # false zeros, which would take its rate from 0.5 to 0.29
            model.learn([Rewarded(best, 0.0, 3)])
        if turn % 4 == 2:
            model.learn([Rewarded(best, None, 3, 0.0)])
    assert model.forecast(offer).mean == approx(spared.forecast(offer).mean, abs=0.1)


@pytest.mark.parametrize("form", OFFERS)
def test_a_long_run_of_amendments_leaves_the_model_finite(form):
    rng, offer, model = np.random.default_rng(0), OFFERS[form], RewardModel()
    for before in (None, 0.0):
        for turn in range(3_000):
            model.learn(
                [Rewarded(offer.choose(turn % 3, rng), 0.0 if before is None else 1.0 + turn % 2, 3, before)]
            )
    assert model.forecast(offer).mean == approx(1.5, abs=0.3)


def test_ridge_regression_is_amended_exactly():
    rng, ridge = np.random.default_rng(0), Ridge(0.5)
    rows, rewards = rng.normal(size=(30, 4)), rng.normal(size=30)
    arms = [Design(np.arange(4), row[None], np.zeros(1), np.ones(4, np.int64)) for row in rows]
    for arm in arms:
        ridge.update(arm, 0.0)
    for arm, reward in zip(arms, rewards, strict=True):
        ridge.amend(arm, reward)
    assert ridge.theta == approx(np.linalg.solve(rows.T @ rows + 0.5 * np.eye(4), rows.T @ rewards))
