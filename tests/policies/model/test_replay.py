"""A young model learns its first rewards again, so the order in which they came does no lasting harm."""

import numpy as np
import pytest
from pytest import approx

from driftarm_policies import Bandit
from driftarm_policies.model.members import Rewarded
from driftarm_policies.model.replay import MAX_BYTES
from driftarm_policies.model.reward_model import RewardModel
from driftarm_policies.offers.forms import Named
from driftarm_policies.storage.snapshots import dump_snapshot
from tests.policies.kinds import snapshot_of

OFFER = Named(list("abcdef"), [("segment", "s")], [[]] * 6)


def learn(model, action, reward, before=None):
    model.learn([Rewarded(OFFER.choose(action, np.random.default_rng(0)), reward, 6, before)])


def test_failures_that_follow_a_run_of_successes_are_not_blamed_on_the_first_actions_tried():
    model = RewardModel()
    for action in (1, 2, 3, 4):
        learn(model, action, 1.0)
    for _ in range(7):
        learn(model, 0, 0.0)
    for turn in range(80):
        learn(model, 1 + turn % 5, 0.0)
    forecast = model.forecast(OFFER)
    # Seven failures, where one in twenty succeeds, leave it as likely as not to be among the best.
    assert forecast.mean[0] + 2 * forecast.deviation[0] > forecast.mean.max()


@pytest.mark.parametrize("lag", [3, 40])
def test_amendments_count_once_before_a_pass_and_during_it(lag):
    """Each success of the first action is learned as a failure at first, until the last pass is over."""
    rng, model, owed = np.random.default_rng(0), RewardModel(), set()
    outcomes = rng.random(500) < 0.3
    for turn, succeeds in enumerate(outcomes):
        if is_late := succeeds and not turn % 2 and turn < 400:
            owed.add(turn + lag)
        learn(model, turn % 2, float(succeeds and not is_late))
        if turn in owed:
            learn(model, 0, 1.0, before=0.0)
    assert model.replay is None
    assert model.forecast(OFFER).mean[:2] == approx(outcomes.reshape(-1, 2).mean(axis=0), abs=0.06)


def test_gains_and_losses_with_different_causes_are_both_learned():
    rng, model = np.random.default_rng(0), RewardModel()
    gains, losses = np.array([0.1, 0.5, 0.5]), np.array([0.02, 0.02, 0.3])
    for turn in range(3_000):
        luck, action = rng.random(), turn % 3
        learn(model, action, 1.0 if luck < gains[action] else -3.0 * (1 - luck < losses[action]))
    assert [part.share for part in model.parts] == ["gains", "losses"]
    assert model.forecast(OFFER).mean[:3] == approx(gains - 3 * losses, abs=0.12)


def play(bandit, rounds, context):
    for turn in range(rounds):
        yield (decision := bandit.decide(actions=[{"id": "a"}, {"id": "b"}], context=context)).probabilities
        bandit.reward(decision.id, float(decision.action == "a" and turn % 3 == 0))


def test_a_pass_goes_on_from_a_saved_file_that_has_no_text_of_the_examples(tmp_path):
    bandit, context = Bandit(seed=0), {"email": "someone@example.com"}
    list(play(bandit, 70, context))
    assert snapshot_of(bandit).model.replay.successors
    assert b"someone" not in b"".join(dump_snapshot(snapshot_of(bandit)).values())
    bandit.save(tmp_path / "bandit")
    assert list(play(Bandit.load(tmp_path / "bandit"), 40, context)) == list(play(bandit, 40, context))


def test_large_examples_are_not_kept_past_a_bound():
    bandit, context = Bandit(seed=0), {f"taste{i}": [0.5] * 4_096 for i in range(3)}
    list(play(bandit, MAX_BYTES // (3 * 4_096 * 4) + 1, context))
    assert snapshot_of(bandit).model.replay is None
