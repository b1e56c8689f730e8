"""`driftarm apply`, and `driftarm promote`."""

import numpy as np
import pytest

from driftarm_policies.simulation.worlds import Round
from tests.support import AB, refused, succeed


@pytest.fixture
def apply(service, tmp_path):
    def run(name, text, *options):
        (file := tmp_path / "bandits.toml").write_text(f"[bandits.{name}]\n{text}")
        return succeed("apply", file, "--url", service.url, *options).stdout

    return run


def config(service, name):
    return service.get(f"/bandits/{name}").json()["config"]


def test_it_creates_a_bandit_and_then_has_nothing_to_do(service, apply):
    text = "rewards.events.click = {}\nrewards.default_reward = 'skip'"
    assert apply("applied", text, "--dry-run") == "applied: would be created\n"
    assert service.get("/bandits/applied").status_code == 404
    assert (apply("applied", text), apply("applied", text)) == ("applied: created\n", "applied: no change\n")
    service.delete("/bandits/applied")


def test_it_changes_only_the_keys_that_the_file_names(service, new_bandit, apply):
    name = new_bandit({"log_days": 3, "rewards": {"window_seconds": 60, "events": {"click": {"worth": 0.1}}}})
    before = config(service, name)
    text = "rewards = {default_reward = 'skip', events.order = {}}\nlog_days = 3"
    assert f"{name}: would change rewards.default_reward from 0.0 to null" in apply(name, text, "--dry-run")
    assert config(service, name) == before
    assert apply(name, text).count("changed") == 2 and apply(name, text) == f"{name}: no change\n"
    rewards = config(service, name)["rewards"]
    assert (rewards["default_reward"], rewards["window_seconds"]) == (None, 60)
    assert {event: each["worth"] for event, each in rewards["events"].items()} == {"click": 0.1, "order": 1}


def test_a_named_key_is_set_though_it_had_that_value_by_default(service, new_bandit, apply):
    name = new_bandit({"rewards": {"range": [1, 5]}})  # so silence is skipped, until the range has 0
    apply(name, "rewards = {range = [0, 5], default_reward = 'skip'}")
    rewards = config(service, name)["rewards"]
    assert (rewards["range"], rewards["default_reward"]) == ([0, 5], None)


def test_it_never_undoes_an_emergency_stop_unless_told_to(service, new_bandit, apply):
    name = new_bandit({"rollout": {"share": 0}, "frozen": True})
    text = "rollout.share = 0.5\nfrozen = false\n"
    apply(name, f"{text}log_days = 2")
    now = config(service, name)
    assert (now["rollout"]["share"], now["frozen"], now["log_days"]) == (0, True, 2)
    apply(name, text, "--resume")
    assert (config(service, name)["rollout"]["share"], config(service, name)["frozen"]) == (0.5, False)


def test_it_changes_the_policy_only_of_a_bandit_that_has_nothing_to_lose(
    service, new_bandit, apply, tmp_path
):
    name = new_bandit({"policy": {"kind": "linucb"}})
    apply(name, "policy.kind = 'squarecb'")
    service.decide(name)
    (file := tmp_path / "back.toml").write_text(f"bandits.{name}.policy.kind = 'adaptive'")
    assert "loses what" in refused("apply", file, "--url", service.url)
    assert config(service, name)["policy"]["kind"] == "squarecb"


def test_promoting_brings_the_model_and_leaves_the_lift(service, new_bandit, tmp_path):
    staging, live = (new_bandit({"rollout": {"share": share}}) for share in (0.5, 0.9))
    for name, units in ((staging, 80), (live, 3)):
        for unit in range(units):
            made = service.decide(name, unit=unit, baseline="a")
            service.reward(name, made["id"], int(made["action"] == "b"))
    learned, stats = service.settled(staging)["learned"], service.settled(live)
    lift, url = service.get(f"/bandits/{live}/lift").json(), ("--url", service.url)
    succeed("backup", tmp_path, "--bandit", staging, *url)
    undo = (
        succeed("promote", tmp_path / f"{staging}.driftarm", "--bandit", live, *url)
        .stdout.split()[-1]
        .rstrip(".")
    )

    now = service.get(f"/bandits/{live}/lift").json()
    assert (now["policy"], now["baseline"]) == (lift["policy"], lift["baseline"])
    assert (
        service.stats(live)["learned"] == stats["learned"]
        and config(service, live)["rollout"]["share"] == 0.9
    )
    made = service.decide(live, baseline="a", explain=True)
    assert made["version"] == learned and made["explanation"]["forecasts"][1]["mean"] > 0.8
    succeed("rollback", undo, live, *url)
    assert service.decide(live, baseline="a")["version"] == 3


def test_a_model_of_another_policy_is_not_promoted(service, new_bandit):
    staging, live, paid = new_bandit({"policy": {"kind": "linucb"}}), new_bandit(), np.array([1.0, 0])
    service.teach(staging, [Round({}, AB, paid, paid)] * 3)
    reply = service.put(f"/bandits/{live}/model", content=service.get(f"/bandits/{staging}/backup").content)
    assert reply.status_code == 409 and "`policy.kind`" in reply.text
    assert service.get(f"/bandits/{live}/checkpoints").json() == {"checkpoints": []}
