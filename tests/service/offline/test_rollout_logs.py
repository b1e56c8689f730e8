"""Baselines, units and groups in logs, in `evaluate`, and in simulated roll-outs."""

import json
import re
from collections import Counter

import numpy as np
import pytest
import vowpalwabbit
from pytest import approx
from scipy import stats

from driftarm.offline import differences
from driftarm.offline.dsjson import from_dsjson
from driftarm.offline.evaluation import Evaluation
from driftarm.offline.logs import LogColumns, LogFile
from driftarm.offline.simulation import Ramp, run
from driftarm_policies.api.errors import InvalidInput
from driftarm_policies.api.messages import from_python
from driftarm_policies.config import BanditConfig
from driftarm_policies.offers.logged import LoggedDecision
from driftarm_policies.simulation.visits import visits
from driftarm_policies.simulation.worlds import WORLDS
from tests.support import AB, refused, succeed

GOOD = {"actions": AB, "action": "a", "probability": 0.5, "reward": 1, "baseline": "a"}


def evaluated(events, **configs):
    evaluation = Evaluation({name: BanditConfig.parse(each) for name, each in (configs or {"x": {}}).items()})
    for event in events:
        evaluation.add(from_python(event, LoggedDecision))
    return evaluation


def test_each_format_keeps_them_and_an_import_is_no_lift(service, new_bandit, tmp_path):
    config = {"rollout": {"share": 0.5}}
    name, warm, groups = new_bandit(config), new_bandit(config), []
    ticks = {"actions": None, "action_set": {"kind": "interval", "low": 1, "high": 3, "step": 1}}
    for i in range(20):
        fields = {"baseline": "b"} if i < 19 else ticks | {"baseline": 2}
        decision = service.decide(name, unit=f"visitor-{i % 10}", **fields)
        service.reward(name, decision["id"], 1)
        groups.append(decision["group"])
    service.settled(name)
    units = []
    for suffix, tick in [("jsonl", 2), ("parquet", 2), ("dsjson", "2.0")]:
        succeed("export", "--bandit", name, "--url", service.url, "-o", path := tmp_path / f"log.{suffix}")
        read = [logged for _, logged in LogFile(path, LogColumns())]
        assert [each.baseline for each in read] == ["b"] * 19 + [tick]
        assert [each.group for each in read] == groups
        units.append([each.unit for each in read])
    assert units[0] == units[1] == units[2] and len(set(units[0])) == 10
    assert "visitor" not in path.read_text() and "(baseline" not in path.read_text()
    reader = vowpalwabbit.Workspace(arg_list=["--dsjson", "--cb_adf", "--quiet", "-d", str(path)])
    assert reader.get_weighted_examples() == 20
    reader.finish()

    succeed("warm-start", path, "--bandit", warm, "--url", service.url)
    assert service.settled(warm)["learned"] == 20
    for bandit, counted in [(name, 20), (warm, 0)]:
        lift = service.get(f"/bandits/{bandit}/lift").json()
        assert lift["policy"]["decisions"] + lift["baseline"]["decisions"] == counted


def test_in_apprentice_mode_the_first_action_was_shown(tmp_path):
    event = {"_label_cost": 0, "_label_probability": 0.8, "_labelIndex": 1, "a": [2, 1], "p": [0.8, 0.2]}
    event["c"] = {"_multi": [{"_tag": "a"}, {"_tag": "b"}]}
    assert from_dsjson(json.dumps(event)).baseline is None
    with pytest.raises(InvalidInput, match="`_baselineIndex` is 2"):
        from_dsjson(json.dumps(event | {"_baselineIndex": 2}))
    (path := tmp_path / "log.json").write_text(json.dumps(event | {"_original_label_cost": -3}))
    results = json.loads(succeed("evaluate", path, "--apprentice", "--json").stdout)["results"]
    assert (results[3]["policy"], results[3]["ips"]["value"]) == ("Baseline", 3)
    path.write_text(json.dumps(GOOD))
    assert "not dsjson" in refused("evaluate", path, "--apprentice")
    event["learningMode"] = "Apprentice"
    path.write_text(json.dumps(event))
    assert "lacks its reward" in refused("evaluate", path)
    path.write_text(json.dumps(event | {"_original_label_cost": 0}))
    [(_, read)] = LogFile(path, LogColumns())
    assert (read.baseline, read.action, read.probabilities, read.reward) == ("a", "a", [1, 0], 0)


def test_a_csv_file_names_its_baseline_and_unit(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("action,reward,propensity,Old,who,age\n1.0,1,0.5,1.0,07,3\n2,0,0.5,3,7,4\n2,1,0.5,,,5\n")
    read = [logged for _, logged in LogFile(path, LogColumns(baseline="old", unit="who"))]
    assert [(each.baseline, each.unit) for each in read] == [("1.0", "07"), ("3", "7"), (None, None)]
    assert read[0].context == {"age": 3} and [each.id for each in read[0].actions] == ["1.0", "2", "3"]
    shown = succeed("evaluate", path, "--baseline", "old", "--unit", "who")
    assert re.search(r"Baseline +│ +1 │", shown.stdout) and "clustered by unit" in shown.stdout
    assert "Baseline: 1 decisions have none" in shown.stderr


@pytest.mark.parametrize("size", [1, 5])
def test_a_difference_is_the_paired_t_interval_over_units(size):
    rng = np.random.default_rng(0)
    took_a, rewards = rng.random((40, 1)) < 0.5, rng.normal(1, 1, (40, 1)) + rng.normal(0, 0.3, (40, size))
    events = [
        GOOD
        | {"action": "ba"[int(took_a[i, 0])], "reward": rewards[i, j], "unit": f"{i}" if size > 1 else None}
        for j in range(size)
        for i in range(40)
    ]
    found = {(each.policy, each.against): each.ips for each in evaluated(events).differences()}
    low, high = stats.ttest_rel((2 * took_a * rewards).mean(1), rewards.mean(1)).confidence_interval()
    ours, reverse = found["Baseline", "Logged policy"], found["Uniform play", "Baseline"]
    assert (ours.value - ours.margin, ours.value + ours.margin) == approx((low, high))
    assert (reverse.value, reverse.margin) == approx((-ours.value, ours.margin))


def test_each_estimate_has_the_t_interval_over_units():
    rng = np.random.default_rng(0)
    took_a, rewards = rng.random(40) < 0.5, rng.normal(1, 1, 40)
    rewards += 5 * took_a
    once = [GOOD | {"action": "ba"[int(took_a[i])], "reward": rewards[i], "unit": f"{i}"} for i in range(40)]
    logged, _, _, baseline, constant = evaluated(once * 10).results()
    for estimate, scores in [
        *((each, rewards) for each in (logged.ips, logged.self_normalised, logged.doubly_robust)),
        *((each.ips, 2 * took_a * rewards) for each in (baseline, constant)),
    ]:
        interval = stats.ttest_1samp(scores, 0).confidence_interval()
        assert (estimate.value - estimate.margin, estimate.value + estimate.margin) == approx(interval)
    # To repeat each unit's decision adds no evidence.
    assert constant.self_normalised.margin == approx(evaluated(once).results()[3].self_normalised.margin)
    assert constant.doubly_robust.margin == approx(baseline.doubly_robust.margin)


def test_pooled_units_and_lone_decisions_keep_the_width_of_an_interval():
    rewards = np.random.default_rng(0).normal(size=600)
    events = [GOOD | {"reward": reward, "unit": f"{i}"} for i, reward in enumerate(rewards[:400])] * 4
    events += [GOOD | {"reward": reward} for reward in rewards[400:]]
    spread = (400 * 4**2 + 200) ** 0.5 / len(events)
    assert evaluated(events).results()[0].ips.margin == approx(1.96 * spread, rel=0.15)


def test_one_unit_alone_has_no_interval(tmp_path):
    (path := tmp_path / "log.jsonl").write_text(f"{json.dumps(GOOD | {'unit': 'u'})}\n" * 5)
    results = json.loads(succeed("evaluate", path, "--json").stdout)["results"]
    assert results[0]["ips"] == {"value": 1, "margin": None}


def test_intervals_cover_with_uneven_units_beyond_the_limit(monkeypatch):
    monkeypatch.setattr(differences, "MAX_UNITS", 40)
    rng, covered = np.random.default_rng(0), 0
    for _ in range(200):
        paired = differences.PairedScores(2)
        for unit in range(80):
            for score in rng.normal(rng.normal(0.3), 0.2, rng.integers(1, 8)):
                paired.add(np.array([score, 0]), f"{unit}", 1)
        found = paired.difference(0, 1)
        covered += abs(found.value - 0.3) <= found.margin
    assert 180 <= covered <= 198


def test_configurations_with_a_rollout_or_frozen():
    events = [GOOD | {"action": action, "reward": float(action == "b")} for action in "ab" * 100]
    half = {"rollout": {"share": 0.5, "max_loss": 0.1}}
    evaluation = evaluated(events, whole={}, half=half, frozen={"frozen": True})
    _, whole, halved, frozen, uniform, baseline, _ = evaluation.results()
    assert (
        whole.ips.value > 0.8 and baseline.ips.value == 0 and halved.ips.value == approx(whole.ips.value / 2)
    )
    assert frozen.ips.value == approx(uniform.ips.value)
    assert "`frozen`" in frozen.warnings[-1] and "`max_loss`" in halved.warnings[-1]
    gain = whole.doubly_robust.value - baseline.doubly_robust.value
    assert evaluation.differences()[6].doubly_robust.value == approx(gain)
    with pytest.raises(InvalidInput, match="no `baseline`"):
        evaluated([GOOD | {"baseline": None}], half=half)


def test_it_says_what_it_does_not_replay():
    guarded = {
        "rewards": {"events": {"signup": {}}},
        "rollout": {"guardrails": {"signup": {"max_fall": 0.1}}},
    }
    events = [GOOD | {"action": action} for action in "ab" * 100]
    _, plain, limited, *_ = evaluated(events, plain={}, guarded=guarded).results()
    guardrails, rules = limited.warnings
    assert "guardrails on 'signup'" in guardrails and "`rewards`" in rules and not plain.warnings


def test_a_simulated_ramp_has_repeat_visitors_and_a_fixed_old_price():
    rounds = list(WORLDS["prices"].rounds(0, 1_500))
    fields = list(visits(rounds, 0))
    assert len({each["baseline"] for each in fields}) == 1
    assert max(Counter(each["unit"] for each in fields).values()) > 3
    lift = run({}, rounds, seed=0, delay=0, ramp=Ramp([0, 0.5, 1])).lift
    assert lift.share == 1 and lift.policy.compared + lift.baseline.compared == 500
    assert lift.policy.decisions - lift.policy.compared == 500


def test_simulate_prints_the_lift():
    options = "--policy=adaptive", "--rounds=400", "--seeds=1"
    shown = succeed("simulate", *options, "--world=prices", "--share=0.1", "--share=0.5").stdout
    assert re.search(r"0\.50 │ +[-+][\d.]+%", shown), shown
    assert "rollout.share" in refused("simulate", "--share=0.5", "--share=2")


def test_the_demo_ramps_and_prints_the_lift(service):
    ramp = "--share=0.2", "--share=0.6", "--max-loss=0.5", "--stage-seconds=0.1"
    try:
        assert "Lift over" in succeed("demo", "--url", service.url, "--seconds=3", *ramp).stdout
        assert service.get("/bandits/demo-prices").json()["config"]["rollout"] == {
            "share": 0.6,
            "max_loss": 0.5,
            "guardrails": {},
        }
        service.settled("demo-prices")
        assert service.get("/bandits/demo-prices/lift").json()["baseline"]["compared"] > 0
    finally:
        for name in ("ads", "page", "prices", "treatments", "budgets"):
            service.delete(f"/bandits/demo-{name}")
