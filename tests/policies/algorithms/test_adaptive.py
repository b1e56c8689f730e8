"""What the default policy promises beyond the contract of every policy."""

import numpy as np
import pytest
from pytest import approx

from driftarm_policies import Bandit
from driftarm_policies.simulation.play import play, uniform_regret
from driftarm_policies.simulation.worlds import STILL_WORLDS, WORLDS, Round


def bare(rng, means, noise=None):
    means = np.array(means)
    rewards = rng.binomial(1, means) if noise is None else rng.normal(means, noise)
    return Round({}, [{"id": f"{i}"} for i in range(len(means))], means, rewards)


@pytest.mark.parametrize(
    ("world", "most"),
    [("still", 0.01), ("rotate", 0.06), ("jumps", 0.06), ("prices", 0.3), ("treatments", 0.25)],
)
def test_regret_as_a_share_of_uniform_plays(world, most):
    rounds = list(WORLDS[world].rounds(11, 5000))
    assert sum(play(Bandit(seed=0), rounds)) < most * uniform_regret(rounds)


@pytest.mark.parametrize("world", ["rotate", "ads"])
@pytest.mark.parametrize("unit", [2.0**-10, 2.0**10])
def test_the_rewards_unit_changes_no_decision(world, unit):
    rounds = list(WORLDS[world].rounds(0, 1000))
    scaled = [r._replace(rewards=unit * r.rewards) for r in rounds]
    assert list(play(Bandit(seed=0), scaled)) == list(play(Bandit(seed=0), rounds))


@pytest.mark.parametrize("noise", [None, 0.2])
@pytest.mark.parametrize("before", [[0.5, 0.4, 0.3], [0.5, 0.4, 0.3, 0.2]], ids=["appears", "improves"])
def test_a_better_action_is_found_late(before, noise):
    rng = np.random.default_rng(1)
    rounds = [bare(rng, before if t < 2000 else [0.5, 0.4, 0.3, 0.8], noise) for t in range(7000)]
    assert np.mean(np.array(list(play(Bandit(seed=0), rounds))[-1000:]) == 0) > 0.85


def test_an_action_that_is_due_for_a_try_gets_a_share_of_the_traffic_unless_frozen():
    bandit, (better, worse) = Bandit(seed=0), (actions := [{"id": "better"}, {"id": "worse"}])
    for turn in range(100):
        bandit.reward(bandit.decide(actions=[worse]).id, turn % 5 < 2)
        bandit.reward(bandit.decide(actions=[better]).id, turn % 5 < 3)
    bandit._snapshot.model.history.now += 10**12  # as if only the better one had been played since
    bandit.reward(bandit.decide(actions=[better]).id, 1)
    assert 0.14 < bandit.decide(actions=actions).probabilities[1] < 0.2
    bandit.configure({"frozen": True})
    assert bandit.decide(actions=actions).probabilities[1] < 0.05


def test_a_new_ad_starts_from_its_topic():
    bandit, rng = Bandit(seed=0), np.random.default_rng(2)
    for t in range(600):
        actions = [{"id": f"{topic}{t // 20}", "features": {"topic": topic}} for topic in ("sport", "food")]
        decision = bandit.decide(actions=actions)
        bandit.reward(decision.id, float(rng.random() < (0.6 if "sport" in decision.action else 0.1)))
    new = [{"id": f"new {topic}", "features": {"topic": topic}} for topic in ("sport", "food")]
    assert bandit.decide(actions=new).probabilities[0] > 0.9


def test_revenue_curved_in_a_price_that_no_id_gives_away():
    rng, rounds = np.random.default_rng(3), []
    for prices in rng.uniform(10, 50, (2000, 8)):
        means = prices * (60 - prices) / 30
        actions = [{"id": f"{i}", "features": {"price": price}} for i, price in enumerate(prices)]
        rounds.append(Round({}, actions, means, rng.normal(means, 3)))
    assert sum(play(Bandit(seed=0), rounds)) < 0.1 * uniform_regret(rounds)


def test_exploration_is_spread_while_rewards_are_pending():
    rng, tried = np.random.default_rng(4), []
    for seed in range(10):
        bandit = Bandit(seed=seed)
        sum(play(bandit, [bare(rng, [0.5] * 8, 1) for _ in range(4)]))
        tried.append(len({bandit.decide(actions=bare(rng, [0.5] * 8).actions).action for _ in range(200)}))
    assert np.mean(tried) >= 4


@pytest.mark.parametrize("level", [0, 1000])
def test_a_jump_is_reported_once_and_recovered_from(level):
    bandit, rng = Bandit(seed=0), np.random.default_rng(5)
    sum(play(bandit, [bare(rng, [1, 0, 0], 0.3) for _ in range(1000)]))
    assert bandit.stats.restarts == 0
    regret = list(play(bandit, [bare(rng, level + np.array([0, 1, 0]), 0.3) for _ in range(1000)]))
    assert bandit.stats.restarts == 1 and np.mean(regret[200:]) == approx(0, abs=0.03)


@pytest.mark.parametrize("world", STILL_WORLDS)
def test_no_false_alarm(world):
    bandit = Bandit(seed=0)
    sum(play(bandit, STILL_WORLDS[world].rounds(11, 6000)))
    assert bandit.stats.restarts == 0


def test_no_false_alarm_when_rewards_have_no_noise():
    bandit, rng = Bandit(seed=0), np.random.default_rng(6)
    sum(play(bandit, [bare(rng, [0.25, 0.5, 0.75], 0) for _ in range(4000)]))
    assert bandit.stats.restarts == 0
