"""Bandits of format 1, and data from a later release. `make upgrade-test` runs the real earlier release."""

import pytest
import redis

from driftarm.backup.archive import Reader, Section, Writer
from driftarm.store.keys import key
from tests.support import ROOT, eventually, refused, serving

SAMPLE = ROOT / "tests/samples/format-1/adaptive.driftarm"


@pytest.fixture
def own_store(own_redis_url):
    with redis.from_url(own_redis_url) as client:
        yield client


def test_a_bandit_is_migrated_before_its_first_new_ticket(own_redis_url, own_store):
    def meta():
        return own_store.hmget(key("b", "meta"), "format", "token", "revision", "generation")

    logged = {"actions": [{"id": "a"}], "action": "a", "probability": 1, "reward": 1}
    with serving("--redis-url", own_redis_url, "--role", "serve") as service:
        writers = [
            lambda: service.decide("b")["recorded"],
            lambda: service.post("/bandits/b/imports", json={"mark": "m", "decisions": [logged]}).is_success,
        ]
        for write_ticket in writers:  # the second restore takes a migrated bandit back to format 1
            service.put("/bandits/b/backup?replace=true", content=SAMPLE.read_bytes()).raise_for_status()
            before = meta()
            assert write_ticket()
            after = meta()
            assert (before[0], after[0]) == (b"1", b"2")
            assert [a == b for a, b in zip(before[1:], after[1:], strict=True)] == [False, False, True]


def test_the_learner_migrates_a_bandit_and_replaces_its_parts(service, store, new_bandit):
    name = new_bandit()
    service.put(f"/bandits/{name}/backup", content=SAMPLE.read_bytes()).raise_for_status()
    assert service.settled(name)["learned"] == 31
    assert store.hget(key(name, "meta"), "format") == b"2"
    assert not store.hexists(key(name, "snapshot"), "core")


def test_a_backup_of_a_later_bandit_is_refused_whole(service, new_bandit, tmp_path):
    name, reader, writer = new_bandit(), Reader(), Writer()
    sections = [*reader.feed(SAMPLE.read_bytes()), Section("meta", [b"format", b"3"])]
    data = writer.start(reader.finish()) + b"".join(map(writer.frame, sections)) + writer.end()
    (tmp_path / "later").write_bytes(data)
    assert "format 3" in refused("restore", tmp_path / "later", "--bandit", name, "--url", service.url)
    reply = service.put(f"/bandits/{name}/backup", content=data)
    assert (reply.status_code, reply.json()["error"]["code"]) == (422, "unknown_format")
    assert service.stats(name)["decisions"] == 0


def test_an_old_learners_lease_and_claim_hold_nothing_up(own_redis_url, own_store):
    with (
        serving("--redis-url", own_redis_url, "--role", "learn"),
        serving("--redis-url", own_redis_url, "--role", "serve") as service,
    ):
        service.put("/bandits/b", json={}).raise_for_status()
        own_store.set(key("b", "lease"), "4242 0123456789abcdef")
        decision = service.decide("b")
        own_store.zadd("driftarm:{*}:schedule", {"b": float("inf")})
        service.reward("b", decision["id"], 1)
        assert service.settled("b")["learned"] == 1

        # Work that only an old replica knows of, and has claimed.
        own_store.xadd(key("b", "stream"), {"restart": ""})
        own_store.zadd("driftarm:{*}:schedule", {"b": own_store.time()[0] * 1000 + 3000})
        eventually(lambda: own_store.hget(key("b", "meta"), "restarts"), 2)
