"""Two processes on one Redis are one service."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from pytest import approx

from driftarm_policies.simulation.worlds import WORLDS
from tests.policies.kinds import KINDS, advice_for, policy_of
from tests.support import AB, eventually


def test_parallel_rewards_are_each_learned_once(service, replica, new_bandit):
    name, both = new_bandit(), (service, replica)
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda i: both[i % 2].decide(name, id=f"d{i}"), range(1000)))
        replies = list(pool.map(lambda i: both[i % 2].reward(name, f"d{i // 2}", i // 2).json(), range(2000)))
    assert replies.count({"status": "accepted"}) == replies.count({"status": "duplicate"}) == 1000
    stats = replica.settled(name)
    assert (stats["rewards"], stats["learned"], stats["reward_sum"]) == (1000, 1000, sum(range(1000)))


@pytest.mark.parametrize("kind", KINDS)
def test_what_one_replica_is_taught_the_other_knows(service, replica, new_bandit, kind):
    # If the first few rewards are all successes, the rest would be written off as silent, and then amended.
    name = new_bandit({"policy": policy_of(kind), "rewards": {"default_reward": None}})
    advice = advice_for(kind, AB)
    decisions = [service.decide(name, **advice) for _ in range(150)]
    for decision in reversed(decisions):
        replica.reward(name, decision["id"], float(decision["action"] == "b"))
    for each in (service, replica):
        eventually(lambda each=each: each.decide(name, **advice)["version"] == 150)
    assert service.decide(name, **advice)["probabilities"] == replica.decide(name, **advice)["probabilities"]
    assert replica.decide(name, **advice)["probabilities"][1] > 0.8


def test_every_decision_comes_from_one_whole_snapshot(service, replica, new_bandit):
    name = new_bandit({"policy": {"restart": {"kind": "every", "rounds": 7}}})
    rounds, seen = list(WORLDS["treatments"].rounds(0, 200)), {}

    def teach():
        for context, actions, _, rewards, _ in rounds:
            service.reward(name, service.decide(name, actions, context=context)["id"], rewards[0])

    with ThreadPoolExecutor(1) as pool:
        teaching = pool.submit(teach)
        while not teaching.done():
            for each in (service, replica):
                decision = each.decide(name, rounds[0].actions, context=rounds[0].context)
                assert decision["probabilities"] == approx(
                    seen.setdefault(decision["version"], decision["probabilities"])
                )
        teaching.result()
    assert len(seen) > 3
