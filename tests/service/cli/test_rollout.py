"""The commands of a roll-out, and the sentence that reports its lift."""

import json

import pytest

from driftarm.dashboard.verdict import verdict
from driftarm_policies.api.lift import GroupReport, Lift
from tests.support import eventually, refused, succeed

SOME = GroupReport(100, 1, 100)


@pytest.mark.parametrize(
    ("share", "figures", "words"),
    [
        (0.5, (0.12, 0.05, 0.19), "Earning 12% more than the baseline (5% to 19%), on half of the traffic."),
        (0.1, (-0.03, -0.06, -0.001), "3% less than the baseline (0.1% to 6%), on 10% of the traffic."),
        (0.5, (0.1, -0.05, 0.25), "between 5% less and 25% more than the baseline, which is no clear"),
        (0.9999, (3, None, None, 2, 1, 3), "2 more for each unit than the baseline (1 to 3), on nearly all"),
        (1, (0.12, 0.05, 0.19), "Earned 12% more than the baseline (5% to 19%), while both ran"),
        (0.5, (0, -7.9e-9, 7.9e-9), "between 0.1% less and 0.1% more"),
        (1e-6, (3, None, None, 2e-5, 1e-5, 3e-5), "(0.00001 to 0.00003), on 0.0001% of"),
        (0, (), "not known yet: in shadow mode"),
        (1, (), "no holdout"),
        (0.5, (0.5,), "too few units"),
    ],
)
def test_the_sentence_claims_only_what_the_interval_shows(share, figures, words):
    assert words in verdict(Lift(share, SOME, SOME, *figures))


def test_beside_a_warning_the_sentence_says_that_lift_is_not_known_and_why():
    report = Lift(0.5, SOME, SOME, warnings=["Rewards are missing: 9% have none. Check that."])
    assert verdict(report) == "Lift is not known: rewards are missing: 9% have none."


def test_lift_reports_and_resets(service, new_bandit):
    name, url = new_bandit({"rollout": {"share": 0.5}}), ("--url", service.url)
    for _ in range(120):
        decision = service.decide(name, baseline="a")
        service.reward(name, decision["id"], 0.75 if decision["group"] == "policy" else 0.5)
    service.settled(name)
    report = service.get(f"/bandits/{name}/lift").json()
    lines = succeed("lift", name, *url).stdout.splitlines()
    assert lines[0].startswith("Earning 50% more than the baseline (")
    assert lines[3].split() == ["policy", *[str(report["policy"]["decisions"])] * 3, "0.75"]
    page = service.get(f"/dashboard/bandits/{name}", params={"span": "1d"}).json()
    assert succeed("lift", name, "--span", "1d", *url).stdout.splitlines()[0] == page["headline"]
    assert "has been counted" in succeed("lift", name, "--since", "2100-01-01T00:00:00+01:00", *url).stdout
    assert "no `event` 'click'" in refused("lift", name, "--event", "click", *url)
    assert json.loads(succeed("lift", "--bandit", name, "--json", "--reset", *url).stdout) == report
    assert "no decision with a baseline has been counted" in succeed("lift", name, *url).stdout
    for _ in range(40):
        service.decide(name, baseline="a", unit="crawler")
    eventually(lambda: "Warning: The groups' sizes" in succeed("lift", name, *url).stderr)


def test_the_printed_commands_roll_back_and_undo_it(service, new_bandit):
    name, url = new_bandit(), ("--url", service.url)
    assert "has no checkpoints" in succeed("checkpoints", name, *url).stdout
    printed = succeed("checkpoint", name, *url).stdout
    service.reward(name, service.decide(name)["id"], 1)
    service.settled(name)
    for version in (0, 1):
        printed = succeed(*printed.partition(": driftarm ")[2].split(), *url).stdout
        eventually(lambda version=version: service.decide(name)["version"] == version)
    listed = json.loads(succeed("checkpoints", name, "--json", *url).stdout)["checkpoints"]
    rows = [row.split() for row in succeed("checkpoints", name, *url).stdout.splitlines()[1:]]
    assert len(rows) == 3 and [(row[0], row[3]) for row in rows] == [(c["id"], c["reason"]) for c in listed]
    assert "No checkpoint has the id" in refused("rollback", "nothing", "--bandit", name, *url)


def test_share_and_freeze_patch_only_their_own_settings(service, new_bandit):
    name = new_bandit({"sticky_seconds": 7})
    for command, rollout, frozen, words in [
        ("share 25%", (0.25, None), False, "for 25% of the traffic."),
        ("share 0.5 --max-loss 5%", (0.5, 0.05), False, "capped at 5%, it now has 4% of"),
        ("freeze", (0.5, 0.05), True, "is frozen"),
        ("share 1", (1, 0.05), True, "all of the traffic at most"),
        ("unfreeze", (1, 0.05), False, "learns"),
        ("share 0 --max-loss none", (0, None), False, "none of the traffic."),
    ]:
        assert words in succeed(*command.split(), name, "--url", service.url).stdout
        config = service.get(f"/bandits/{name}").json()["config"]
        assert (config["rollout"]["share"], config["rollout"].get("max_loss")) == rollout
        assert (config["frozen"], config["sticky_seconds"]) == (frozen, 7)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("share 50 ads", "The share must be from 0 to 1"),
        ("share nan ads", "not 'nan'"),
        ("share ads 0.5", "not 'ads'"),
        ("share 0.5 ads --max-loss nan", "--max-loss must be"),
        ("freeze ads --bandit prices", "Name one bandit"),
        ("lift nobody", "named 'nobody'"),
    ],
)
def test_bad_input_is_refused_by_name(service, command, cause):
    assert cause in refused(*command.split(), "--url", service.url)
