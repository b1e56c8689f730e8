import asyncio
import inspect
import subprocess
import sys
from contextlib import closing

import pytest

from chaos.proxy import Proxy
from driftarm.client import AsyncClient, Client, Refused, Unreachable
from tests.support import AB, free_port


@pytest.fixture(params=[Client, AsyncClient])
def connect(request):
    """Makes a client of either kind, whose methods are called by name."""
    with asyncio.Runner() as runner:
        clients = []

        def make(url, **options):
            clients.append(client := request.param(url, **options))

            def call(method, *arguments, **fields):
                result = getattr(client, method)(*arguments, **fields)
                return runner.run(result) if inspect.iscoroutine(result) else result

            return call

        yield make
        for client in clients:
            client.close() if request.param is Client else runner.run(client.aclose())


def test_a_round(connect, service, new_bandit):
    call = connect(service.url, bandit=(name := new_bandit()), timeout=20)
    decision = call("decide", actions=AB, context={"x": 1}, deferred=True, fallback="z")
    assert decision.recorded and not decision.is_fallback and decision.probabilities == [0.5, 0.5]
    assert (
        call("reward", decision.id, 2, action=decision.action) == call("activate", decision.id) == "accepted"
    )
    assert service.settled(name)["reward_sum"] == 2
    with pytest.raises(Refused, match="more than once") as refusal:
        call("decide", actions=AB * 2, fallback="z")
    assert (refusal.value.status, refusal.value.code) == (422, "invalid_request")


def test_retries_after_lost_replies_count_once(connect, service, new_bandit):
    name = new_bandit({"rewards": {"aggregation": "sum"}})
    known = service.decide(name)
    with closing(Proxy(service.port)) as proxy:
        proxy.dropping = True
        call = connect(proxy.url.replace("redis", "http"), bandit=name, timeout=20)
        assert call("decide", actions=AB, fallback="b").is_fallback
        with pytest.raises(Unreachable):
            call("reward", known["id"], 1)
    assert (service.stats(name)["decisions"], service.stats(name)["rewards"]) == (2, 1)


def test_with_no_service_the_fallback_is_the_decision(connect):
    call = connect(f"http://127.0.0.1:{free_port()}", retries=0)
    decision = call("decide", actions=AB, fallback="b")
    assert (decision.action, decision.is_fallback, decision.recorded) == ("b", True, False)
    with pytest.raises(Unreachable):
        call("decide", actions=AB)


def test_neither_the_client_nor_a_worker_imports_what_is_heavy():
    for module, heavy in [
        ("client", "numpy"),
        ("cli, driftarm.http.app", "duckdb scipy.stats plotly matplotlib"),
    ]:
        code = f"import sys, driftarm.{module}; sys.exit(any(m in sys.modules for m in {heavy.split()}))"
        assert subprocess.call([sys.executable, "-c", code]) == 0
