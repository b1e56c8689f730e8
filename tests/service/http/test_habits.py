"""What HTTP clients and proxies do as a matter of course."""

import gzip
import json
import socket
from http.client import HTTPResponse

import pytest

from tests.support import AB

UPGRADES = {
    "h2c": "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAEAAEAAAAIAAAAB",
    "websocket": "Connection: Upgrade\r\nUpgrade: websocket",
}


@pytest.mark.parametrize("upgrade", UPGRADES)
@pytest.mark.parametrize("cut", [0, 10, None], ids=["head alone", "part of the body", "whole"])
def test_a_request_to_upgrade_is_answered_as_it_is(service, new_bandit, upgrade, cut):
    name = new_bandit()
    body = json.dumps({"bandit": name, "actions": AB}).encode()
    head = f"POST /decide HTTP/1.1\r\nHost: localhost\r\n{UPGRADES[upgrade]}\r\nContent-Length: {len(body)}"
    with socket.create_connection(("127.0.0.1", service.port), timeout=20) as connection:
        for _ in range(2):
            connection.sendall(f"{head}\r\n\r\n".encode() + body[:cut])
            service.get("/healthz")  # by when the first part has been read
            connection.sendall(body[len(body[:cut]) :])
            (reply := HTTPResponse(connection)).begin()
            assert reply.status == 200 and json.load(reply)["recorded"]
    assert service.stats(name)["decisions"] == 2


def test_so_is_the_last_request_of_a_connection(service):
    with socket.create_connection(("127.0.0.1", service.port), timeout=5) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nConnection: close, Upgrade\r\nUpgrade: h2c\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 200")


@pytest.mark.parametrize("path", ["/readyz", "/healthz", "/bandits/default", "/dashboard", "/nowhere"])
def test_head_is_get_without_the_body(service, path):
    head, get = service.head(path), service.get(path)
    assert (head.status_code, head.content) == (get.status_code, b"")
    assert head.headers["Content-Type"] == get.headers["Content-Type"]


@pytest.mark.parametrize(("method", "path"), [("POST", "/decide"), ("PUT", "/bandits/zipped/backup")])
def test_a_compressed_body_is_named_as_such(service, method, path):
    reply = service.request(method, path, content=gzip.compress(b"{}"), headers={"Content-Encoding": "gzip"})
    assert (reply.status_code, reply.headers["Accept-Encoding"]) == (415, "identity")


def test_no_write_ignores_a_query_parameter_or_a_condition(service, new_bandit):
    name, tried = new_bandit(), 0
    before = service.get(f"/bandits/{name}")
    for path, operations in service.get("/openapi.json").json()["paths"].items():
        for method in operations.keys() - {"get"}:
            url = path.format(name=name, id="a", unit="a", event_id="a")
            reply = service.request(method, f"{url}?dry_run=true", json={})
            assert reply.status_code in (400, 422) and "'dry_run'" in reply.text, (method, path)
            assert service.request(method, url, json={}, headers={"If-Match": '"other"'}).status_code == 412
            tried += 1
    assert tried > 20 and service.get(f"/bandits/{name}").json() == before.json()


def test_a_configuration_is_changed_only_if_it_is_the_one_that_was_read(service, new_bandit):
    name = new_bandit()
    path = f"/bandits/{name}"
    read = {"If-Match": service.get(path).headers["ETag"]}
    service.decide(name)
    changed = service.patch(path, json={"log_days": 3}, headers=read)
    assert changed.status_code == 200
    assert service.put(path, json={}, headers=read).status_code == 412
    assert service.put(path, json={}, headers={"If-None-Match": "*"}).status_code == 412
    assert service.delete(path, headers=read).status_code == 412
    assert service.get(path).json()["config"]["log_days"] == 3
    assert service.delete(path, headers={"If-Match": f'"x", {changed.headers["ETag"]}'}).status_code == 204
    assert service.put(path, json={}, headers={"If-Match": "*"}).status_code == 412
    assert service.put(path, json={}, headers={"If-None-Match": "*"}).status_code == 201


def test_personalizers_ids_may_have_line_breaks(service, new_bandit):
    name = new_bandit()
    base = f"/bandits/{name}/personalizer"
    service.post(
        f"{base}/rank?api-version=2022-09-01", json={"eventId": "a\nb", "actions": AB}
    ).raise_for_status()
    assert service.post(f"{base}/events/a%0Ab/reward", json={"value": 1}).status_code == 204
    assert service.settled(name)["reward_sum"] == 1
