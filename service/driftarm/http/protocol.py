"""Uvicorn's HTTP protocol, changed to send a reply in one write, drop stalled clients and decline upgrades.

Uvicorn has no setting for these, and no public way to see what a connection is waiting for. So this reads
its fields, and pyproject.toml allows only the minor version that the tests have run on.
"""

import asyncio
from typing import Any, cast

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

# The longest wait for a client: for a request's head, for its body, or to take more of a reply.
STALL_SECONDS = 10
CHECK_SECONDS = 1
HANG_UP = {"Connection": "close"}  # the header of a reply to a client that has stalled


class HttpProtocol(HttpToolsProtocol):
    """Each connection is looked at every second, which costs a request nothing, unlike a timer of its own."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(cast(asyncio.Transport, _Coalescing(transport, self.loop)))
        self._awaited: object = None
        self._awaited_since = 0.0
        self._timer = self.loop.call_later(CHECK_SECONDS, self._check_progress)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def resume_writing(self) -> None:
        self._awaited = None
        super().resume_writing()

    def data_received(self, data: bytes) -> None:
        """The parser stops at the head of a request for another protocol, such as Java's client makes.

        So that head is given to it again without the `Upgrade`, and is answered in HTTP/1.1.
        """
        self._unset_keepalive_if_required()
        while data:
            try:
                return self.parser.feed_data(data)
            except HttpParserUpgrade as stop:
                if self.scope["method"] == "CONNECT":
                    return self.send_400_response("This is no proxy.")
                data = self._head_without_upgrade() + data[stop.args[0] :]
                self.parser = HttpRequestParser(self)  # after `Connection: close`, the old one reads no more
            except HttpParserError:
                return self.send_400_response("Invalid HTTP request received.")

    def _should_upgrade(self) -> bool:
        """This keeps uvicorn from answering the request until it has been read again."""
        return True

    def _head_without_upgrade(self) -> bytes:
        method, version = self.scope["method"].encode(), self.scope["http_version"].encode()
        headers = [b"%b: %b\r\n" % header for header in self.headers if header[0] != b"upgrade"]
        return b"%b %b HTTP/%b\r\n%b\r\n" % (method, self.url, version, b"".join(headers))

    def _check_progress(self) -> None:
        awaited, now = self._awaited_from_client(), self.loop.time()
        if awaited is None or awaited != self._awaited:
            self._awaited, self._awaited_since = awaited, now
        elif now - self._awaited_since > STALL_SECONDS - CHECK_SECONDS / 2:
            return self.transport.abort()  # `close` would wait for the client to take what is unsent
        if self.cycle and self.cycle.more_body:
            self.cycle.message_event.set()  # the gate gets an empty part, and starts to time the body
        self._timer = self.loop.call_later(CHECK_SECONDS, self._check_progress)

    def _awaited_from_client(self) -> object:
        """A value that stays the same until the client does its part, or None if nothing is due from it."""
        cycle = self.cycle
        if unsent := self.transport.get_write_buffer_size():
            return cycle, unsent
        if cycle and not cycle.response_complete:
            return None
        is_idle = self.timeout_keep_alive_task and self.scope is cycle.scope and not cycle.more_body
        return None if is_idle else (cycle, "head")


class _Coalescing:
    """A transport that joins two writes into one. The second system call is a twentieth of a round's cost."""

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport, self._loop, self._head = transport, loop, b""
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if self._head or not data.startswith((b"HTTP/1.1 200 ", b"HTTP/1.1 503 ")):
            self._transport.write(self._head + data)
            self._head = b""
        else:
            self._head = data
            self._loop.call_soon(self._flush)  # in case no body follows at once

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        if self._head and not self.is_closing():
            self.write(b"")
