"""A Redis that hangs, dies or fills up, and more load than a worker takes."""

import resource
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from driftarm.redis.keys import key
from tests.redis_servers import Server
from tests.support import AB, eventually, free_port, run, serving


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("redis"), "maxmemory-policy volatile-lru") as running:
        yield running


@pytest.fixture(scope="module")
def service(server):
    with serving(
        "--redis-url", server.url, "--max-in-flight", 4, DRIFTARM_DECIDE_TIMEOUT_MS="100"
    ) as running:
        yield running


@contextmanager
def hung(server):
    server.process.send_signal(signal.SIGSTOP)
    yield
    server.process.send_signal(signal.SIGCONT)


@contextmanager
def dead(server):
    server.kill()
    yield
    server.start()


@contextmanager
def full(server):
    server.call("CONFIG", "SET", "maxmemory", 1)
    yield
    server.call("CONFIG", "SET", "maxmemory", 0)


def recorded(service):
    return eventually(lambda: (decision := service.decide("default"))["recorded"] and decision)


@pytest.mark.parametrize("outage", [hung, dead, full])
def test_decisions_go_on_rewards_are_told_to_retry_and_all_recovers(server, service, outage):
    before, learned = recorded(service), service.settled("default")["learned"]
    with outage(server):
        assert service.decide("default")["recorded"] is False
        assert service.get("/readyz").status_code == 200
        refusal = service.reward("default", before["id"], 1)
        assert refusal.status_code == 503 and refusal.headers["Retry-After"]
    eventually(lambda: service.reward("default", before["id"], 1).is_success)
    assert service.settled("default")["learned"] == learned + 1
    cause = "redis_full" if outage is full else "redis_unavailable"
    assert service.metric("driftarm_redis_errors_total", cause=cause) > 0
    assert ("Redis is out of memory" if outage is full else "A call to Redis failed") in service.log()


def test_a_retry_that_redis_cannot_confirm_gets_the_same_action(server, service):
    many = [{"id": f"{i}"} for i in range(100)]
    service.put("/bandits/still", json={})
    first = service.decide("still", many, id="retried")
    with hung(server):
        assert service.decide("still", many, id="retried") == first | {"recorded": False}
    assert len({service.decide("still", many, id=f"{i}")["action"] for i in range(50)}) > 25


def test_a_request_that_takes_longer_than_the_timeout_to_compute_is_still_confirmed(service):
    service.put("/bandits/costly", json={})
    actions = [{"id": f"{i}", "features": {"a": [[]] * 290}} for i in range(1_000)]
    assert service.decide("costly", actions)["recorded"]


@pytest.mark.parametrize("outage", [hung, dead])
def test_a_retry_that_got_another_action_leaves_the_first_uncredited(server, service, outage):
    name, many = outage.__name__, [{"id": f"{i}"} for i in range(50)]
    service.put(f"/bandits/{name}", json={})
    with serving("--redis-url", server.url, "--role", "serve") as other:
        first = [other.decide(name, many, id=f"{i}")["action"] for i in range(20)]
        service.patch(
            f"/bandits/{name}", json={"min_probability": 0.001}
        )  # like learning, it moves the draws
        service.decide(name, many)
        with outage(server):
            shown = [service.decide(name, many, id=f"{i}")["action"] for i in range(20)]
            if outage is dead:
                assert other.get(f"/bandits/{name}").status_code == 503
        requests = [{"bandit": name, "id": f"{i}", "reward": 1} for i in range(20)]

        def statuses():
            results = (other if outage is dead else service).post(
                "/reward/batch", json={"requests": requests}
            )
            found = [each.get("http_status", 200) for each in results.json()["results"]]
            return 503 not in found and found

        assert eventually(statuses) == [200 if a == b else 409 for a, b in zip(first, shown, strict=True)]
    assert shown != first


def test_nothing_that_matters_can_be_evicted(server, service):
    for _ in range(300):
        service.decide("default", context={"text": "x" * 3_000})
    with service.stream("GET", "/bandits/default/backup") as download:
        chunks = download.iter_bytes()
        backup = next(chunks)
        with full(server):
            server.call("PING")
        backup += b"".join(chunks)
    assert service.put("/bandits/copy/backup", content=backup).json()["stats"]["decisions"] >= 300
    expiring = [name for name in server.call("KEYS", "*") if server.call("TTL", name) >= 0]
    assert {name.rpartition(b":")[2] for name in expiring} <= {b"lease", b"reporter", b"heartbeat"}
    assert "maxmemory-policy" not in service.log()


def test_it_does_not_start_on_a_redis_that_may_evict_any_key(tmp_path):
    with Server(tmp_path, "maxmemory-policy allkeys-lru") as server:
        result = run("serve", "--redis-url", server.url, "--port", free_port())
    assert result.returncode == 1 and "allkeys-lru" in result.stderr


def test_requests_past_the_limit_are_shed_and_probes_are_not(server, service):
    with ThreadPoolExecutor(6) as pool, hung(server):
        replies = [pool.submit(service.reward, "default", "unknown", 1) for _ in range(6)]
        shed = eventually(lambda: [each.result() for each in replies if each.done()])
        assert "--max-in-flight" in shed[0].text and shed[0].status_code == 503
        assert service.get("/healthz").status_code == 200
    eventually(lambda: service.reward("default", "unknown", 1).status_code == 404)


def test_a_body_past_the_limit_is_refused_before_it_is_sent(service):
    with socket.create_connection(("127.0.0.1", service.port), timeout=20) as connection:
        connection.sendall(b"POST /decide HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999999999\r\n\r\n")
        assert b" 413 " in connection.recv(1000)


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_the_worst_bodies_are_refused_under_a_cap_on_memory_and_time(service):
    pid, many = service.process.pid, 2_500_000
    with open(f"/proc/{pid}/statm") as pages:  # noqa: PTH123
        cap = int(pages.read().split()[0]) * resource.getpagesize() + 400 * 2**20
    resource.prlimit(pid, resource.RLIMIT_AS, (cap, resource.RLIM_INFINITY))
    wide = b'{"id":"%d","features":{"x":[' + b"1," * 1999 + b"1]}}"
    bodies = {
        "8 MiB": (b" " * 2**20 for _ in range(20)),
        "lists and objects": b'{"actions":[{"id":"a"}],"context":{"x":[' + b"{}," * many + b"1]}}",
        "not valid JSON": b'{"context":{"x":' + b"[" * 250_000,
        "<= 2000": b'{"actions":[' + b'{"id":"a"},' * 250_000 + b'{"id":"a"}]}',
        "100000 features in all": b'{"actions":[' + b",".join(wide % i for i in range(2000)) + b"]}",
        "300,000 lists": b'{"actions":[{"id":"a"}],"context":{"x":['
        + (b"[" + b"[]," * 1999 + b"[]],") * 1200
        + b"1]}}",
    }
    for cause, body in bodies.items():
        reply = service.post("/decide", content=body, timeout=10)
        assert reply.status_code in (413, 422) and cause in reply.text, reply.text
    resource.prlimit(pid, resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)


def test_workers_that_only_serve_or_only_learn_and_a_drain_on_sigterm(tmp_path):
    with Server(tmp_path) as server:
        server.call("CONFIG", "SET", "appendonly", "no")
        with serving("--redis-url", server.url, "--role", "serve") as front, ThreadPoolExecutor(1) as pool:
            assert "no append-only file" in front.log()
            decisions = [front.decide("default") for _ in range(2)]
            front.reward("default", decisions[0]["id"], 1)
            with serving("--redis-url", server.url, "--role", "learn") as back:
                assert back.post("/decide", json={"actions": AB}).status_code == 404
                assert front.settled("default")["learned"] == 1
                assert front.metric("driftarm_learned_total") == 0
            assert not server.call("EXISTS", key("default", "lease"))

            server.call("CLIENT", "PAUSE", 1500, "WRITE")
            in_flight = pool.submit(front.reward, "default", decisions[1]["id"], 1)
            eventually(lambda: server.call("INFO")["blocked_clients"])
            front.process.terminate()
            assert in_flight.result().json() == {"status": "accepted"}


@pytest.mark.parametrize("unheld", ["bandit", "actions"])
def test_a_slow_load_does_not_cost_a_sticky_key_its_action(server, service, unheld):
    name, actions = f"unheld-{unheld}", [f"a{i}" for i in range(50)]
    service.put(f"/bandits/{name}", json={}).raise_for_status()
    service.put(f"/bandits/{name}/actions", json={"actions": [{"id": a} for a in actions]}).raise_for_status()
    first = eventually(lambda: (made := service.decide(name, actions, sticky="s"))["recorded"] and made)
    with (
        serving("--redis-url", server.url, DRIFTARM_DECIDE_TIMEOUT_MS="500") as new,
        ThreadPoolExecutor() as pool,
    ):
        recorded(new)
        if unheld == "actions":
            new.decide(name, actions[:1])
        with hung(server):
            repeat = pool.submit(new.decide, name, actions, sticky="s")
            for _ in range(2):  # each takes a whole timeout
                assert new.decide("default")["recorded"] is False
        assert (repeat.result()["recorded"], repeat.result()["action"]) == (True, first["action"])
