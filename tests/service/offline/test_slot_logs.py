"""Slots in exports, in `evaluate` and in `warm-start`."""

import json

import pytest
import vowpalwabbit
from pytest import approx

from driftarm.offline.evaluation import Evaluation
from driftarm.offline.logs import LogColumns, LogFile
from driftarm_policies.api.messages import from_python
from driftarm_policies.config import BanditConfig
from driftarm_policies.offers.logged import LoggedDecision
from tests.support import refused, succeed

ACTIONS = [{"id": id, "payoff": 2} for id in "abcd"]
SLOTS = [{"id": "hero", "features": {"size": 'b"}ig'}, "exclude": ["a"]}, {"id": "side"}, {"id": "foot"}]


def export(service, name, path):
    return succeed("export", "--bandit", name, "--url", service.url, "-o", path)


def read(path, **options):
    return [logged for _, logged in LogFile(path, LogColumns(), **options)]


def facts(each):
    offer = each.read_offer()
    own = each.id, each.slot, each.earlier, each.action, each.probability, each.reward, each.baseline
    return (*own, offer.actions, offer.description.context, offer.description.features)


def test_pages_survive_each_format_and_vowpal_wabbit_reads_them(service, new_bandit, tmp_path):
    name, page = new_bandit({"min_probability": 1}), {"slots": SLOTS, "baseline": ["b", "a", "c"]}
    replies = [service.decide(name, actions=ACTIONS, context={"u": "x"}, **page) for _ in range(10)]
    # A page's outcomes are apart, out of order and in two runs, and half of the first slots have none.
    for slot, reward, some in [("foot", 0.25, replies), ("hero", 1, replies[:5]), ("side", 0.5, replies)]:
        if slot == "side":
            export(service, name, tmp_path / "log.dsjson")
        for reply in some:
            body = {"bandit": name, "id": reply["id"], "slot": slot, "reward": reward}
            service.post("/reward", json=body).raise_for_status()
    logs = []
    for suffix in ("jsonl", "parquet", "dsjson"):
        export(service, name, path := tmp_path / f"log.{suffix}")
        logs.append(sorted(map(facts, read(path))))
    assert logs[0] == logs[1] == logs[2] and len(logs[0]) == 25

    events = path.read_text().splitlines()
    assert [len(json.loads(each)["_outcomes"]) for each in events] == [2] * 5 + [1] * 15
    options = ["--dsjson", "--ccb_explore_adf", "-q", "UA", "--quiet"]
    reader = vowpalwabbit.Workspace(arg_list=options)
    labels = [each.get_label() for each in reader.parse(events[0])[5:7]]
    hero, side, foot = ("abcd".index(each["action"]) for each in replies[0]["slots"])
    assert [(each.outcome.cost, each.outcome.action_probs[0].action) for each in labels] == [
        (-2, hero),
        (-0.5, foot),
    ]
    assert [set(each.explicit_included_actions) for each in labels] == [
        {1, 2, 3},
        {0, 1, 2, 3} - {hero, side},
    ]
    reader.finish()
    learner = vowpalwabbit.Workspace(arg_list=[*options, "-d", str(path)])
    assert learner.get_weighted_examples() >= 20 and learner.get_sum_loss() < 0
    learner.finish()

    report = json.loads(succeed("evaluate", path, "--json").stdout)
    assert report["results"][0]["ips"]["value"] == approx(1) and "earlier slots" in report["assumption"]
    warm = new_bandit()
    for _ in range(2):
        succeed("warm-start", path, "--bandit", warm, "--url", service.url)
        assert service.settled(warm)["learned"] == 25


@pytest.mark.parametrize("suffix", ["jsonl", "parquet", "dsjson"])
def test_a_cost_survives_each_format(service, new_bandit, tmp_path, suffix):
    name, ticks = new_bandit(), {"kind": "interval", "low": 7, "high": 7, "step": 1, "cost": 3}
    service.reward(name, service.decide(name, actions=None, action_set=ticks)["id"], 1)
    export(service, name, path := tmp_path / f"log.{suffix}")
    [logged] = read(path)
    assert (logged.reward, logged.read_offer().payoffs.tolist()) == (1, [4])


def test_the_baseline_is_scored_slot_by_slot_and_a_page_is_one_cluster():
    evaluation = Evaluation({"": BanditConfig.parse({"rollout": {"share": 0}})})
    page = {"actions": [{"id": id} for id in "abc"], "slots": 2, "baseline": ["a", "b"], "reward": 1}
    for slot, probability in enumerate([0.25, 0.5]):
        for shown in ("ab", "ba"):
            own = {"id": shown, "slot": str(slot), "earlier": list(shown[:slot]), "action": shown[slot]}
            evaluation.add(from_python(page | own | {"probability": probability}, LoggedDecision))
    _, shadow, _, baseline, _ = evaluation.results()
    assert shadow.ips.value == baseline.ips.value == (4 + 2 + 0 + 2) / 4
    assert any("in 1 slots" in each for each in baseline.warnings)
    # The two pages' mean differences are 2 and 0, and Student's t has one degree of freedom.
    difference = evaluation.differences()[2].ips
    assert (difference.value, difference.margin) == approx((1, 12.706), abs=1e-3)


def test_personalizers_multi_slot_log_is_read(tmp_path):
    slots = [
        {"_id": "main", "_inc": [1, 2], "size": "large"},
        {"_id": "52766012-9fae-4579-a6cb-09d5b324ba2b"},
    ]
    outcomes = [
        {"_label_cost": -1, "_a": [2, 1], "_p": [0.9, 0.1], "_o": [], "_original_label_cost": -1},
        {"_label_cost": 0, "_a": [0, 1], "_p": [0.8, 0.2]},
    ]
    event = {
        "c": {"_multi": [{"_tag": id} for id in "abc"], "_slots": slots},
        "_outcomes": outcomes,
        "_ba": [1, 0],
    }
    path = tmp_path / "log.json"
    path.write_text(f"{json.dumps(event)}\n{json.dumps(event | {'_outcomes': outcomes[:1]})}\n")
    (_, main), (_, side) = log = LogFile(path, LogColumns())
    assert "2 `_slots`, but 1 `_outcomes`" in "".join(log.events.notes())
    assert (main.slot, main.action, main.reward, main.probabilities) == ("main", "c", 1, [0.1, 0.9])
    assert (main.slots[0].features, main.slots[0].exclude) == ({"size": "large"}, ["a"])
    assert (side.slot, side.earlier, side.probabilities, side.baseline) == (
        "1",
        ["c"],
        [0.8, 0.2],
        ["b", "a"],
    )
    assert main.id and main.id == side.id
    shown = [(each.action, each.probability, each.reward) for each in read(path, apprentice=True)]
    assert shown == [("b", 1, 1), ("a", 1, 0)]


def test_a_position_column_teaches_each_slot_its_own_action(service, new_bandit, tmp_path):
    rows = [f"{action},{int(action == 'ca'[at])},0.33,{at}" for at in (0, 1) for action in "abc"] * 60
    (path := tmp_path / "log.csv").write_text("\n".join(["action,reward,propensity,at", *rows, ""]))
    name = new_bandit()
    succeed("warm-start", path, "--bandit", name, "--url", service.url, "--position", "at")
    assert service.settled(name)["learned"] == 360
    for slot, best in [("0", 2), ("1", 0)]:
        reply = service.decide(name, actions=[{"id": id} for id in "abc"], slots=[{"id": slot}])
        assert reply["probabilities"][best] > 0.6
    path.write_text("action,reward,propensity,at\na,1,0.5,0\nb,1,0.5,\n")
    assert "line 3: The column 'at' is empty" in str(refused("evaluate", path, "--position", "at"))
