"""Silence that the service caused is counted, and not learned."""

import signal
import time
from contextlib import contextmanager

import pytest

from driftarm.client import Client
from tests.redis_servers import Server
from tests.support import AB, eventually, serving

CONFIG = {"rewards": {"window_seconds": 2}}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("redis")) as running:
        yield running


@pytest.fixture(scope="module")
def service(server):
    with serving("--redis-url", server.url) as running:
        yield running


@contextmanager
def stopped(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def leave_open(service, name):
    """Teach it that every decision is rewarded, and then make 40 whose rewards will be lost.

    A reward takes half a second, or else it could have been heard in the moment before the outage.
    """
    made = [service.decide(name) for _ in range(10)]
    time.sleep(0.5)
    for decision in made:
        service.reward(name, decision["id"], 1)
    service.settled(name)
    service.post("/decide/batch", json={"requests": [{"bandit": name, "actions": AB}] * 40})


def version_once_learned(service, name, learned):
    eventually(lambda: service.stats(name)["learned"] == learned)
    return service.post(f"/bandits/{name}/checkpoints").json()["version"]


def test_with_no_outage_the_same_silence_is_learned(service, new_bandit):
    leave_open(service, name := new_bandit(CONFIG))
    assert version_once_learned(service, name, 50) == 50


@pytest.mark.parametrize("down", ["redis", "service"])
def test_an_outage(service, server, new_bandit, down):
    leave_open(service, name := new_bandit(CONFIG))
    with stopped((server if down == "redis" else service).process):
        time.sleep(3)
    assert version_once_learned(service, name, 50) == 10


def test_a_backup_that_is_restored_after_its_windows(clocked):
    service, name = clocked.service, clocked.new_bandit({"rewards": {"window_seconds": 600}})
    service.post("/decide/batch", json={"requests": [{"bandit": name, "actions": AB}] * 40})
    backup = service.get(f"/bandits/{name}/backup").content
    clocked.advance(700)
    assert version_once_learned(service, name, 40) == 40
    service.put(f"/bandits/{name}/backup?replace=true", content=backup).raise_for_status()
    assert version_once_learned(service, name, 40) == 0


def test_the_decisions_for_which_a_client_fell_back(service, new_bandit):
    name = new_bandit({"rewards": {"window_seconds": 3}})
    with Client(service.url, bandit=name, timeout=0.2, retries=0) as client:
        eventually(lambda: not client.decide(actions=AB, fallback="b", deferred=True).is_fallback)
        with stopped(service.process):
            ids = [client.decide(actions=AB, fallback="b").id for _ in range(4)]
        found = [f"/bandits/{name}/decisions/{id}" for id in ids]
        eventually(lambda: [service.get(each).json().get("status") for each in found] == ["void"] * 4)
    assert service.settled(name)["learned"] == 0
