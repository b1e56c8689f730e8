"""A bandit whose decisions are spread. `TEST_PARTITIONS` also runs the whole contract on one."""

import asyncio
import json
import math
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st
from redis.crc import key_slot
from scipy import stats

from driftarm.bandits import copies
from driftarm.bandits.placement import places_of
from driftarm.join.calls import ClaimCall, run_calls
from driftarm.log.cursors import Place, read_cursor, write_cursor
from driftarm.redis.connection import Connection
from driftarm.redis.keys import key
from driftarm_policies.api.messages import RewardRequest
from driftarm_policies.join.keys import retry_key
from tests.clocked import worker_settings
from tests.redis_servers import cluster
from tests.support import AB, eventually, hold_up_learning, serving, succeed

MANY = [{"id": f"{i}"} for i in range(50)]
SKIPPING = {"rewards": {"default_reward": None}}


def id_in(place, partitions, prefix="d"):
    return next(id for i in count() if places_of(id := f"{prefix}{i}", partitions)[0] == place)


def decide_all(service, name, ids, **fields):
    requests = [{"bandit": name, "id": id, "actions": MANY, **fields} for id in ids]
    return service.post("/decide/batch", json={"requests": requests}).json()["results"]


def reward_all(service, name, ids, reward=1):
    requests = [{"bandit": name, "id": id, "reward": reward} for id in ids]
    results = service.post("/reward/batch", json={"requests": requests}).json()["results"]
    return Counter(each.get("status") or each["error"]["code"] for each in results)


def ids(prefix, length=60):
    return [f"{prefix}{i}" for i in range(length)]


def raise_to(service, name, partitions):
    service.patch(f"/bandits/{name}", json={"partitions": partitions}).raise_for_status()


def keys_of_bandit(store, name):
    return list(store.scan_iter(f"driftarm:{{{name}*"))


@given(st.text(), st.integers(1, 256), st.integers(1, 256))
def test_every_place_that_an_id_has_had_is_among_those_that_are_searched(id, first, second):
    fewer, more = sorted((first, second))
    assert places_of(id, fewer) == [place for place in places_of(id, more) if place < fewer]
    assert places_of(id, more)[0] < more and places_of(id, more)[-1] == 0


@pytest.mark.parametrize("partitions", [2, 7, 256])
def test_ids_are_spread_evenly_and_have_few_places(partitions):
    places = [places_of(id, partitions) for id in ids("imp-", 20_000)]
    counts = Counter(each[0] for each in places)
    assert len(counts) == partitions and stats.chisquare(list(counts.values())).pvalue > 0.001
    assert sum(map(len, places)) / len(places) < math.log(partitions) + 1


@given(st.lists(st.builds(Place, st.sampled_from(["a" * 16, "1" * 16]), st.integers(0, 10**14)), min_size=1))
def test_a_cursor_reads_as_it_was_written(places):
    assert read_cursor(write_cursor(places)) == places


def test_every_partition_has_decisions_and_all_are_learned_and_counted(service, replica, store, new_bandit):
    name = new_bandit(
        {"partitions": 5, "rewards": {"default_reward": None, "events": {"click": {"worth": 2}}}}
    )
    decide_all(service, name, ids("d"))
    assert all(store.hlen(key(name, "records", number)) for number in range(5))
    for id in ids("d"):
        assert replica.reward(name, id, 0.5, event="click").json() == {"status": "accepted"}
    totals = service.settled(name)
    assert [totals[field] for field in ("decisions", "rewards", "learned", "reward_sum")] == [60] * 4
    assert totals["events"] == {"click": {"decisions": 60, "total": 30}}
    assert service.decide(name)["version"] == 60
    assert replica.reward(name, id_in(4, 5, "unknown"), 1, event="click").status_code == 404
    assert sum(int(store.hget(key(name, "partition", number), "refused") or 0) for number in range(5)) == 1


def test_raising_keeps_open_decisions_their_retries_and_their_rewards(service, replica, new_bandit):
    name, made = new_bandit(SKIPPING), {}
    for partitions in (1, 3, 16):
        raise_to(service, name, partitions)
        made |= {each["id"]: each for each in decide_all(service, name, ids(f"{partitions}-"))}
        reward_all(service, name, ids(f"{partitions}-", 20))
        service.settled(name)  # so that a second draw would differ
        assert decide_all(replica, name, made) == list(made.values())
    assert {each["error"]["code"] for each in decide_all(replica, name, made, context={"x": 1})} == {
        "id_in_use"
    }
    assert reward_all(replica, name, made) == {"accepted": 120, "duplicate": 60}
    assert (service.settled(name)["learned"], service.stats(name)["decisions"]) == (180, 180)
    assert all(service.get(f"/bandits/{name}/decisions/{id}").json()["reward"] == 1 for id in list(made)[::9])


def test_a_decision_is_recorded_though_each_partition_on_its_way_is_behind(service, store, new_bandit):
    """As they are while the home's change is on its way to them, or if whoever made it has died."""
    name = new_bandit({"partitions": 3})
    hold_up_learning(store, name)
    store.hset(key(name, "meta"), "revision", "changed")
    assert service.decide(name, id=id_in(2, 3), sticky="visitor")["recorded"]
    revisions = [store.hget(key(name, "partition", number), "revision") for number in range(3)]
    assert [revision == b"changed" for revision in revisions] == [True, False, True]


def test_a_decision_makes_its_own_partition_and_waits_for_no_other(service, store, new_bandit):
    name = new_bandit({"partitions": 4})
    hold_up_learning(store, name)
    for number in (1, 2, 3):
        store.delete(key(name, "partition", number))
    assert service.decide(name, id=id_in(2, 4))["recorded"]
    assert [store.exists(key(name, "partition", number)) for number in range(4)] == [1, 0, 1, 0]


def test_an_id_is_reserved_for_as_long_as_its_own_window_says(clocked):
    service, name = clocked.service, clocked.new_bandit({"rewards": {"window_seconds": 10_000}})
    first = service.decide(name, MANY, id=(id := id_in(3, 4)))
    service.patch(f"/bandits/{name}", json={"rewards": {"window_seconds": 10}}).raise_for_status()
    raise_to(service, name, 4)
    clocked.advance(9_000)
    assert service.decide(name, MANY, id=id) == first and service.stats(name)["decisions"] == 1


def test_lowering_needs_a_reset_and_then_nothing_is_left_behind(service, replica, store, new_bandit):
    name = new_bandit({"partitions": 6})
    decide_all(replica, name, ids("d"))
    refusal = service.put(f"/bandits/{name}", json={})
    assert refusal.status_code == 409 and "`partitions` to fewer than 6" in refusal.text
    service.put(f"/bandits/{name}?reset=true", json={"partitions": 2}).raise_for_status()
    assert reward_all(replica, name, ids("d")) == {"unknown_decision": 60}
    assert all(each["recorded"] for each in decide_all(replica, name, ids("d")))
    assert {
        each.split(b"}")[0][-2:] for each in keys_of_bandit(store, name) if b":" in each[9:].split(b"}")[0]
    } == {b":0", b":1"}
    service.delete(f"/bandits/{name}").raise_for_status()
    eventually(lambda: not keys_of_bandit(store, name))
    assert reward_all(replica, name, ids("d", 9)) == {"unknown_bandit": 9}


def test_sticky_keys_and_budgets_hold_over_all_ids_and_through_a_raise(service, replica, new_bandit):
    name = new_bandit({"partitions": 3, **SKIPPING})
    service.put(
        f"/bandits/{name}/budgets", json={"budgets": [{"id": "b", "amount": 25, "charge": "decision"}]}
    )
    sticky, paid = set(), []
    for partitions in (3, 8):
        raise_to(service, name, partitions)
        for each in (service, replica):
            prefix = f"{partitions}-{each.port}-"
            sticky |= {made["action"] for made in decide_all(each, name, ids(prefix, 10), sticky="k")}
            ad = [{"id": "ad", "budget": "b", "spend": 1}]
            paid += [
                made["id"]
                for made in decide_all(each, name, ids(f"ad{prefix}", 10), actions=ad)
                if made["action"]
            ]
    assert len(sticky) == 1 and len(paid) == 25
    assert reward_all(service, name, paid) == {"accepted": 25}


@pytest.mark.parametrize("first", [{}, {"sticky": "k"}])
def test_an_id_is_one_decision_whether_or_not_it_shares_anything(service, replica, new_bandit, first):
    name, id = new_bandit({"partitions": 4}), id_in(2, 4)
    decision = service.decide(name, MANY, id=id, **first)
    [other] = decide_all(replica, name, [id], **({} if first else {"sticky": "k"}))
    assert other["error"]["code"] == "id_in_use" and replica.decide(name, MANY, id=id, **first) == decision


def test_vectors_have_one_length_in_all_partitions(service, new_bandit):
    name = new_bandit({"partitions": 4})
    service.decide(name, [{"id": "a", "features": [1, 2]}], id=id_in(1, 4))
    [refusal] = decide_all(service, name, [id_in(2, 4)], actions=[{"id": "a", "features": [1]}])
    assert "this bandit's vectors have 2" in refusal["error"]["message"]


def test_a_unit_is_rewarded_shown_and_erased_over_all_partitions(service, replica, new_bandit):
    name, made = new_bandit({"partitions": 4}), [id_in(place, 4) for place in (0, 3, 1, 2)]
    body = {"bandit": name, "unit": "u", "reward": 1, "reward_id": "order"}
    for id in made:
        service.decide(name, id=id, unit="u")
        if id == made[1]:
            assert replica.post("/reward", json=body).json() == {"status": "accepted", "id": id}
    assert replica.post("/reward", json=body).json() == {"status": "duplicate", "id": made[1]}
    assert replica.post("/reward", json=body | {"reward_id": "next"}).json()["id"] == made[-1]
    route = f"/bandits/{name}/units/u"
    assert [each["id"] for each in service.get(route).json()["decisions"]] == made[::-1]
    assert service.delete(route).json()["decisions"] == 4
    assert service.get(route).json()["total"] == 0 and reward_all(service, name, made) == {
        "unknown_decision": 4
    }


def test_tries_of_one_reward_that_race_with_new_decisions_count_once(service, replica, new_bandit):
    name = new_bandit({"partitions": 8, "rewards": {"aggregation": "sum"}})
    service.decide(name, unit="u")

    def send(turn):
        each, body = (service, replica)[turn % 2], {"bandit": name, "unit": "u", "reward": 1}
        each.decide(name, unit="u")
        return each.post("/reward", json=body | {"reward_id": f"{turn // 6}"}).json().get("status")

    with ThreadPoolExecutor(6) as pool:
        assert Counter(pool.map(send, range(120)))["accepted"] == 20 == service.stats(name)["rewards"]


def test_a_try_that_saw_one_partition_and_a_try_that_saw_several_count_once(
    service, redis_options, new_bandit
):
    name = new_bandit({"partitions": 1})
    decision, body = service.decide(name, unit="u"), {"bandit": name, "unit": "u", "reward": 1}

    async def claim_for_another(reward_id):
        connection = Connection(worker_settings(redis_options).redis)
        try:
            salt = (await copies.load(connection, name)).rollout.salt
            call = ClaimCall(
                "another", retry_key(RewardRequest(**body, reward_id=reward_id), salt).hex(), 10**8
            )
            return (await run_calls(connection, name, 0, [(call, ())], 1_000)).to_calls[0].decode()
        finally:
            await connection.close()

    assert asyncio.run(claim_for_another("a")) == "another"
    assert service.post("/reward", json=body | {"reward_id": "a"}).status_code == 503
    assert service.post("/reward", json=body | {"reward_id": "b"}).json()["status"] == "accepted"
    assert asyncio.run(claim_for_another("b")) == decision["id"]


def test_a_reward_by_unit_that_was_refused_can_go_to_a_later_decision(service, new_bandit):
    name = new_bandit({"partitions": 4})
    body = {"bandit": name, "unit": "u", "reward": 1}
    service.decide(name, unit="u")
    statuses = [service.post("/reward", json=body | {"reward_id": id}).status_code for id in "ab"]
    later = service.decide(name, unit="u")["id"]
    assert (
        statuses == [200, 409]
        and service.post("/reward", json=body | {"reward_id": "b"}).json()["id"] == later
    )


def test_a_restart_follows_the_rewards_of_every_partition(service, store, new_bandit):
    name = new_bandit({"partitions": 4, **SKIPPING})
    hold_up_learning(store, name)
    for reward in (0, 1):
        decide_all(service, name, ids(f"{reward}-"), actions=[AB[reward]])
        reward_all(service, name, ids(f"{reward}-"), reward)
    service.stats(name)  # so that the restart has a later millisecond
    service.post(f"/bandits/{name}/restart").raise_for_status()
    store.delete(key(name, "lease"))
    assert service.settled(name)["learned"] == 120 and service.decide(name)["probabilities"] == [0.5, 0.5]


def test_an_export_goes_on_through_a_raise_with_each_decision_once(service, new_bandit, tmp_path):
    name, path, expected = new_bandit(SKIPPING), tmp_path / "log.jsonl", []
    for partitions in (1, 2, 20):
        raise_to(service, name, partitions)
        decide_all(service, name, made := ids(f"{partitions}-", 700), actions=AB)
        reward_all(service, name, [*expected[-50:], *made[:-50]])
        expected += made
        succeed("export", "--bandit", name, "--url", service.url, "-o", path)
    exported = [json.loads(line)["id"] for line in path.read_text().splitlines()]
    logged = [each["id"] for each in service.joined_log(name)]
    assert sorted(exported) == sorted(logged) == sorted(expected[:-50])


@pytest.mark.parametrize("target_has", [1, 9])
def test_a_backup_has_every_partition(service, store, new_bandit, target_has):
    source, target = new_bandit({"partitions": 4, **SKIPPING}), new_bandit({"partitions": target_has})
    made = decide_all(service, source, ids("d")) + decide_all(service, source, ["a/b"], sticky="k")
    reward_all(service, source, ids("d", 10))
    service.settled(source)
    hold_up_learning(store, source)
    reward_all(service, source, ids("d", 30))
    backup = service.get(f"/bandits/{source}/backup").content
    restored = service.put(f"/bandits/{target}/backup", content=backup).raise_for_status().json()
    assert restored["config"]["partitions"] == max(4, target_has)
    assert decide_all(service, target, ids("d")) == made[:-1]
    assert reward_all(service, target, [each["id"] for each in made]) == {"accepted": 31, "duplicate": 30}
    assert service.settled(target)["learned"] == 61
    assert not [
        each for name in (source, target) for each in keys_of_bandit(store, name) if b"staged" in each
    ]


@pytest.fixture(scope="module")
def on_three_nodes(tmp_path_factory):
    with (
        cluster(tmp_path_factory.mktemp("cluster")) as nodes,
        serving("--redis-url", nodes[0].url, "--redis-cluster", "--decide-timeout-ms", 150) as service,
    ):
        raise_to(service, "default", 16)
        yield nodes, service


def test_no_node_of_three_runs_half_of_a_bandits_commands(on_three_nodes):
    nodes, service = on_three_nodes
    before = [node.call("INFO")["total_commands_processed"] for node in nodes]
    for turn in range(4):
        decide_all(service, "default", made := ids(f"{turn}-", 500), actions=AB)
        assert reward_all(service, "default", made) == {"accepted": 500}
    assert service.settled("default")["learned"] == 2_000
    run = [node.call("INFO")["total_commands_processed"] - at for node, at in zip(nodes, before, strict=True)]
    assert max(run) < sum(run) / 2


def test_a_node_that_hangs_costs_only_the_decisions_whose_ids_it_has(on_three_nodes):
    def node_of(partition):
        return key_slot(key("default", "records", partition)) * 3 // 16_384

    (nodes, service), hung = on_three_nodes, (node_of(0) + 1) % 3
    action = service.decide("default", MANY, sticky="k")["action"]
    nodes[hung].process.send_signal(signal.SIGSTOP)
    try:
        made = decide_all(service, "default", ids("while hung", 150), sticky="k")  # each takes a second try
    finally:
        nodes[hung].process.send_signal(signal.SIGCONT)
    healthy = [each for each in made if node_of(places_of(each["id"], 16)[0]) != hung]
    assert {(each["action"], each["recorded"]) for each in healthy} == {(action, True)} and len(healthy) < 150
