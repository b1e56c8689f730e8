import socket
from contextlib import ExitStack, suppress
from http.client import HTTPResponse

from driftarm.http.transfers import MAX_TRANSFERS
from driftarm.redis.keys import key
from tests.support import eventually


def head(method, path, length=0):
    return f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n".encode()


def read_until_closed(client):
    received = bytearray()
    with suppress(ConnectionResetError):
        while chunk := client.recv(2**20):
            received += chunk
    return received


def is_alive(client):
    (reply := HTTPResponse(client)).begin()
    return b"alive" in reply.read()


def test_stalled_clients_are_dropped_and_an_idle_one_is_not(service, store, new_bandit):
    """They share one test, so that they share the wait."""
    name = new_bandit()
    route, staged = f"/bandits/{name}/backup", f"driftarm:{{{name}}}:staged:*:meta"
    store.hset(key(name, "meta"), "padding", bytes(12 << 20))  # more than the network's buffers hold

    with ExitStack() as stack:

        def connect(sent):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", service.port), timeout=30))
            client.sendall(sent)
            return client

        idle, reused = connect(head("GET", "/healthz")), connect(head("GET", "/healthz"))
        for client in (idle, reused):
            assert is_alive(client)
        reused.sendall(b"POST /dec")
        unanswered = [connect(b""), connect(head("POST", "/decide")[:30]), reused]
        answered = [connect(head("POST", "/decide", 9)), connect(head("POST", "/decide", 9) + b"{")]
        answered += [connect(head("PUT", route, 999) + b"driftarm") for _ in range(MAX_TRANSFERS - 1)]
        download = connect(head("GET", route))
        eventually(lambda: len(list(store.scan_iter(staged))) == MAX_TRANSFERS)
        for method in ("GET", "PUT"):
            assert service.request(method, route).json()["error"]["code"] == "overloaded"

        for client in unanswered:
            assert read_until_closed(client) == b""
        for client in answered:
            reply = read_until_closed(client)
            assert b"slow_body" in reply and b"connection: close" in reply
        eventually(lambda: not list(store.scan_iter(staged)))
        assert 0 < len(read_until_closed(download)) < 12 << 20
        idle.sendall(head("GET", "/healthz"))
        assert is_alive(idle)
    assert len(service.get(route).content) > 12 << 20
