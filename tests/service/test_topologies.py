"""Redis Cluster and Sentinel, each with TLS and a password. `make test-redis` runs more on a cluster."""

from contextlib import ExitStack

from tests.redis_servers import PASSWORD, Watched, certificates_in, cluster
from tests.support import eventually, run, serving


def test_bandits_spread_over_a_cluster_and_a_lost_node_stops_only_its_own(tmp_path):
    names = [f"bandit{i}" for i in range(9)]
    with (
        cluster(tmp_path, certificates_in(tmp_path)) as nodes,
        serving("--redis-url", nodes[0].url, "--redis-cluster") as service,
    ):
        for name in names:
            service.put(f"/bandits/{name}", json={})
            service.reward(name, service.decide(name)["id"], 1)
        assert [service.settled(name)["learned"] for name in names] == [1] * 9
        assert all(node.call("KEYS", "driftarm:{bandit*}:meta") for node in nodes)
        assert service.put(
            "/bandits/copy/backup", content=service.get("/bandits/bandit0/backup").content
        ).is_success

        held = [name for name in names if nodes[1].call("KEYS", f"driftarm:{{{name}}}:meta")]
        nodes[1].kill()
        assert [name for name in names if not service.decide(name)["recorded"]] == held
        nodes[1].start()
        eventually(lambda: all(service.decide(name)["recorded"] for name in names), 30)
        assert PASSWORD not in service.log()


def test_the_service_follows_a_sentinel_failover(tmp_path):
    with ExitStack() as stack:
        watched = Watched(stack, tmp_path, certificates_in(tmp_path))
        service = stack.enter_context(serving(*watched.options))
        decision = service.decide("default")
        eventually(lambda: watched.replica.call("HLEN", "driftarm:{default}:records"))
        watched.fail_over()
        eventually(lambda: service.reward("default", decision["id"], 1).is_success)
        assert service.settled("default")["learned"] == 1


def test_settings_that_cannot_work_are_named():
    assert "need --redis-url" in run("serve", "--redis-cluster").stderr
    assert "rediss://" in run("serve", "--redis-cluster", "--redis-url", "unix:///x.sock").stderr
