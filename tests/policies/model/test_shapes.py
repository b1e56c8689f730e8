"""The model takes its shape from the latest rewards, whatever the first ones were."""

import numpy as np
import pytest
from pytest import approx

from driftarm_policies.model.changes import RAISED, REPEAT
from driftarm_policies.model.dense.per_action import PerActionModel
from driftarm_policies.model.ensemble import PER_ACTION, SPARSE
from driftarm_policies.model.hurdle import HurdleModel, reshaped
from driftarm_policies.model.members import Rewarded
from driftarm_policies.model.reward_model import RewardModel
from driftarm_policies.model.signs import Signs
from driftarm_policies.offers.forms import Named

OFFER = Named(["a", "b"], [], [[], []])


def teach(model, rng, count, reward_of):
    for action in rng.integers(2, size=count).tolist():
        model.learn([Rewarded(OFFER.choose(action, rng), float(reward_of(action)), 2)])


def test_zeros_that_come_late_get_a_hurdle():
    rng, model = np.random.default_rng(0), RewardModel()
    teach(model, rng, 300, lambda action: rng.normal(10, 1))
    teach(model, rng, 300, lambda action: rng.normal(10, 1) * (rng.random() < 0.99))
    assert model.parts[0].hurdle is None
    teach(model, rng, 2000, lambda action: rng.normal(10, 1) * (rng.random() < [0.1, 0.3][action]))
    assert model.parts[0].hurdle and model.forecast(OFFER).mean == approx([1, 3], abs=0.5)


def test_a_model_that_has_learned_zeros_as_amounts_keeps_them_there():
    part, signs = HurdleModel(hurdle=None, has_zeros=True), Signs([0.0, 50.0, 50.0])
    assert reshaped([part], signs) == [part] and part.hurdle is None
    assert reshaped([HurdleModel(hurdle=None)], signs)[0].hurdle


def test_such_a_model_goes_on_when_the_amounts_change_their_unit():
    rng, model = np.random.default_rng(0), RewardModel(parts=[HurdleModel(hurdle=None, has_zeros=True)])
    for unit in [1] * 200 + [1_000] * 100:
        teach(model, rng, 1, lambda action, unit=unit: unit * rng.normal(10 + action, 1))
        forecast = model.forecast(OFFER)
        assert forecast is None or len(forecast.mean) == 2
    assert forecast.mean == approx([10_000, 11_000], abs=500)


@pytest.mark.parametrize(("weight", "starts_again"), [(0.15, False), (0.85, True)])
def test_only_the_leading_members_alarms_start_the_amounts_again(monkeypatch, weight, starts_again):
    rng, model = np.random.default_rng(0), RewardModel()
    teach(model, rng, 200, lambda action: rng.normal(10 + action, 1))
    amounts = model.parts[0].amounts
    amounts.weights[[SPARSE, PER_ACTION]] = 1 - weight, weight
    monkeypatch.setattr(
        PerActionModel, "learn", lambda _, played, targets, means: means.fill(0) or RAISED | REPEAT
    )
    teach(model, rng, 1, lambda action: 10)
    assert (model.parts[0].amounts is not amounts) == starts_again


def test_losses_that_come_late_get_their_own_model_and_the_gains_keep_theirs():
    rng, model = np.random.default_rng(0), RewardModel()
    teach(model, rng, 600, lambda action: rng.random() < 0.3)
    [gains] = model.parts
    teach(
        model,
        rng,
        2000,
        lambda action: rng.choice([1, -5, 0], p=[[0.3, 0.01, 0.69], [0.3, 0.1, 0.6]][action]),
    )
    assert [part.share for part in model.parts] == ["gains", "losses"] and model.parts[0] is gains
    assert model.forecast(OFFER).mean == approx([0.25, -0.2], abs=0.12)


def test_a_rare_prize_is_believed_though_logarithms_hide_it():
    """The first action has the larger logarithms, and the second the larger mean."""
    rng, model = np.random.default_rng(0), RewardModel()
    teach(
        model, rng, 3000, lambda action: rng.uniform(3, 5) if action == 0 else 1 + 199 * (rng.random() < 0.05)
    )
    assert model.parts[0].amounts.log_normal and model.forecast(OFFER).mean == approx([4, 11], rel=0.35)


def test_a_first_amount_that_was_a_loss_is_no_base_for_logarithms():
    rng, model = np.random.default_rng(0), RewardModel()
    teach(model, rng, 1, lambda action: -1e-4)
    teach(model, rng, 200, lambda action: rng.uniform(1, 20))
    forecast = model.forecast(OFFER)
    assert forecast.mean == approx([10.5, 10.5], rel=0.2) and (forecast.deviation > 0).all()
    assert model.parts[0].amounts.log_normal is None
