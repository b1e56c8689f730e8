"""Bandits that earlier releases left in Redis, and those of a later one. `make upgrade-test` runs the real
earlier releases.
"""

import json

import msgpack
import msgspec

from driftarm.backup.archive import Reader, Section, Writer
from driftarm.bandits.staging import KEY_TYPES
from driftarm.redis.keys import HOME, PARTITION, REGISTRY_KEYS, key
from driftarm_policies.rollout.groups import salted
from tests.clocked import serving_here
from tests.support import ROOT, eventually, refused, run, serving

SAMPLES = ROOT / "tests/samples"


def lay_out(store, name, backup):
    """Put a backup's keys where its release had them."""
    for section in Reader().feed(backup.read_bytes()):
        old, items = HOME.key(name, section.key), section.items
        if section.key == "stream":
            for item in items:
                store.execute_command("XADD", old, "*", *msgpack.unpackb(item, raw=True))
        else:
            command = {"hash": "HSET", "zset": "ZADD", "set": "SADD"}[KEY_TYPES[section.key]]
            store.execute_command(command, old, *(items[::-1] if command == "ZADD" else items))
    store.zadd(REGISTRY_KEYS[0], {name: 0})
    store.zadd(REGISTRY_KEYS[1], {name: 0})


def test_two_replicas_that_start_together_migrate_each_bandit_once(own_redis_url, own_store):
    names = {f"of-{n}": SAMPLES / f"format-{n}" for n in (1, 2)}
    for name, folder in names.items():
        lay_out(own_store, name, folder / "linucb.driftarm")
    options = "--redis-url", own_redis_url
    with serving_here(options, None) as first, serving_here(options, None) as second:
        for name, folder in names.items():
            stats = first.settled(name)
            expected = json.loads((folder / "expected.json").read_text())["linucb"]
            assert (stats["decisions"], stats["learned"]) == (32, 31)
            assert stats["reward_sum"] == expected["reward_sum"]
            assert second.reward(name, "pending", 1).json() == {"status": "accepted"}
            assert first.settled(name)["learned"] == 32
            assert not own_store.exists(*(HOME.key(name, each) for each in PARTITION.names))
    assert not own_store.keys("*staged*")


def test_the_log_and_the_history_come_along_and_a_cursor_stays_good(own_redis_url, own_store):
    lay_out(own_store, "b", SAMPLES / "format-1/linucb.driftarm")
    draw = msgspec.msgpack.encode(["é", 0.25, [0.25, 0.75], 7])
    request = '{"actions": [{"id": "é"}, {"id": "b"}]}'
    decision = msgpack.packb(1_700_000_000_000_000) + msgpack.packb("old") + draw
    own_store.xadd(HOME.key("b", "log"), {"decision": decision, "request": request}, id="0-90")
    own_store.xadd(HOME.key("b", "log"), {"outcome": b"\x00" + msgpack.packb(0.1), "request": ""}, id="90-40")
    start = own_store.time()[0] // 1800 * 1800 - 86_400
    period = {"start": start, "decisions": 4, "learned": 2, "reward_sum": 1, "actions": {"a": 3}}
    own_store.hset(key("b", "timeline"), f"1800:{start // 1800 % 336}", msgpack.packb(period))
    cursor = own_store.hget(key("b", "meta"), "generation").decode() + "-90"

    with serving_here(("--redis-url", own_redis_url), None) as service:
        page = service.get("/bandits/b/log", params={"after": cursor}).json()
        week = service.get("/dashboard/bandits/b", params={"span": "7d"}).json()
    logged = [page["decisions"][0][field] for field in ("id", "action", "probability", "reward", "time")]
    assert logged == ["old", "é", 0.25, 0.1, "2023-11-14T22:13:20Z"] and not page["outrun"]
    assert (week["points"][0]["reward"], week["points"][0]["shares"][0]) == (0.5, 0.75)


def test_a_unit_in_an_old_log_can_be_found_and_erased(own_redis_url, own_store):
    lay_out(own_store, "b", SAMPLES / "format-1/linucb.driftarm")
    own_store.hset(key("b", "meta"), "salt", "pepper")
    request = {"actions": [{"id": "a"}], "context": {"town": "Ely"}, "unit": salted("ann", b"pepper").hex()}
    for offset in (0, 100):
        decision = b"".join(map(msgpack.packb, [1_700_000_000_000_000, f"old{offset}", ["a", 1.0, [1.0], 7]]))
        entry = {"decision": decision, "request": msgspec.json.encode(request)}
        own_store.xadd(HOME.key("b", "log"), entry, id=f"{offset}-100")
    own_store.xadd(
        HOME.key("b", "log"), {"outcome": b"\x00" + msgpack.packb(0.1), "request": ""}, id="200-40"
    )

    with serving_here(("--redis-url", own_redis_url), None) as service:
        found = service.get("/bandits/b/units/ann").json()["decisions"]
        assert [(each["id"], each["reward"]) for each in found] == [("old100", None), ("old0", 0.1)]
        assert found[0]["context"] == {"town": "Ely"}
        assert service.delete("/bandits/b/units/ann").json()["decisions"] == 2
        assert service.get("/bandits/b/log").json()["decisions"] == []


def test_a_bandit_that_cannot_be_migrated_is_kept_and_holds_up_no_other(own_redis_url, own_store, caplog):
    for name in ("damaged", "whole"):
        lay_out(own_store, name, SAMPLES / "format-2/linucb.driftarm")
    own_store.hset(key("damaged", "snapshot"), "model", "junk")
    with serving_here(("--redis-url", own_redis_url), None) as service:
        assert service.settled("whole")["learned"] == 31 and "damaged cannot be migrated" in caplog.text
        assert service.reward("damaged", "pending", 1).status_code == 503
        assert own_store.hlen(HOME.key("damaged", "records")) == 32


def test_a_replica_that_meets_a_later_format_stops_and_says_why(own_redis_url, own_store):
    with serving("--redis-url", own_redis_url) as service:
        decision = service.decide("default")
        own_store.hset(key("default", "meta"), "format", 99)
        service.reward("default", decision["id"], 1)
        assert eventually(service.process.poll) == 1 and "has format 99" in service.log()
    assert not own_store.hget(key("default", "meta"), "learned")

    again = run("serve", "--redis-url", own_redis_url, "--port", 0, "--workers", 2)
    assert again.returncode == 1 and "Upgrade driftarm" in again.stderr


def test_a_backup_of_a_later_bandit_is_refused_whole(service, new_bandit, tmp_path):
    name, reader, writer = new_bandit(), Reader(), Writer()
    sample = (SAMPLES / "format-1/linucb.driftarm").read_bytes()
    sections = [*reader.feed(sample), Section("meta", [b"format", b"99"])]
    data = writer.start(reader.finish()) + b"".join(map(writer.frame, sections)) + writer.end()
    (tmp_path / "later").write_bytes(data)
    assert "format 99" in refused("restore", tmp_path / "later", "--bandit", name, "--url", service.url)
    reply = service.put(f"/bandits/{name}/backup", content=data)
    assert (reply.status_code, reply.json()["error"]["code"]) == (422, "unknown_format")
    assert service.stats(name)["decisions"] == 0
