"""Uvicorn's HTTP protocol, changed to skip ASGI where it can, drop stalled clients and decline upgrades.

Uvicorn has no setting for these, and no public way to see what a connection is waiting for. So this reads
its fields, and pyproject.toml allows only the minor version that the tests have run on.
"""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.flow_control import HIGH_WATER_LIMIT
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol, RequestResponseCycle

# The longest wait for a client: for a request's head, for its body, or to take more of a reply.
STALL_SECONDS = 10
CHECK_SECONDS = 1
HANG_UP = {"Connection": "close"}  # the header of a reply to a client that has stalled

Reply = Callable[[int, list[tuple[bytes, bytes]], bytes], None]  # given the status, the headers and the body


class HttpProtocol(HttpToolsProtocol):
    """Each connection is looked at every second, which costs a request nothing, unlike a timer of its own.

    The application is a `Gate`.
    """

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._direct: RequestResponseCycle | None = None  # one that the gate will answer, once it is whole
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
        while data:
            try:
                self.parser.feed_data(data)
                return self._hand_over()
            except HttpParserUpgrade as stop:
                if self.scope["method"] == "CONNECT":
                    return self.send_400_response("This is no proxy.")
                data = self._head_without_upgrade() + data[stop.args[0] :]
                self.parser = HttpRequestParser(self)  # after `Connection: close`, the old one reads no more
            except HttpParserError:
                return self.send_400_response("Invalid HTTP request received.")

    def on_response_complete(self) -> None:
        """As uvicorn's, but it sets no timer for an idle connection."""
        if not self.transport.is_closing():
            self.flow.resume_reading()
            if self.pipeline:
                self.loop.call_soon(self._start_pipelined, *self.pipeline.pop())

    def _start_pipelined(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._start_asgi_task(cycle, app)
        self._hand_over()

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        if app.is_direct(cycle.scope) and not (cycle.waiting_for_100_continue or self.flow.write_paused):
            self._direct = cycle
        else:
            super()._start_asgi_task(cycle, app)

    def _hand_over(self, *, is_slow: bool = False) -> None:
        """A body that is large or slow is left to ASGI, where the gate bounds its size and its time."""
        if not (cycle := self._direct):
            return
        if not cycle.more_body:
            self._direct = None
            self.app.answer(cycle.scope, bytes(cycle.body), partial(self._reply, cycle))
        elif is_slow or max(len(cycle.body), _declared_size(cycle)) > HIGH_WATER_LIMIT:
            self._direct = None
            super()._start_asgi_task(cycle, self.app)

    def _reply(
        self, cycle: RequestResponseCycle, status: int, headers: list[tuple[bytes, bytes]], body: bytes
    ) -> None:
        cycle.response_started = cycle.response_complete = True
        if self.transport.is_closing():
            return
        lines = [b"%b: %b\r\n" % header for header in cycle.default_headers + headers]
        end = b"\r\n" if cycle.keep_alive else b"connection: close\r\n\r\n"
        self.transport.write(b"".join([STATUS_LINE[status], *lines, end, body]))
        if not cycle.keep_alive:
            self.transport.close()
        self.on_response_complete()

    def _should_upgrade(self) -> bool:
        """This keeps uvicorn from answering the request until it has been read again."""
        return True

    def _head_without_upgrade(self) -> bytes:
        method, version = self.scope["method"].encode(), self.scope["http_version"].encode()
        headers = [b"%b: %b\r\n" % header for header in self.headers if header[0] != b"upgrade"]
        return b"%b %b HTTP/%b\r\n%b\r\n" % (method, self.url, version, b"".join(headers))

    def _check_progress(self) -> None:
        (awaited, patience), now = self._awaited_from_client(), self.loop.time()
        if awaited is None or awaited != self._awaited:
            self._awaited, self._awaited_since = awaited, now
        elif now - self._awaited_since > patience - CHECK_SECONDS / 2:
            return self.transport.abort()  # `close` would wait for the client to take what is unsent
        if self.cycle and self.cycle.more_body:
            self._hand_over(is_slow=True)
            self.cycle.message_event.set()  # the gate gets an empty part, and starts to time the body
        self._timer = self.loop.call_later(CHECK_SECONDS, self._check_progress)

    def _awaited_from_client(self) -> tuple[object, float]:
        """A value that stays the same until the client does its part, and the seconds that it has for that.

        The value is None if nothing is due from it.
        """
        cycle = self.cycle
        if unsent := self.transport.get_write_buffer_size():
            return (cycle, unsent), STALL_SECONDS
        if cycle and not cycle.response_complete:
            return None, 0
        if cycle and self.scope is cycle.scope and not cycle.more_body:
            return (cycle, "idle"), self.timeout_keep_alive
        return (cycle, "head"), STALL_SECONDS


def _declared_size(cycle: RequestResponseCycle) -> int:
    return int(dict(cycle.scope["headers"]).get(b"content-length", 0))
