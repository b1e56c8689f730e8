"""However a request to a round's route is framed, it is answered once, and in order."""

import json
import socket
import time
from contextlib import contextmanager

import pytest

from tests.support import AB, serving


@contextmanager
def connected(service):
    with socket.create_connection(("127.0.0.1", service.port), timeout=20) as client:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        yield client, client.makefile("rb")


def request(line, body=b"", *headers):
    framing = [] if "Transfer-Encoding: chunked" in headers else [f"Content-Length: {len(body)}"]
    return "\r\n".join([f"{line} HTTP/1.1", "Host: localhost", *framing, *headers, "", ""]).encode() + body


def question(bandit, id, **fields):
    return json.dumps({"bandit": bandit, "id": id, "actions": AB, **fields}).encode()


def read_reply(replies):
    status = int(replies.readline().split()[1])
    headers = dict(line.strip().split(b": ", 1) for line in iter(replies.readline, b"\r\n"))
    return status, json.loads(replies.read(int(headers.get(b"content-length", 0))) or "null")


def test_pipelined_requests_are_answered_in_order(service, new_bandit):
    name = new_bandit()
    reward = json.dumps({"bandit": name, "id": "x", "reward": 1}).encode()
    sent = [request("POST /decide", question(name, "x")), request("GET /healthz")]
    sent += [request("POST /decide", b"{"), *[request("POST /reward", reward)] * 2] * 400
    with connected(service) as (client, replies):
        client.sendall(b"".join(sent))
        answers = [read_reply(replies) for _ in sent]
    assert [status for status, _ in answers] == [200, 200, *[422, 200, 200] * 400]
    assert [body.get("status") for _, body in answers[2:5]] == [None, "accepted", "duplicate"]


@pytest.mark.parametrize("framing", ["split", "slow", "chunked", "large", "large and chunked", "expecting"])
def test_a_body_may_come_in_any_way(service, new_bandit, framing):
    context = {f"f{i}": "x" * 1_000 for i in range(200 if "large" in framing else 1)}
    body = question(new_bandit(), "x", context=context)
    headers = ["Expect: 100-continue"] * (framing == "expecting")
    if "chunked" in framing:
        body, headers = b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body), ["Transfer-Encoding: chunked"]
    whole = request("POST /decide", body, *headers)
    with connected(service) as (client, replies):
        client.sendall(whole[: -len(body)])
        if framing == "expecting":
            assert read_reply(replies) == (100, None)
        time.sleep(1.2 if framing == "slow" else 0.02)
        client.sendall(body + request("GET /healthz"))
        assert read_reply(replies)[1]["recorded"] and read_reply(replies)[0] == 200


def test_a_connection_closes_when_its_client_asks_or_has_long_been_idle(redis_options, new_bandit):
    name = new_bandit()
    with serving(*redis_options, "--keep-alive-seconds", 2) as service:
        for headers, least, most in [(["Connection: close"], 0, 1), ([], 1.5, 9)]:
            with connected(service) as (client, replies):
                client.sendall(request("POST /decide", question(name, "x"), *headers))
                assert read_reply(replies)[0] == 200
                began = time.monotonic()
                assert replies.read() == b"" and least <= time.monotonic() - began < most
