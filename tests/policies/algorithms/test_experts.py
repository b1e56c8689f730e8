import math

import numpy as np
import pytest
from pytest import approx

from driftarm_policies import Bandit
from driftarm_policies.algorithms.elimination import low_variance
from driftarm_policies.api.messages import DecideRequest, from_python
from driftarm_policies.config import BanditConfig
from driftarm_policies.engine.choosing import choose
from driftarm_policies.engine.learning import Progress, Teaching, learn
from driftarm_policies.engine.snapshot import first_snapshot
from driftarm_policies.offers.advice import read_advice
from driftarm_policies.offers.reading import read_offer
from tests.policies.kinds import EXPERT_KINDS, snapshot_of
from tests.support import AB

SIDES = {"x": "a", "y": "b"}
any_kind = pytest.mark.parametrize("kind", EXPERT_KINDS)


def following(kind, experts=SIDES, rewards=None, **policy):
    return Bandit(
        {"policy": {"kind": kind, "experts": list(experts), **policy}, "rewards": rewards or {}}, seed=0
    )


def test_the_low_variance_distribution():
    rules = ["000", "001", "011", "122"]
    contexts = [read_advice({rule: rule[x] for rule in rules}, list("012")) for x in range(3)]
    q = low_variance(contexts, np.ones(4), 0.25, enough=0, iterations=5000)
    assert q == approx([0.310214, 0, 0.310214, 0.379573], abs=1e-3)
    variances = np.mean([c.expectation(1 / (0.75 * c.mixed(q) + 0.25 / 3)) for c in contexts], axis=0)
    assert variances.max() == approx(2.717296, abs=1e-3)


def test_exp4_charges_each_expert_its_share_of_the_loss():
    bandit = following("exp4", rewards={"range": [0, 10]})
    decision = bandit.decide(actions=AB, advice={"x": {"a": 0.5, "b": 0.5}, "y": "b"})
    assert decision.probabilities == [0.25, 0.75]
    bandit.reward(decision.id, 4)
    extra_loss_of_x = 0.6 * 0.5 / 0.25 if decision.action == "a" else -0.6 * 0.5 / 0.75
    rate = math.sqrt(math.log(2) / (256 * 3))
    assert bandit.stats.experts["x"].weight == approx(1 / (1 + math.exp(rate * extra_loss_of_x)))


@pytest.mark.parametrize("adversary", ["punishes the favourite", "switches"])
def test_exp4_stays_within_its_bound(adversary):
    rounds, bandit, totals, earned = 6000, following("exp4"), np.zeros(2), 0
    for t in range(rounds):
        decision = bandit.decide(actions=AB, advice=SIDES)
        if adversary == "switches":
            rewards = np.eye(2)[int(t > rounds / 3)]
        else:
            rewards = np.eye(2)[np.argmin(decision.probabilities)]
        bandit.reward(decision.id, reward := rewards["ab".index(decision.action)])
        totals, earned = totals + rewards, earned + reward
    assert totals.max() - earned < 2 * math.sqrt(rounds * 3 * math.log(2))


def test_an_expert_that_has_won_a_million_rounds():
    config = BanditConfig.parse({"policy": {"kind": "exp4", "experts": list(SIDES)}})
    snapshot, rng = first_snapshot(config.policy, 0), np.random.default_rng(0)
    snapshot.state.losses[:], snapshot.counters.block.learned = [0, 1e6], 10**6
    offer = read_offer(from_python({"actions": AB, "advice": SIDES}, DecideRequest))
    for _ in range(100):
        draw, ticket = choose(config, snapshot, offer, rng)
        learn(config.policy, snapshot, [Teaching(ticket, 1)], Progress())
    assert draw.probabilities == approx([1, 0]) and np.isfinite(snapshot.state.losses).all()


@pytest.mark.parametrize("constants", ["practical", "theory"])
def test_elimination_drops_the_poor_and_keeps_the_best_and_its_equal(constants):
    advice, rng = {**SIDES, "twin of y": "b"}, np.random.default_rng(0)
    bandit = following("elimination", advice, constants=constants)
    for _ in range(1500):
        decision = bandit.decide(actions=AB, advice=advice)
        bandit.reward(decision.id, float(rng.random() < (0.85 if decision.action == "b" else 0.15)))
    standings = {name: (s.survives, s.weight) for name, s in bandit.stats.experts.items()}
    assert standings == {"x": (False, 0), "y": (True, 0.5), "twin of y": (True, 0.5)}


def test_the_papers_elimination_drops_a_reward_from_an_ended_epoch():
    bandit = following("elimination", constants="theory")
    length = math.ceil(96 * 2 * math.log(2 * 2 * 2 / 0.05))
    for decision in [bandit.decide(actions=AB, advice=SIDES) for _ in range(length + 5)]:
        bandit.reward(decision.id, 1)
    epoch = snapshot_of(bandit).state.epoch
    assert (epoch.number, epoch.learned) == (2, 0)


@any_kind
@pytest.mark.parametrize(
    ("advice", "cause"),
    [
        (None, "omits the expert 'x'"),
        ({"x": "a"}, "omits the expert 'y'"),
        ({**SIDES, "z": "a"}, "'z', who is not in"),
        ({**SIDES, "y": "c"}, "'y' names 'c'"),
        ({**SIDES, "y": {"a": 0.5}}, "'y' sums to 0.5"),
        ({**SIDES, "y": {"a": -1, "b": 2}}, "advice"),
    ],
)
def test_bad_advice_is_refused_by_its_cause(kind, advice, cause):
    with pytest.raises(ValueError, match=cause):
        following(kind).decide(actions=AB, advice=advice)


@any_kind
def test_rewards_must_be_bounded(kind):
    bandit = following(kind)
    with pytest.raises(ValueError, match=r"within \[0, 1\]"):
        bandit.reward(bandit.decide(actions=AB, advice=SIDES).id, 1.5)
    with pytest.raises(ValueError, match="default_reward"):
        following(kind, rewards={"default_reward": -1})


def test_other_policies_refuse_advice():
    with pytest.raises(ValueError, match="`advice` is for"):
        Bandit().decide(actions=AB, advice=SIDES)
