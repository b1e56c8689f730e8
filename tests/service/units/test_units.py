"""Finding and erasing one unit."""

import json
from enum import Enum

import pytest

from driftarm.redis.keys import HOME, PARTITION, keys_of
from driftarm_policies import Bandit
from driftarm_policies.api.errors import InvalidInput
from tests.clocked import serving_here
from tests.support import eventually, succeed

CAPPED = [{"id": name, "cap": {"count": 5, "seconds": 3600}} for name in "ab"]
SECRET = {"street": "Quince Lane 9731"}


def holds(store, name, text):
    """Whether Redis has these bytes anywhere, even in entries of a stream that are marked as deleted."""
    keys = [*keys_of(name, HOME), *keys_of(name, PARTITION)]
    return any(text.encode() in (store.dump(key) or b"") for key in keys)


def test_erasing_leaves_no_trace_of_the_request_and_keeps_the_totals(own_redis_url, own_store):
    own_store.config_set("rdbcompression", "no")
    with serving_here(("--redis-url", own_redis_url), None) as service:
        ann = {"unit": "ann", "context": SECRET}
        first = service.decide("default", CAPPED, sticky="ann/shoes", **ann)  # which makes the dictionary
        second, other = service.decide("default", **ann), service.decide("default", unit="bob")
        service.reward("default", other["id"], 1)
        stats, held = service.settled("default"), service.get("/bandits/default/units/ann").json()
        assert [each["id"] for each in held["decisions"]] == [second["id"], first["id"]]
        assert (held["total"], held["sticky_keys"], held["exposures"]) == (2, 1, 1)
        assert held["decisions"][0]["context"] == SECRET and holds(own_store, "default", SECRET["street"])

        erased = service.delete("/bandits/default/units/ann").json()
        assert erased == {"decisions": 2, "sticky_keys": 1, "exposures": 1}
        assert not holds(own_store, "default", "Quince") and service.stats("default") == stats
        assert not own_store.exists(
            PARTITION.key("default", "sticky"), PARTITION.key("default", "sticky_ends")
        )
        assert service.get("/bandits/default/units/ann").json()["total"] == 0
        assert service.get(f"/bandits/default/decisions/{first['id']}").status_code == 404
        assert service.reward("default", second["id"], 1).status_code == 404
        page = service.get("/bandits/default/log").json()
        assert [each["id"] for each in page["decisions"]] == [other["id"]] and not page["outrun"]
        backup = service.get("/bandits/default/backup").content
        assert service.put("/bandits/copy/backup", content=backup).status_code == 201


def test_a_sticky_repeat_that_names_no_unit_leaves_its_context_in_no_dictionary(own_redis_url, own_store):
    with serving_here(("--redis-url", own_redis_url), None) as service:
        service.put("/bandits/repeats", json={}).raise_for_status()
        service.decide("repeats", unit="ann", sticky="shoes", context=SECRET)
        for _ in range(20):
            service.decide("repeats", sticky="shoes")
        dictionaries = own_store.hvals(PARTITION.key("repeats", "dictionaries"))
        assert sum(b"street" in each for each in dictionaries) == 2
        assert not any(b"Quince" in each for each in dictionaries)


def test_closed_decisions_are_found_with_their_rewards_though_an_id_was_used_again(clocked):
    service, name = clocked.service, clocked.new_bandit({"rewards": {"window_seconds": 10}})
    service.reward(name, service.decide(name, id="same", unit=17)["id"], 0.25)
    clocked.advance(25)
    service.settled(name)
    service.decide(name, id="same", unit="someone else")
    [found] = service.get(f"/bandits/{name}/units/17").json()["decisions"]
    assert (found["status"], found["reward"]) == ("rewarded", 0.25)
    assert service.delete(f"/bandits/{name}/units/17").json()["decisions"] == 1
    assert service.reward(name, "same", 1).json() == {"status": "accepted"}


@pytest.mark.parametrize("log_megabytes", [0, 64])
def test_a_unit_with_many_decisions_is_erased_whole(service, new_bandit, log_megabytes):
    name = new_bandit({"log_megabytes": log_megabytes})
    for _ in range(11):
        requests = [{"bandit": name, "actions": [{"id": "a"}], "unit": "crawler"}] * 100
        service.post("/decide/batch", json={"requests": requests}).raise_for_status()
    assert len(service.get(f"/bandits/{name}/units/crawler").json()["decisions"]) == 100
    assert service.delete(f"/bandits/{name}/units/crawler").json()["decisions"] == 1100
    assert service.get(f"/bandits/{name}/units/crawler").json()["total"] == 0


def test_the_indexes_go_with_what_they_point_to(clocked):
    config = {"log_megabytes": 0.005, "sticky_seconds": 5, "rewards": {"window_seconds": 1}}
    service, name = clocked.service, clocked.new_bandit(config)
    for unit in range(60):
        service.decide(name, unit=unit, sticky=unit)
    assert all(0 < clocked.store.zcard(PARTITION.key(name, key)) < 20 for key in ("unit_log", "unit_heads"))
    clocked.advance(100)
    eventually(lambda: service.settled(name) and not clocked.store.exists(PARTITION.key(name, "by_key")))


@pytest.mark.parametrize("unit", ["..", "a/b c?é#"])
def test_the_command_erases_from_every_bandit(service, new_bandit, unit):
    names, url = [new_bandit(), new_bandit()], ("--url", service.url)
    for name in names:
        service.decide(name, unit=unit)
    shown = json.loads(succeed("units", "show", unit, *url).stdout)
    assert [shown[name]["total"] for name in names] == [1, 1]
    assert f"Erased from {names[1]}: decisions 1," in succeed("units", "erase", unit, *url).stdout
    assert not any(each["total"] for each in json.loads(succeed("units", "show", unit, *url).stdout).values())


def test_a_bandit_in_process_erases_too(tmp_path):
    now = [0.0]
    bandit = Bandit(seed=0, clock=lambda: now[0])
    bandit.decide(actions=CAPPED, unit="ann", sticky="ann/shoes", context=SECRET)
    other = bandit.decide(actions=CAPPED, unit="bob", sticky="bob/shoes")
    erased = bandit.erase_unit("ann")
    assert (erased.decisions, erased.sticky_keys, erased.exposures) == (1, 1, 1)
    bandit.save(tmp_path / "bandit")
    assert b"Quince" not in (tmp_path / "bandit").read_bytes() and bandit.reward(other.id, 1) == "accepted"
    now[0] = 1e6
    assert (bandit.stats.decisions, bandit.stats.learned) == (2, 1)


def test_in_process_a_unit_is_named_as_it_is_to_decide():
    bandit, unit = Bandit(seed=0), Enum("Visitor", {"ANN": "ann"}).ANN
    bandit.decide(actions=CAPPED, unit=unit)
    assert bandit.erase_unit(unit).decisions == 1
    with pytest.raises(InvalidInput):
        bandit.erase_unit(None)


def test_in_process_the_totals_keep_a_window_that_closed_before_the_erasure():
    now = [0.0]
    bandit = Bandit(seed=0, clock=lambda: now[0])
    bandit.decide(actions=CAPPED, unit="ann")
    now[0] = 700
    bandit.erase_unit("ann")
    assert bandit.stats.learned == 1
