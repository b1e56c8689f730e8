import asyncio
import inspect
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from dataclasses import asdict
from http.server import BaseHTTPRequestHandler, HTTPServer

import msgspec
import pytest

from chaos.proxy import Proxy
from driftarm.client import AsyncClient, Client, Refused, Unreachable
from tests.support import AB, eventually, free_port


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


def test_events_by_id_by_unit_and_by_sticky_key(connect, service, new_bandit):
    name = new_bandit({"rewards": {"events": {"click": {"worth": 0.5}, "order": {"aggregation": "sum"}}}})
    call = connect(service.url, bandit=name, timeout=20)
    decision = call("decide", actions=AB, unit=17, sticky="17/kettle")
    assert call("reward", decision.id, 1, event="click") == "accepted"
    order = {"unit": 17, "action": decision.action, "event": "order", "reward": 40, "reward_id": "order-9"}
    assert [call("reward", **order) for _ in range(2)] == ["accepted", "duplicate"]
    assert call("reward", sticky="17/kettle", event="order", reward=2) == "accepted"
    for fields, refused in [
        ({"id": decision.id, "event": "click"}, (409, "reward_conflict")),
        ({"id": decision.id}, (422, "unknown_event")),
        ({"unit": 18, "event": "order"}, (404, "unknown_decision")),
    ]:
        with pytest.raises(Refused) as refusal:
            call("reward", reward=1, **fields)
        assert (refusal.value.status, refusal.value.code) == refused
    stats = service.settled(name)
    assert (stats["reward_sum"], stats["events"]["order"]) == (42.5, {"decisions": 1, "total": 42})


def test_a_cancelled_decision_is_not_learned(connect, clocked):
    call = connect(clocked.service.url, bandit=(name := clocked.new_bandit()), timeout=20)
    unused, rewarded, _ = (call("decide", actions=AB).id for _ in range(3))
    assert [call("cancel", unused) for _ in range(2)] == ["accepted", "duplicate"]
    call("reward", rewarded, 1)
    with pytest.raises(Refused, match="cannot be cancelled"):
        call("cancel", rewarded)
    clocked.advance(600)
    assert clocked.service.settled(name)["learned"] == 2


def test_a_decision_that_was_recorded_behind_a_fallback_is_cancelled(connect, service, new_bandit):
    name = new_bandit()
    with closing(Proxy(service.port)) as proxy:
        proxy.dropping = True
        decision = connect(proxy.url.replace("redis", "http"), bandit=name)(
            "decide", actions=AB, fallback="b"
        )
        assert decision.is_fallback
        proxy.dropping = False
        eventually(lambda: service.get(f"/bandits/{name}/decisions/{decision.id}").json()["status"] == "void")


def test_a_decision_that_is_asked_for_again_after_a_fallback_is_not_cancelled(service, new_bandit):
    name = new_bandit()
    with (
        closing(Proxy(free_port())) as proxy,
        Client(proxy.url.replace("redis", "http"), bandit=name) as client,
    ):
        for id in ("again", "unused"):
            assert client.decide(id=id, actions=AB, fallback="a").is_fallback
        proxy.target_port = service.port
        assert not client.decide(id="again", actions=AB, fallback="a").is_fallback
        service.decide(name, id="unused")
        eventually(lambda: service.get(f"/bandits/{name}/decisions/unused").json()["status"] == "void")
        assert client.reward("again", 1) == "accepted"


def test_retries_after_lost_replies_count_once(connect, service, new_bandit):
    name = new_bandit({"rewards": {"aggregation": "sum"}})
    known = service.decide(name)
    with closing(Proxy(service.port)) as proxy:
        proxy.dropping = True
        call = connect(proxy.url.replace("redis", "http"), bandit=name, timeout=20)
        assert call("decide", actions=AB, fallback="b").is_fallback
        with pytest.raises(Unreachable) as lost:
            call("reward", known["id"], 1)
    again = connect(service.url, bandit=name, timeout=20)
    assert again("reward", lost.value.id, 1, reward_id=lost.value.reward_id) == "duplicate"
    assert (service.stats(name)["decisions"], service.stats(name)["rewards"]) == (2, 1)


def test_with_no_service_the_fallback_is_the_decision(connect):
    call = connect(f"http://127.0.0.1:{free_port()}", retries=0)
    decision = call("decide", actions=AB, fallback="b")
    assert (decision.action, decision.is_fallback, decision.recorded) == ("b", True, False)
    with pytest.raises(Unreachable):
        call("decide", actions=AB)


def test_an_unknown_bandit_gets_the_fallback_and_one_warning(connect, service, caplog):
    call = connect(service.url, bandit="lost", timeout=20)
    for _ in range(3):
        decision = call("decide", actions=AB, fallback="b")
        assert decision.action == "b" and "named 'lost'" in decision.fallback_reason
    assert caplog.text.count("Using the fallback action") == 1
    with pytest.raises(Refused, match="named 'lost'"):
        call("decide", actions=AB)


@contextmanager
def gateway():
    """An HTTP server that gives every request its `reply`, and counts those for a decision."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            server.calls += self.path == "/decide"
            self.send_response_only(server.reply[0])
            self.end_headers()
            self.wfile.write(server.reply[1])

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


def test_whatever_a_gateway_says_instead_of_a_decision_gets_the_fallback(connect):
    error, page = b'{"error": {"code": "c", "message": "m"}}', b"<html>Oops</html>"
    replies = [(status, page) for status in (200, 302, 403, 404, 502)]
    replies += [(status, error) for status in (200, 408, 429, 500)]
    replies += [
        (200, body) for body in (b"", b"null", b"[]", b'{"status": "ok"}', b'{"id": "d", "act', b"\xff")
    ]
    with gateway() as server:
        call = connect(f"http://127.0.0.1:{server.server_port}", retries=1, timeout=20)
        for server.reply in [*replies, (204, b"")]:
            server.calls = 0
            assert call("decide", actions=AB, fallback="b").is_fallback and server.calls == 2, server.reply
            with pytest.raises(Unreachable):
                call("reward", "d", 1)
        server.reply = 401, error
        with pytest.raises(Refused):
            call("decide", actions=AB, fallback="b")


def loaded_by(modules):
    code = f"import sys, {modules}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


def test_the_client_loads_neither_numba_nor_the_service():
    loaded = loaded_by("driftarm.client")
    assert not loaded & {"numba", "numpy", "driftarm_policies", "fastapi", "redis"}
    assert {name.split(".")[1] for name in loaded if name.startswith("driftarm.")} == {"client"}


def test_a_worker_does_not_load_what_only_commands_need():
    assert not loaded_by("driftarm.cli, driftarm.http.app") & {"duckdb", "scipy.stats", "matplotlib"}


def test_a_roll_out(connect, service, new_bandit):
    call = connect(service.url, bandit=(name := new_bandit({"rollout": {"share": 0}})), timeout=20)
    decision = call("decide", actions=AB, baseline="b", unit=17)
    assert (decision.action, decision.group, decision.is_fallback) == ("b", "baseline", False)
    call("reward", decision.id, 3)
    service.settled(name)
    lift = call("lift")
    assert (lift.share, lift.baseline.mean, lift.policy.decisions, lift.low) == (0, 3, 0, None)
    assert msgspec.to_builtins(asdict(lift)) == service.get(f"/bandits/{name}/lift").json()
    with pytest.raises(Refused, match="not offered"):
        call("decide", actions=AB, baseline="z")

    call = connect(service.url, bandit=new_bandit(), timeout=20)
    first, again = (call("decide", actions=AB, sticky="visitor") for _ in range(2))
    assert (again.action, again.probability, again.group) == (first.action, 1, None)


def test_the_baseline_is_the_default_fallback(connect):
    call = connect(f"http://127.0.0.1:{free_port()}", retries=0)
    line = {"kind": "interval", "low": 0, "high": 1}
    decision = call("decide", action_set=line, baseline=0.0)
    assert (decision.action, decision.is_fallback, decision.group) == (0, True, None)
    assert call("decide", action_set=line, baseline=0.5, fallback=0.0).action == 0


def test_a_page_of_slots(connect, service, new_bandit):
    call = connect(service.url, bandit=(name := new_bandit({"rollout": {"share": 0}})), timeout=20)
    page = call("decide", actions=AB, slots=2, baseline=["b", "a"], explain=False)
    assert [(slot.id, slot.action, slot.probability) for slot in page.slots] == [("0", "b", 1), ("1", "a", 1)]
    assert not page.is_fallback
    assert call("reward", page.id, 2, slot=0) == call("reward", page.id, 3, slot="1") == "accepted"
    with pytest.raises(Refused, match="no slot"):
        call("reward", page.id, 1, slot="2")
    assert service.settled(name)["reward_sum"] == 5
    assert call("decide", actions=AB, baseline="a").slots is None


def test_a_fallback_fills_every_slot(connect, service):
    call = connect(f"http://127.0.0.1:{free_port()}", retries=0)
    for fields, filled in [
        ({"slots": 2, "baseline": ["b", "a"]}, [("0", "b"), ("1", "a")]),
        ({"slots": [{"id": "top"}], "baseline": ["a"], "fallback": ["b"]}, [("top", "b")]),
    ]:
        page = call("decide", actions=AB, **fields)
        assert page.is_fallback and page.action == "b"
        assert [(slot.id, slot.action) for slot in page.slots] == filled
    for fallback in ("ab", ["a"]):
        with pytest.raises(ValueError, match="list of 2 ids"):
            connect(service.url)("decide", actions=AB, slots=2, fallback=fallback)


def test_budgets_and_a_decision_with_no_action(connect, service, new_bandit):
    call, ad = connect(service.url, bandit=new_bandit(), timeout=20), {"id": "ad", "budget": "a/b"}
    call("put_budgets", [{"id": "a/b", "amount": 1, "charge": "decision"}])
    given, withheld = (call("decide", actions=[ad], fallback="z") for _ in range(2))
    assert (given.action, withheld.action, withheld.ineligible) == ("ad", None, {"ad": "budget"})
    assert not (withheld.is_fallback or withheld.recorded)
    assert [(each.id, each.spent, each.state) for each in call("budgets")] == [("a/b", 1, "exhausted")]
    for _ in range(2):
        call("delete_budget", "a/b")
    assert call("budgets") == []
