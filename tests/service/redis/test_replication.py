"""Where the primary has a replica, nothing is accepted until the replica has it."""

import signal
from contextlib import ExitStack, contextmanager

import pytest

from driftarm.redis import replication
from driftarm.redis.keys import key
from tests.redis_servers import BehindOneAddress, wait_for_replica
from tests.support import eventually, serving


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    with ExitStack() as stack:
        pair = BehindOneAddress(stack, tmp_path_factory.mktemp("redis"))
        wait_for_replica(pair.primary)
        yield pair


@pytest.fixture(scope="module")
def service(pair):
    with serving(*pair.options) as running:
        yield running


@contextmanager
def paused(server):
    server.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        server.process.send_signal(signal.SIGCONT)


def test_a_reward_and_its_retry_wait_for_the_replica(pair, service, new_bandit):
    name = new_bandit()
    first, second = service.decide(name), service.decide(name)
    assert service.reward(name, first["id"], 1).json() == {"status": "accepted"}
    assert pair.replica.call("HEXISTS", key(name, "outcomes"), first["id"])
    service.settled(name)
    with paused(pair.replica):
        for _ in range(2):
            assert service.reward(name, second["id"], 1).json()["error"]["code"] == "redis_unreplicated"
        assert service.stats(name)["learned"] == 1
    assert service.reward(name, second["id"], 1).json() == {"status": "duplicate"}
    assert service.settled(name)["learned"] == 2


def test_changes_and_charges_wait_too_and_other_decisions_do_not(pair, service, new_bandit):
    name, budgets = new_bandit(), [{"id": "acme", "amount": 5, "charge": "decision"}]
    service.put(f"/bandits/{name}/budgets", json={"budgets": budgets}).raise_for_status()
    with paused(pair.replica):
        assert service.decide(name)["recorded"]
        assert service.patch(f"/bandits/{name}", json={"log_days": 1}).status_code == 503
        assert service.decide(name, [{"id": "ad", "budget": "acme"}])["ineligible"] == {"ad": "unrecorded"}
    eventually(lambda: service.get(f"/bandits/{name}/budgets").json()["budgets"][0]["spent"] == 0)


def test_too_few_replicas_are_named_and_reads_go_on(pair, service, new_bandit):
    name = new_bandit()
    for payoff in (1, 2):
        service.put(f"/bandits/{name}/actions", json={"actions": [{"id": "a", "payoff": payoff}]})
        service.reward(name, service.decide(name, ["a"], id=f"{payoff}")["id"], 1).raise_for_status()
    paths = service.get("/openapi.json").json()["paths"]
    reads = [path for path in paths if "get" in paths[path] and not path.endswith("/backup")]
    pair.primary.call("CONFIG", "SET", "min-replicas-to-write", 2)
    try:
        assert "min-replicas-to-write" in service.reward(name, "1", 1).text
        assert service.decide(name, ["a"])["recorded"] is False
        for path in [*reads, "/dashboard/bandits", "/dashboard/bandits/{name}"]:
            assert service.get(path.format(name=name, id="1", unit="a")).status_code == 200, path
    finally:
        pair.primary.call("CONFIG", "SET", "min-replicas-to-write", 0)


def test_a_host_that_forbids_waiting_is_used_with_a_warning(pair, service, new_bandit):
    name = new_bandit()
    pair.primary.call("ACL", "SETUSER", "default", "-wait")
    try:
        assert service.reward(name, service.decide(name)["id"], 1).json() == {"status": "accepted"}
    finally:
        pair.primary.call("ACL", "SETUSER", "default", "+wait")
    assert "forbids WAIT" in service.log()


def test_a_primary_that_loses_its_replica_goes_on_alone_only_after_a_time(monkeypatch):
    known = replication.Replication(None)
    assert [known.is_replicated(replication.Primary(b"a", count)) for count in (0, 1, 0)] == [
        False,
        True,
        True,
    ]
    monkeypatch.setattr(replication, "ALONE_AFTER_SECONDS", -1)
    assert not known.is_replicated(replication.Primary(b"a", 0))
