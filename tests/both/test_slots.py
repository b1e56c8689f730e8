"""Pages of slots, and pricing by margin."""

import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from driftarm.redis.keys import key
from driftarm_policies import Bandit
from driftarm_policies.maths.matching import harmless_choices
from tests.both.test_rollout import ABC
from tests.policies.kinds import KINDS, policy_of


def shown(decision):
    return [slot["action"] for slot in decision["slots"]]


@given(st.lists(st.sets(st.integers(0, 5)), min_size=1, max_size=5))
def test_the_harmless_choices_are_those_that_some_whole_page_starts_with(eligible):
    pages = (page for page in itertools.product(*eligible) if len(set(page)) == len(page))
    assert harmless_choices(eligible) == sorted({page[0] for page in pages})


def test_each_slots_probability_is_its_frequency_given_the_slots_before_it():
    bandit, rng = Bandit({"min_probability": 0.1}, seed=0), np.random.default_rng(0)
    actions = [{"id": id} for id in "abcd"]
    slots = [{"id": "top"}, {"id": "middle", "exclude": ["a"]}, {"id": "end", "exclude": ["a", "b"]}]
    for _ in range(30):
        decision = bandit.decide(actions=actions, slots=slots)
        for slot in decision.slots:
            bandit.reward(decision.id, float(rng.random() < 0.3 + 0.4 * (slot.action == "c")), slot=slot.id)
    bandit.configure({"min_probability": 0.1, "rollout": {"share": 0.6}})
    seen, stated = Counter(), {}
    for _ in range(3_000):
        decision = bandit.decide(actions=actions, slots=slots, baseline=["b", "d", "c"])
        assert decision.probabilities["abcd".index(decision.action)] == decision.probability
        seen[()] += 1
        for number, slot in enumerate(decision.slots, 1):
            start = tuple(each.action for each in decision.slots[:number])
            seen[start] += 1
            assert stated.setdefault(start, slot.probability) == approx(slot.probability)
    assert len(stated) > 12
    for start, p in stated.items():
        assert seen[start] / seen[start[:-1]] == approx(
            p, abs=4 * np.sqrt(p * max(1 - p, 0) / seen[start[:-1]]) + 1e-9
        )


@pytest.mark.parametrize("vectors", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_every_policy_learns_to_fill_a_page(kind, vectors):
    policy = policy_of(kind)
    bandit, rng = Bandit({"policy": policy}, seed=0), np.random.default_rng(0)
    actions = [{"id": id, "features": [i / 3, 1.0] if vectors else None} for i, id in enumerate("abcd")]
    advice = (
        {name: {"d": 0.9, "c": 0.1} if i else "a" for i, name in enumerate(policy["experts"])}
        if "experts" in policy
        else None
    )
    best = []
    for _ in range(300):
        decision = bandit.decide(actions=actions, slots=2, advice=advice)
        assert decision.slots[0].action != decision.slots[1].action
        for slot in decision.slots:
            bandit.reward(
                decision.id, float(rng.random() < (0.9 if slot.action in "cd" else 0.1)), action=slot.action
            )
            best.append(slot.action in "cd")
    assert np.mean(best[-200:]) > 0.7 and (bandit.stats.decisions, bandit.stats.learned) == (600, 600)


def test_an_action_that_only_had_a_dim_slot_soon_gets_the_first():
    """In shadow mode the better action has only ever been in the dim slot, where its rate is the worst."""
    appeal, attention = {"a": 0.9, "b": 0.5, "c": 0.5}, {"0": 1, "1": 0.3}

    def first_slots_share(seed):
        bandit, rng = Bandit({"rollout": {"share": 0}}, seed=seed), np.random.default_rng(seed)

        def page(baseline=None):
            decision = bandit.decide(actions=ABC, slots=2, baseline=baseline)
            for slot in decision.slots:
                bandit.reward(
                    decision.id, rng.random() < appeal[slot.action] * attention[slot.id], slot=slot.id
                )
            return decision.action

        for baseline in [["b", "a"], ["c", "b"], ["b", "c"]] * 300:
            page(baseline)
        bandit.configure({})
        return [page() for _ in range(400)][-100:].count("a") / 100

    assert np.mean([first_slots_share(seed) for seed in range(4)]) > 0.7


def test_a_page_is_retried_sticks_and_is_measured_slot_by_slot(launch):
    bandit, many = launch({"rollout": {"share": 0.5}}), [{"id": f"{i}"} for i in range(30)]
    request = {"actions": many, "slots": 3, "baseline": ["0", "1", "2"], "sticky": "visitor"}
    first = bandit.call("decide", id="page", **request)
    assert bandit.call("decide", id="page", **request) == first
    again = bandit.call("decide", **request)
    assert shown(again) == shown(first) and {slot["probability"] for slot in again["slots"]} == {1}
    for slot, reward in ((0, 1), ("2", 0)):
        bandit.call("reward", id="page", slot=slot, reward=reward)
    group = bandit.call("lift")[first["group"]]
    assert (group["decisions"], group["compared"], group["units"]) == (2, 2, 1)


def test_bad_pages_are_refused_by_name(launch):
    bandit = launch({})
    for cause, fields in [
        ("cannot each have an action", {"slots": 4}),
        ("cannot each have an action", {"slots": [{"id": id, "exclude": ["a", "b"]} for id in "xy"]}),
        ("'x' more than once", {"slots": [{"id": "x"}, {"id": "x"}]}),
        ("slots", {"slots": 51}),
        ("a list of 2 different ids", {"slots": 2, "baseline": "a"}),
        ("a list of 2 different ids", {"slots": 2, "baseline": ["a", "a"]}),
        ("is not offered", {"baseline": ["a"]}),
        (
            "cannot go with",
            {"slots": 1, "actions": None, "action_set": {"kind": "interval", "low": 0, "high": 1}},
        ),
    ]:
        with pytest.raises(ValueError, match=cause):
            bandit.call("decide", **{"actions": ABC} | fields)


def test_a_page_is_stored_and_logged_once_and_exported_and_imported_by_slot(service, store, new_bandit):
    name, other, context = new_bandit(), new_bandit(), {"note": "z" * 3000}
    service.put(f"/bandits/{name}/actions", json={"actions": [{"id": id, "payoff": 2} for id in "abc"]})
    decision = service.decide(name, list("abc"), slots=3, context=context)
    assert (
        store.hget(key(name, "records"), decision["id"]).count(b"z" * 3000) <= 2
    )  # one may be a sampled offer
    service.put(
        f"/bandits/{other}/backup", content=service.get(f"/bandits/{name}/backup").content
    ).raise_for_status()
    for bandit in (name, other):
        for slot in (2, 0):
            service.reward(bandit, decision["id"], 1, slot=slot).raise_for_status()
        assert service.settled(bandit)["reward_sum"] == 4
    assert repr(store.xrange(key(name, "log"))).count("z" * 3000) == 1
    last, first = log = service.joined_log(name)
    assert (last["slot"], last["earlier"], last["probability"]) == ("2", shown(decision)[:2], 1)
    assert (first["slot"], first["action"], first["probability"]) == ("0", decision["action"], approx(1 / 3))
    service.post(f"/bandits/{other}/imports", json={"mark": "1", "decisions": log}).raise_for_status()
    assert service.settled(other)["reward_sum"] == 8


@pytest.mark.parametrize(("kind", "step"), [("adaptive", 0.5), ("squarecb", None)])
def test_a_cost_moves_the_best_price_up(kind, step):
    """Demand is 1 - price / 20, so the best price is half way from the cost to 20."""
    bandit, rng = Bandit({"policy": {"kind": kind}}, seed=0), np.random.default_rng(0)
    prices, margin = [], 0
    for _ in range(600):
        decision = bandit.decide(
            action_set={"kind": "interval", "low": 8, "high": 20, "step": step, "cost": 8}
        )
        sold = float(np.clip(1 - decision.action / 20 + rng.normal(0, 0.02), 0, 1))
        bandit.reward(decision.id, sold)
        prices.append(decision.action)
        margin += sold * (decision.action - 8)
    assert np.median(prices[-200:]) == approx(14, abs=1) and bandit.stats.reward_sum == approx(margin)
    with pytest.raises(ValueError, match="below the `cost`"):
        bandit.decide(action_set={"kind": "interval", "low": 7, "high": 20, "step": step, "cost": 8})


def test_with_a_payoff_a_reward_above_1_is_a_quantity_where_the_range_allows():
    bandit = Bandit({"rewards": {"range": [0, 10]}}, seed=0)
    actions, sold = [{"id": "cheap", "payoff": 2}, {"id": "dear", "payoff": 5}], {"cheap": 4, "dear": 1}
    for _ in range(100):
        decision = bandit.decide(actions=actions)
        bandit.reward(decision.id, sold[decision.action])
    assert bandit.stats.reward_sum > 750
    with pytest.raises(ValueError, match=r"within \[0, 10\]"):
        bandit.reward(bandit.decide(actions=actions).id, 11)
