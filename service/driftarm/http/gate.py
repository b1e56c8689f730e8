"""What every request passes through: access, the limits on load, and timing.

The routes that clients call each round are answered here too, since FastAPI's own dispatch would cost more
than the decision does.
"""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Mapping

import msgspec
from starlette.datastructures import QueryParams
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from driftarm.audit.trail import WHO
from driftarm.http.access import Access
from driftarm.http.protocol import STALL_SECONDS
from driftarm.http.replies import internal_error, refuse
from driftarm.http.writes import UNUSUAL_HEADERS, check_headers, refuse_query
from driftarm.runtime import hearing, metrics
from driftarm.runtime.errors import TooLarge, Unavailable
from driftarm.runtime.names import ALLOWED_BANDITS
from driftarm.runtime.settings import WorkerSettings
from driftarm_policies.api.errors import Refusal

MAX_BODY_BYTES = 8 * 2**20
MAX_BYTES_IN_FLIGHT = 64 * 2**20
PROBES = {"/healthz", "/readyz", "/metrics"}  # never refused for load, and not timed

_STREAMED = re.compile(r"/bandits/[^/]+/(backup|model)")  # their routes read the body, of any size
_JSON = (b"content-type", b"application/json")

Handler = Callable[[bytes], Awaitable[object]]


class Gate:
    def __init__(
        self, app: ASGIApp, *, settings: WorkerSettings, direct_handlers: Mapping[str, Handler]
    ) -> None:
        self.app, self._direct_handlers, self._access = app, direct_handlers, Access(settings)
        self._max_requests = settings.max_in_flight
        self._requests = self._bytes = 0  # in flight

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, method, path = time.perf_counter(), scope["method"], scope["path"]
        if method == "HEAD":  # uvicorn leaves out the body
            scope = {**scope, "method": (method := "GET")}
        handler = self._direct_handlers.get(path) if method == "POST" else None
        try:
            headers = dict(scope["headers"])
            ALLOWED_BANDITS.set(self._access.check(method, path, headers))
            if method != "GET" and not handler:
                WHO.set(self._access.name_of(method, headers))
            if not UNUSUAL_HEADERS.isdisjoint(headers):
                check_headers(method, path, headers)
            if handler and scope["query_string"]:
                refuse_query(QueryParams(scope["query_string"]))
            if path in PROBES or (not handler and _STREAMED.fullmatch(path)):
                return await self.app(scope, receive, send)
            body = await self._admit(receive, int(headers.get(b"content-length", 0)))
            try:
                status = await (
                    _answer(handler, body, send) if handler else self._call_app(scope, body, receive, send)
                )
            finally:
                self._requests -= 1
                self._bytes -= len(body)
        except Refusal as refusal:
            status = (response := refuse(refusal)).status_code
            if refusal.code == "overloaded" and "/reward" in path:
                hearing.count(hearing.EVERY_BANDIT, is_refused=True)
            if status == 401 and b"x-requested-with" in headers:  # a page that has its own sign-in
                del response.headers["WWW-Authenticate"]
            await response(scope, receive, send)
        except ClientDisconnect:
            return None
        except Exception:
            _observe(scope, handler, 500, started)
            if handler:  # FastAPI has answered for its own routes
                await internal_error()(scope, receive, send)
            raise
        _observe(scope, handler, status, started)

    async def _admit(self, receive: Receive, declared_size: int) -> bytes:
        """Read the body, and only then count the request as in flight, so a slow client takes no room."""
        _check_size(declared_size)
        message = await receive()  # with no timer, since `HttpProtocol` ends a long wait with an empty part
        body: bytes = (
            await self._read_remaining(message, receive)
            if message.get("more_body", True)
            else message["body"]
        )
        if self._requests >= self._max_requests:
            raise _overloaded(f"{self._max_requests} requests (--max-in-flight)")
        self._check_room(len(body))
        self._requests += 1
        self._bytes += len(body)
        return body

    async def _read_remaining(self, message: Message, receive: Receive) -> bytes:
        chunks, size = [], 0
        try:
            async with asyncio.timeout(STALL_SECONDS):
                while message["type"] == "http.request":
                    chunks.append(chunk := message["body"])
                    size += len(chunk)
                    self._bytes += len(chunk)
                    _check_size(size)
                    self._check_room(0)
                    if not message["more_body"]:
                        return b"".join(chunks)
                    message = await receive()
        except TimeoutError:
            raise Unavailable(f"The body took over {STALL_SECONDS} s to arrive.", code="slow_body") from None
        finally:
            self._bytes -= size
        raise ClientDisconnect

    def _check_room(self, size: int) -> None:
        if self._bytes + size > MAX_BYTES_IN_FLIGHT:
            raise _overloaded(f"{MAX_BYTES_IN_FLIGHT >> 20} MiB of bodies")

    async def _call_app(self, scope: Scope, body: bytes, receive: Receive, send: Send) -> int:
        status, unread = 500, [{"type": "http.request", "body": body}]

        async def receive_body() -> Message:
            return unread.pop() if unread else await receive()

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        await self.app(scope, receive_body, note_status)
        return status


async def _answer(handler: Handler, body: bytes, send: Send) -> int:
    content = _encoder.encode(await handler(body))
    headers = [_JSON, (b"content-length", b"%d" % len(content))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": content})
    return 200


def _observe(scope: Scope, handler: Handler | None, status: int, started: float) -> None:
    route = scope["path"] if handler else getattr(scope.get("route"), "path", "other")
    metrics.request_seconds(route, status).observe(time.perf_counter() - started)


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise TooLarge(f"The body is larger than {MAX_BODY_BYTES >> 20} MiB. Send fewer or smaller actions.")


def _overloaded(limit: str) -> Unavailable:
    return Unavailable(f"This worker has {limit} in flight. Send this again.", code="overloaded")


_encoder = msgspec.json.Encoder()
