import gzip
import json

import numpy as np
import pytest
from estimators.bandits import ips, snips
from pytest import approx

from benchmarks.coverage import covered
from driftarm.offline.logs import LogColumns, LogFile
from tests.support import AB, refused, succeed

GOOD = {"actions": AB, "action": "a", "probability": 0.5, "reward": 1}


def results(path, *options):
    report = json.loads(succeed("evaluate", path, "--json", *options).stdout)
    return {each["policy"].split()[0]: each for each in report["results"]}


def write(path, events):
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    return path


def test_ips_and_self_normalised_match_vw_estimators(tmp_path):
    rng, events = np.random.default_rng(0), []
    theirs = {policy: (ips.Estimator(), snips.Estimator()) for policy in ("Uniform", "Best")}
    for _ in range(1_000):
        p = rng.uniform(0.1, 0.9)
        action, p = ("a", p) if rng.random() < p else ("b", 1 - p)
        events.append(GOOD | {"action": action, "probability": p, "reward": rng.normal(action == "b")})
        for policy, target in [("Uniform", 0.5), ("Best", float(action == "b"))]:
            for estimator in theirs[policy]:
                estimator.add_example(p, events[-1]["reward"], target)
    ours = results(write(tmp_path / "log.jsonl", events))
    for policy, (plain, normalised) in theirs.items():
        assert ours[policy]["ips"]["value"] == approx(plain.get())
        assert ours[policy]["self_normalised"]["value"] == approx(normalised.get())
    weights = np.array([0.5 / event["probability"] for event in events])
    assert ours["Uniform"]["effective_size"] == approx(weights.sum() ** 2 / (weights**2).sum())
    assert ours["Configuration"]["doubly_robust"]["value"] == approx(1, abs=0.15)


def test_intervals_cover_a_known_answer():
    assert np.mean([covered(seed, rounds=300) for seed in range(30)], axis=0).min() >= 0.85


@pytest.mark.parametrize("logged", [{"probabilities": [1, 0]}, {}])
def test_a_log_with_no_support_gets_a_warning(tmp_path, logged):
    shown = succeed("evaluate", write(tmp_path / "log.jsonl", [GOOD | {"probability": 1} | logged] * 200))
    assert "Uniform play: the log has no support for about 50%" in shown.stderr
    assert "Logged policy" in shown.stdout and "Logged policy" not in shown.stderr


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{", "not valid JSON"),
        (json.dumps(GOOD | {"probability": 0}), "probability"),
        (json.dumps(GOOD | {"action": "c"}), "'c' is not one of those offered"),
        (json.dumps(GOOD | {"probabilities": [1]}), "2 actions, but 1"),
        (
            '{"_label_cost":0,"_label_probability":1,"_labelIndex":1,"a":[1],"c":{"_multi":[{}]}}',
            "_labelIndex",
        ),
    ],
)
def test_a_bad_line_is_named_by_its_number(tmp_path, line, cause):
    (tmp_path / "log.gz").write_bytes(gzip.compress(f"{json.dumps(GOOD)}\n\n{line}\n".encode()))
    complaint = refused("evaluate", tmp_path / "log.gz")
    assert "line 3: " in complaint and cause in complaint


def test_a_csv_file_as_people_save_it(tmp_path):
    rows = [
        "Export of May",
        "",
        "Item;Click;Score;Region",
        "Hat;1;0,25;north",
        "",
        "Hat ;0;0,25;south",
        "Cap;1;0,75;north",
    ]
    (tmp_path / "log.csv").write_text("\n".join(rows), "utf-8-sig")
    columns = "--action", "item", "--reward", "click", "--propensity", "score"
    assert "line 4: `Score` is '0,25'" in refused("evaluate", tmp_path / "log.csv", *columns)
    assert results(tmp_path / "log.csv", *columns, "--decimal-comma")["Uniform"]["ips"]["value"] == approx(
        8 / 9
    )
    (tmp_path / "log.csv").write_text("\n".join([*rows, "Cap;;0,75;north"]))
    assert "line 8: The column 'Click'" in refused(
        "evaluate", tmp_path / "log.csv", *columns, "--decimal-comma"
    )


def test_csv_ids_stay_as_written_and_the_context_reads_as_live_requests_do(tmp_path):
    ids = ["120210000000000001", "120210000000000002", "9.90", "aB", "Ab"]
    rows = [
        f"{id},1,0.2,{flag},{city},007"
        for id, flag, city in zip(ids, ["True", "FALSE"] * 3, ["Oslo", "oslo"] * 3, strict=False)
    ]
    (tmp_path / "log.csv").write_text("\n".join(["action,reward,propensity,vip,city,zip", *rows]))
    log = LogFile(tmp_path / "log.csv", LogColumns(text=("zip",)))
    assert [logged.action for _, logged in log] == ids and "'aB' and 'Ab'" in log.doubts()[0]
    assert [logged.context for _, logged in log][:2] == [
        {"vip": flag, "city": "Oslo", "zip": "007"} for flag in ("true", "false")
    ]


def test_lists_of_objects_in_dsjson_are_merged(tmp_path):
    event = {"_label_cost": -1, "_label_probability": 1, "_labelIndex": 0, "a": [1]}
    event["c"] = {"shared": [{"device": "m"}, {"age": 3}], "_multi": [{"_tag": "x", "j": [{"topic": "t"}]}]}
    [(_, logged)] = LogFile(write(tmp_path / "log.json", [event]), LogColumns())
    assert (logged.context, logged.action, logged.actions[0].features) == (
        {"device": "m", "age": 3},
        "x",
        {"topic": "t"},
    )


def test_an_action_that_was_possible_but_never_taken_has_support(tmp_path):
    shown = succeed("evaluate", write(tmp_path / "log.jsonl", [GOOD | {"probability": 0.95}] * 30))
    assert "no support" not in shown.stderr
    assert "Uniform play: its importance weights average 0.53" in shown.stderr


def test_it_needs_probabilities(tmp_path):
    path = write(tmp_path / "log.jsonl", [GOOD | {"probability": None}])
    assert "line 1: It has no `probability`" in refused("evaluate", path)


def test_an_export_that_is_still_being_written(tmp_path):
    (tmp_path / "log.jsonl").write_text(f"{json.dumps(GOOD)}\n{json.dumps(GOOD)[:30]}")
    assert (
        "Skipped 1 line (unreadable). The first is line 2"
        in succeed("evaluate", tmp_path / "log.jsonl").stderr
    )


def test_a_spreadsheets_total_is_no_decision(tmp_path):
    rows = [
        "day;action;reward;propensity",
        "03/04/2026;a;1.299,00;0,5",
        "04/04/2026;b;1;0,5",
        ";Total;1.300;1",
    ]
    (path := tmp_path / "log.csv").write_text("\n".join(rows))
    assert "--date-order" in refused("evaluate", path, "--decimal-comma")
    assert results(path, "--decimal-comma", "--date-order", "dmy")["Logged"]["ips"]["value"] == 650
