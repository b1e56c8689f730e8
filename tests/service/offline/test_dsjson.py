"""Logs as the Decision Service and Personalizer write them."""

import json
from uuid import uuid4

import pytest
from pytest import approx

from driftarm.offline.logs import LogColumns, LogFile
from tests.support import refused, succeed


def event(reward=1.0, tags="ab", chosen=0, context=None, **fields):
    label = {"_label_cost": -reward, "_label_probability": 1 / len(tags), "_labelIndex": chosen}
    shared = (context or {}) | {"_multi": [{"_tag": tag} for tag in tags]}
    return json.dumps(label | {"a": list(range(1, len(tags) + 1)), "c": shared} | fields)


@pytest.fixture
def write(tmp_path):
    def written(*lines):
        (tmp_path / "log.json").write_text("\n".join(lines))
        return tmp_path / "log.json"

    return written


def test_an_event_weighs_what_was_dropped_with_it(write):
    pairs = [(event(0.1, chosen=i % 2, pdrop=0.9), event(0.5, chosen=i % 2)) for i in range(50)]
    path = write(*(line for pair in pairs for line in pair))
    logged, _, uniform, _ = json.loads(succeed("evaluate", path, "--json").stdout)["results"]
    for result in (logged, uniform):
        assert result["ips"]["value"] == result["self_normalised"]["value"] == approx(1.5 / 11)
        assert result["effective_size"] == approx(550**2 / 5050) and not result["warnings"]
    assert uniform["doubly_robust"]["value"] == approx(1.5 / 11, abs=0.03)
    spread = (50 * (10 * (0.1 - 1.5 / 11)) ** 2 + 50 * (0.5 - 1.5 / 11) ** 2) ** 0.5 / 550
    assert logged["ips"]["margin"] == approx(1.96 * spread, rel=0.02)


def test_a_warm_start_teaches_by_weight_and_only_once(service, new_bandit, write):
    name, path = new_bandit(), write(*[event(0, pdrop=0.9), event(1)] * 50)
    for _ in range(2):
        succeed("warm-start", path, "--bandit", name, "--url", service.url)
        stats = service.settled(name)
        assert (stats["learned"], stats["reward_sum"]) == (550, 50)
    path = write(event(), event(pdrop=0.99999))
    assert "line 2: By its `pdrop`" in refused("warm-start", path, "--bandit", name, "--url", service.url)


@pytest.mark.parametrize(
    "odd",
    [
        '[{"offset": 12}]',
        '{"RewardValue": 1, "EventId": "e"}',
        event()[:40],
        event()[40:],
        event(_skipLearn=True),
        event(pdrop=1),
        event(chosen=5),
    ],
)
@pytest.mark.parametrize("place", [0, 1, 3])
def test_an_odd_line_is_skipped_counted_and_named(write, odd, place):
    lines = [event(), event(), event()]
    lines.insert(place, odd)
    log = LogFile(write(*lines), LogColumns())
    assert [logged.reward for _, logged in log] == [1, 1, 1]
    [note] = log.events.notes()
    assert "Skipped 1 line" in note and f"The first is line {place + 1}" in note


def test_the_commands_report_skipped_lines(service, new_bandit, write):
    path = write("[]", event(), "[]", "[]", event())
    shown = succeed("evaluate", path, "--json")
    assert json.loads(shown.stdout)["skipped"] == 3 and "Skipped 3 lines (checkpoint)" in shown.stderr
    assert "Skipped 3" in succeed("warm-start", path, "--bandit", new_bandit(), "--url", service.url).stderr


def test_a_file_that_is_mostly_bad_teaches_nothing(service, new_bandit, write):
    name, path = new_bandit(), write(event(), "{", "{")
    complaint = refused("warm-start", path, "--bandit", name, "--url", service.url)
    assert "Skipped 2 lines (unreadable). The first is line 2" in complaint
    assert service.settled(name)["learned"] == 0


def test_a_candidate_listed_twice(write):
    lines = event(tags="abac", chosen=2, p=[0.25] * 4), event(tags="abac", chosen=2)
    (_, merged), (_, apart) = LogFile(write(*lines), LogColumns())
    assert (merged.action, merged.probability, merged.probabilities) == ("a", 0.5, [0.5, 0.25, 0.25])
    assert (apart.action, apart.probability, len(apart.actions)) == ("a#3", 0.25, 4)


def test_actions_that_p_leaves_out_share_the_rest(write):
    [(_, logged)] = LogFile(write(event(tags="abcd", p=[0.25])), LogColumns())
    assert logged.probabilities == [0.25] * 4


def test_the_words_of_text_are_features(write):
    context = {"_text": "red  shoes red", "page": {"_text": "sale", "_note": "ignored"}}
    [(_, logged)] = LogFile(write(event(context=context)), LogColumns())
    assert logged.context == {"_text": ["red", "shoes"], "page": {"_text": ["sale"]}}


def test_apprentice_mode_is_told_from_the_costs_until_the_log_goes_online(write):
    def line(chosen, scored, real):
        return event(scored, chosen=chosen, _original_label_cost=-real)

    apprentice = [line(0, 5, 5), line(1, 0, 0), line(1, 0, 2), line(0, 3, 3)]
    online = [line(1, 4, 4), line(0, 1, 1), line(1, 0, 0)]
    log = LogFile(write(*apprentice, *online), LogColumns())
    assert [(each.action, each.probability, each.reward) for _, each in log] == [
        *(("a", 1, reward) for reward in (5, 0, 2, 3)),
        *[("b", 0.5, 4), ("a", 0.5, 1), ("b", 0.5, 0)],
    ]
    assert "Lines in apprentice mode: 4." in "".join(log.events.notes())


def page(*outcomes, slots=({}, {}), **fields):
    labels = [{"_label_cost": 0, "_a": [i], "_p": [0.5]} | each for i, each in enumerate(outcomes)]
    shared = {"_multi": [{"_tag": "a"}, {"_tag": "b"}], "_slots": slots}
    return json.dumps({"c": shared, "_outcomes": labels} | fields)


def test_a_page_in_apprentice_mode_showed_its_baseline(write):
    pages = [page(*({"_original_label_cost": -x} for x in real), _ba=[1, 0]) for real in [(0, 0), (2, 5)]]
    read = [(each.action, each.reward) for _, each in LogFile(write(*pages), LogColumns())]
    assert read == [("b", 0), ("a", 0), ("b", 2), ("a", 5)]


def test_a_slot_is_named_by_its_own_id_or_else_by_its_place(write):
    made_up = page({"_id": f"{uuid4()}2930709527"}, {"_id": str(uuid4())})
    numbered = page({"_id": 7}, {"_id": 0}, slots=[{"_id": 7}, {}])
    assert [each.slot for _, each in LogFile(write(made_up, numbered), LogColumns())] == ["0", "1", "7", "0"]


@pytest.mark.parametrize(
    ("fields", "kind"),
    [
        ({"_label_cost": -2, "_outcomes": [{"_a": [0], "_p": [1]}]}, "slates"),
        ({"_label_ca": {"cost": -2, "pdf_value": 0.1, "action": 3}}, "continuous actions"),
    ],
)
def test_other_kinds_of_problem_are_named(write, fields, kind):
    path = write(json.dumps(fields | {"c": {"_multi": [{"_slot_id": 0}], "_slots": [{}]}}))
    assert f"{kind}, which are not supported" in refused("evaluate", path)
