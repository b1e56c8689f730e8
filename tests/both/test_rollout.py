"""Groups, lift, sticky actions and checkpoints, alike in process and over two replicas."""

from collections import Counter
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from pytest import approx

from driftarm.redis.keys import key
from driftarm_policies import Bandit, Checkpoint
from driftarm_policies.api.checkpoints import thinned
from tests.both.replicas import InProcess
from tests.support import AB, eventually, hold_up_learning

ABC = [*AB, {"id": "c"}]
HALF = {"rollout": {"share": 0.5}}


def play(bandit, count, pays, **fields):
    for _ in range(count):
        decision = bandit.call("decide", actions=AB, **fields)
        bandit.call("reward", id=decision["id"], reward=pays[decision["action"]])


def probabilities(bandit):
    return bandit.call("decide", actions=AB, deferred=True)["probabilities"]


def test_a_unit_keeps_its_group_and_a_larger_share_only_adds_units(launch):
    bandit, before = launch({"rollout": {"share": 0}}), set()
    for share in (0, 0.3, 0.3, 0.7, 1):
        bandit.call("configure", {"rollout": {"share": share}})
        decisions = [bandit.call("decide", actions=ABC, baseline="b", unit=unit) for unit in range(61)]
        inside = {unit for unit, each in enumerate(decisions) if each["group"] == "policy"}
        assert before <= inside and len(inside) == approx(61 * share, abs=16 * (0 < share < 1))
        assert all(each["action"] == "b" for each in decisions if each["group"] == "baseline")
        for each in decisions:
            assert each["probabilities"] == approx([share / 3, share / 3 + 1 - share, share / 3])
            assert each["probability"] == each["probabilities"]["abc".index(each["action"])]
        before = inside


def test_lift_is_in_the_payoffs_units_and_can_start_afresh(launch):
    bandit, groups = launch(HALF), Counter()
    actions = [{"id": "a", "payoff": 4}, {"id": "b", "payoff": 4}]
    for _ in range(120):
        decision = bandit.call("decide", actions=actions, baseline="b")
        bandit.call("reward", id=decision["id"], reward=0.75 if decision["group"] == "policy" else 0.5)
        groups[decision["group"]] += 1
    lift, late = bandit.call("lift"), bandit.call("decide", actions=AB, baseline="b")
    assert lift["policy"] == dict.fromkeys(["decisions", "compared", "units"], groups["policy"]) | {
        "mean": approx(3)
    }
    assert lift["baseline"]["decisions"] == groups["baseline"]
    assert [lift["lift"], lift["difference"]] == approx([0.5, 1]) and 0.3 < lift["low"] < lift["high"] < 0.7

    bandit.call("reset_lift")
    bandit.call("reward", id=late["id"], reward=1)
    play(bandit, 2, {"a": 1, "b": 1}, baseline="a")
    lift = bandit.call("lift")
    assert lift["policy"]["decisions"] + lift["baseline"]["decisions"] == 2 and lift["low"] is None


def test_in_shadow_mode_the_policy_learns_and_nothing_is_compared(launch):
    bandit = launch({"rollout": {"share": 0}})
    for baseline in "ab" * 20:
        play(bandit, 1, {"a": 1, "b": 0}, baseline=baseline)
    lift = bandit.call("lift")
    assert (lift["share"], lift["lift"], lift["policy"]["decisions"]) == (0, None, 0)
    assert lift["baseline"] == {"decisions": 40, "mean": 0.5, "compared": 0, "units": 0}
    assert 0 < lift["agreement"] < 1
    bandit.call("configure", {})
    assert probabilities(bandit)[0] > 0.9


def test_rewards_that_go_missing_in_one_group_are_warned_of(launch):
    bandit = launch(HALF | {"rewards": {"default_reward": None}})
    for _ in range(160):
        decision = bandit.call("decide", actions=AB, baseline="a", deferred=True)
        bandit.call("activate", id=decision["id"])
        if decision["group"] == "policy":
            bandit.call("reward", id=decision["id"], reward=1)
    [warning] = bandit.call("lift")["warnings"]
    assert "0% of the policy's decisions have none, and 100% of the baseline's" in warning


def test_one_unit_that_makes_every_decision_is_warned_of(launch):
    bandit = launch(HALF)
    play(bandit, 40, {"a": 1, "b": 0}, baseline="a", unit="anonymous")
    lift = bandit.call("lift")
    assert "sizes do not match" in lift["warnings"][0] and lift["low"] is None


def test_a_sticky_key_keeps_its_action_while_that_is_offered_and_for_a_time(launch):
    bandit, many = launch({"sticky_seconds": 2}), [{"id": f"{i}"} for i in range(50)]
    first, *repeats = [bandit.call("decide", actions=many, sticky="visitor") for _ in range(4)]
    assert first["probability"] == approx(0.02) and len({each["id"] for each in repeats}) == 3
    for each in repeats:
        assert (each["action"], each["probability"], max(each["probabilities"])) == (first["action"], 1, 1)
    others = [action for action in many if action["id"] != first["action"]]
    second = bandit.call("decide", actions=others, sticky="visitor")
    assert second["probability"] == approx(1 / 49)
    assert bandit.call("decide", actions=many, sticky="visitor")["action"] == second["action"]
    bandit.wait(2.1)
    assert bandit.call("decide", actions=many, sticky="visitor")["probability"] == approx(0.02)


def test_a_rollback_changes_only_what_was_learned_and_can_be_undone(launch):
    bandit = launch({})
    empty = bandit.call("checkpoint")
    play(bandit, 30, {"a": 1, "b": 0}, baseline="a")
    good = bandit.call("checkpoint")
    bandit.wait(0.1)
    then, still_open = probabilities(bandit), bandit.call("decide", actions=AB)
    play(bandit, 40, {"a": 0, "b": 1})
    lift = bandit.call("lift")
    bandit.wait(0.1)
    bad = probabilities(bandit)
    assert good["version"] == 30 and then[0] > 0.5 > bad[0]

    def go_back(checkpoint, expected):
        undo = bandit.call("rollback", checkpoint["id"])
        bandit.wait(0.1)
        assert [probabilities(bandit), probabilities(bandit)] == [expected, expected]
        return undo

    go_back(go_back(good, then), bad)
    go_back(empty, [0.5, 0.5])
    bandit.call("reward", id=still_open["id"], reward=1)
    assert bandit.call("lift") == lift
    assert [each["reason"] for each in bandit.call("checkpoints")] == ["manual"] * 2 + ["rollback"] * 3
    bandit.call("configure", {"checkpoints": 2})
    assert len(bandit.call("checkpoints")) == 2


def test_a_frozen_bandit_counts_rewards_and_stays_put(launch):
    bandit = launch({})
    play(bandit, 10, {"a": 1, "b": 0})
    bandit.call("configure", {"frozen": True})
    before = probabilities(bandit)
    play(bandit, 20, {"a": 0, "b": 1}, baseline="b")
    assert bandit.call("lift")["policy"]["decisions"] == 20 and probabilities(bandit) == before


def test_a_retry_gets_its_first_answer_after_a_rollout_has_begun(launch):
    bandit = launch({"rewards": {"window_seconds": 3_600}})
    first = bandit.call("decide", actions=AB, id="early")
    bandit.wait(601)
    bandit.call("configure", HALF)
    bandit.wait(0.1)
    assert bandit.call("decide", actions=AB, id="early") == first


def test_sticky_repeats_do_not_stop_importance_weighting():
    bandit = Bandit({"policy": {"kind": "exp4", "experts": ["x", "y"]}}, seed=0)
    rng = np.random.default_rng(0)
    for view in range(3_000):
        decision = bandit.decide(actions=AB, advice={"x": "a", "y": "b"}, sticky=view // 10)
        bandit.reward(decision.id, float(rng.random() < (0.5 if decision.action == "a" else 0.1)))
    assert bandit.stats.experts["x"].weight > 0.9


def test_a_range_worked_out_in_floats_still_has_todays_price():
    prices = {"kind": "interval", "low": 16.99 - 2, "high": 16.99 + 2, "step": 1}
    assert Bandit().decide(action_set=prices, baseline=16.99).support == [14.99, 15.99, 16.99, 17.99, 18.99]


def test_bad_input_is_refused_by_name(launch):
    bandit = launch({"rollout": {"max_loss": 0.1}, "checkpoints": 0})
    ticks = {"kind": "interval", "low": 1, "high": 2, "step": 0.5}
    decision = bandit.call("decide", actions=AB, baseline="a", id="x")
    for cause, method, arguments, fields in [
        ("needs a `baseline`", "decide", (), {"actions": AB}),
        ("'z' is not offered", "decide", (), {"actions": AB, "baseline": "z"}),
        ("one of its ticks", "decide", (), {"action_set": ticks, "baseline": 1.2}),
        ("another body", "decide", (), {"actions": AB, "baseline": "a", "id": "x", "unit": "other"}),
        ("no `event` 'seconds'", "lift", (), {"event": "seconds"}),
        ("timezone", "lift", (), {"since": "2027-01-03T00:00:00"}),
        ("rollout.share", "configure", ({"rollout": {"share": 1.5}},), {}),
        ("'late' is not one of", "configure", ({"rollout": {"guardrails": {"late": {"max_rise": 1}}}},), {}),
        ("needs a `max_rise`", "configure", ({"rollout": {"guardrails": {"late": {}}}},), {}),
        ("loses what", "configure", ({"policy": {"kind": "linucb"}},), {}),
        ("No checkpoint", "rollback", ("nothing",), {}),
        ("keeps no checkpoints", "checkpoint", (), {}),
    ]:
        with pytest.raises(ValueError, match=cause):
            bandit.call(method, *arguments, **fields)
    bandit.call("reward", id=decision["id"], reward=-1)
    assert bandit.call("lift")["share"] == approx(0.08)


@pytest.mark.parametrize(
    ("action_set", "baseline"),
    [
        ({"kind": "interval", "low": 0, "high": 2}, 0.7),
        ({"kind": "interval", "low": 0, "high": 100, "step": 0.01}, 19.99),
        ({"kind": "box", "low": [0] * 9, "high": [1] * 9}, [0.5] * 9),
        ({"kind": "ball", "center": [0, 0], "radius": 1}, [0.1, 0.2]),
    ],
)
def test_a_point_of_a_set_is_taken_as_often_as_its_probability_says(action_set, baseline):
    bandit = Bandit({"policy": {"kind": "squarecb"}, "rollout": {"share": 0.25}}, seed=0)
    decisions = [bandit.decide(action_set=action_set, baseline=baseline) for _ in range(200)]
    taken = [each for each in decisions if each.action == baseline]
    assert len(taken) / 200 == approx(taken[0].probability, abs=0.1) and taken[0].probability == approx(
        0.75, abs=0.01
    )
    assert all(sum(each.probabilities) == approx(1) for each in decisions if each.support)
    with pytest.raises(ValueError, match="is not offered"):
        bandit.decide(action_set=action_set, baseline=(np.array(baseline) + 200).tolist())


def test_units_and_sticky_keys_are_stored_only_as_hashes(service, store, new_bandit):
    name = new_bandit(HALF)
    decision = service.decide(name, baseline="a", unit="ann@example.com", sticky="ann@example.com/sku")
    service.reward(name, decision["id"], 1)
    [logged] = service.joined_log(name)
    assert (logged["baseline"], logged["group"], len(logged["unit"])) == ("a", decision["group"], 24)
    stored = [
        store.xrange(key(name, "log")),
        *(store.hgetall(key(name, part)) for part in ("meta", "records", "sticky")),
    ]
    assert all(stored) and "ann@" not in repr(stored)


def test_rewards_that_wait_at_a_rollback_are_counted_and_not_learned(service, store, new_bandit):
    name = new_bandit()
    checkpoint = service.post(f"/bandits/{name}/checkpoints").json()
    hold_up_learning(store, name)
    for step in range(5):
        if step == 3:
            service.post(
                f"/bandits/{name}/rollback", json={"checkpoint": checkpoint["id"]}
            ).raise_for_status()
        service.reward(name, service.decide(name)["id"], step)
    store.delete(key(name, "lease"))
    assert service.settled(name)["reward_sum"] == 10
    eventually(lambda: service.decide(name)["version"] == 2)


def test_the_service_takes_a_checkpoint_once_an_hour_has_passed(clocked):
    service, name = clocked.service, clocked.new_bandit()

    def checkpoints_after_a_round():
        service.reward(name, service.decide(name)["id"], 1)
        service.settled(name)
        return service.get(f"/bandits/{name}/checkpoints").json()["checkpoints"]

    assert not checkpoints_after_a_round() and not checkpoints_after_a_round()
    clocked.advance(3_600)
    [taken] = eventually(checkpoints_after_a_round)
    assert (taken["reason"], taken["version"]) == ("automatic", service.stats(name)["learned"] - 1)


def test_a_backup_and_a_saved_file_keep_groups_lift_sticky_keys_and_checkpoints(launch, tmp_path):
    bandit = launch(HALF)
    play(bandit, 10, {"a": 1, "b": 0}, baseline="a", sticky="visitor")
    bandit.call("checkpoint")

    def state():
        decisions = [
            bandit.call("decide", actions=AB, baseline="a", unit=i, deferred=True) for i in range(20)
        ]
        stuck = bandit.call("decide", actions=AB, baseline="a", sticky="visitor", deferred=True)[
            "probabilities"
        ]
        return [each["group"] for each in decisions], stuck, bandit.call("lift"), bandit.call("checkpoints")

    before = state()
    if isinstance(bandit, InProcess):
        bandit.bandit.save(tmp_path / "bandit")
        bandit.bandit = Bandit.load(tmp_path / "bandit")
    else:
        service, new_bandit = bandit.clocked.service, bandit.clocked.new_bandit
        backup, bandit.name = service.get(f"/bandits/{bandit.name}/backup").content, new_bandit()
        service.put(f"/bandits/{bandit.name}/backup", content=backup).raise_for_status()
    assert state() == before


def test_checkpoints_thin_with_age_from_an_hour_to_a_week():
    start, kept = datetime(2026, 1, 1, tzinfo=UTC), []
    for hour in range(600):
        reason = "manual" if hour == 5 else "automatic"
        kept = thinned([*kept, Checkpoint(f"{hour}", start + timedelta(hours=hour), hour, reason, 1)], 8)
        if hour > 200:
            manual, *ages, newest = (hour - each.version for each in kept)
            assert (manual, newest, len(ages)) == (hour - 5, 0, 6)
            assert ages[-1] <= 3 and 24 <= ages[0] <= 168


def test_the_checkpoint_that_was_gone_back_to_stays(launch):
    bandit = launch({})
    oldest, *_ = [bandit.call("checkpoint")["id"] for _ in range(8)]
    assert bandit.call("rollback", oldest)["restored"] == oldest
    bandit.call("checkpoint")
    assert oldest in (kept := [each["id"] for each in bandit.call("checkpoints")]) and len(kept) == 8


@pytest.mark.parametrize("baseline", [None, "0"])
def test_a_share_of_0_takes_the_policys_action_from_sticky_keys(launch, baseline):
    bandit, actions = launch({}), [{"id": f"{i}"} for i in range(50)]
    assert {
        bandit.call("decide", actions=actions, baseline=baseline, sticky=i)["action"] for i in range(5)
    } != {"0"}
    bandit.wait(601)
    bandit.call("configure", {"rollout": {"share": 0}})
    for sticky in [*range(5)] * 2:
        decision = bandit.call("decide", actions=actions, baseline="0", sticky=sticky)
        assert (decision["action"], decision["group"]) == ("0", "baseline")
