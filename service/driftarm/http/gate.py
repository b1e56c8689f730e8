"""What every request passes through: access, the limits on load, and timing.

A small request to one of the routes that clients call each round is answered here too, with no task of its
own. ASGI and FastAPI together would cost more than the decision does.
"""

import asyncio
import logging
import re
import time
from collections.abc import Awaitable, Callable, Mapping

import msgspec
from starlette.datastructures import QueryParams
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from driftarm.audit.trail import WHO
from driftarm.http.access import Access, Headers
from driftarm.http.protocol import STALL_SECONDS, Reply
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

log = logging.getLogger(__name__)


class Gate:
    def __init__(
        self, app: ASGIApp, *, settings: WorkerSettings, direct_handlers: Mapping[str, Handler]
    ) -> None:
        self.app, self._direct_handlers, self._access = app, direct_handlers, Access(settings)
        self._max_requests = settings.max_in_flight
        self._requests = self._bytes = 0  # in flight
        self._answers: set[asyncio.Future[object]] = set()  # the event loop holds a task only weakly

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        if scope["method"] == "HEAD":  # uvicorn leaves out the body
            scope = {**scope, "method": "GET"}
        started, path, headers = time.perf_counter(), scope["path"], dict(scope["headers"])
        try:
            self._check(scope, headers)
            if scope["method"] != "GET":
                WHO.set(self._access.name_of(scope["method"], headers))
            if path in PROBES or _STREAMED.fullmatch(path):
                return await self.app(scope, receive, send)
            self._count_in(body := await self._read(receive, int(headers.get(b"content-length", 0))))
            try:
                status = await self._call_app(scope, body, receive, send)
            finally:
                self._count_out(len(body))
        except Refusal as refusal:
            status = (response := _refuse(refusal, scope)).status_code
            await response(scope, receive, send)
        except ClientDisconnect:
            return None
        except Exception:  # FastAPI has answered
            self._observe(scope, 500, started)
            raise
        self._observe(scope, status, started)

    def is_direct(self, scope: Scope) -> bool:
        return scope["method"] == "POST" and scope["path"] in self._direct_handlers

    def answer(self, scope: Scope, body: bytes, reply: Reply) -> None:
        """For a request that `is_direct`, once its whole body has come."""
        started, size = time.perf_counter(), len(body)

        def fail(error: BaseException) -> None:
            if not isinstance(error, Refusal):
                log.error("A request to %s failed.", scope["path"], exc_info=error)
            response = _refuse(error, scope) if isinstance(error, Refusal) else internal_error()
            reply(response.status_code, response.raw_headers, bytes(response.body))
            self._observe(scope, response.status_code, started)

        def finish(answer: asyncio.Future[object]) -> None:
            self._count_out(size)
            self._answers.discard(answer)
            try:
                content = _encoder.encode(answer.result())
            except (Exception, asyncio.CancelledError) as error:
                return fail(error)
            reply(200, [_JSON, (b"content-length", b"%d" % len(content))], content)
            self._observe(scope, 200, started)

        try:
            self._check(scope, dict(scope["headers"]))
            self._count_in(body)
        except Exception as error:
            return fail(error)
        try:
            answer = asyncio.ensure_future(self._direct_handlers[scope["path"]](body))
        except Exception as error:
            self._count_out(size)
            return fail(error)
        self._answers.add(answer)
        answer.add_done_callback(finish)

    def _check(self, scope: Scope, headers: Headers) -> None:
        method, path = scope["method"], scope["path"]
        ALLOWED_BANDITS.set(self._access.check(method, path, headers))
        if not UNUSUAL_HEADERS.isdisjoint(headers):
            check_headers(method, path, headers)
        if scope["query_string"] and self.is_direct(scope):
            refuse_query(QueryParams(scope["query_string"]))

    def _count_in(self, body: bytes) -> None:
        """A request is in flight only once its body has come, so a slow client takes no room."""
        _check_size(len(body))
        if self._requests >= self._max_requests:
            raise _overloaded(f"{self._max_requests} requests (--max-in-flight)")
        self._check_room(len(body))
        self._requests += 1
        self._bytes += len(body)

    def _count_out(self, size: int) -> None:
        self._requests -= 1
        self._bytes -= size

    def _observe(self, scope: Scope, status: int, started: float) -> None:
        route = scope["path"] if self.is_direct(scope) else getattr(scope.get("route"), "path", "other")
        metrics.request_seconds(route, status).observe(time.perf_counter() - started)

    async def _read(self, receive: Receive, declared_size: int) -> bytes:
        _check_size(declared_size)
        message = await receive()  # with no timer, since `HttpProtocol` ends a long wait with an empty part
        if message.get("more_body", True):
            return await self._read_remaining(message, receive)
        return bytes(message["body"])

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


def _refuse(refusal: Refusal, scope: Scope) -> Response:
    response = refuse(refusal)
    if refusal.code == "overloaded" and "/reward" in scope["path"]:
        hearing.count(hearing.EVERY_BANDIT, is_refused=True)
    if response.status_code == 401 and b"x-requested-with" in dict(scope["headers"]):
        del response.headers["WWW-Authenticate"]  # since the page has its own sign-in
    return response


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise TooLarge(f"The body is larger than {MAX_BODY_BYTES >> 20} MiB. Send fewer or smaller actions.")


def _overloaded(limit: str) -> Unavailable:
    return Unavailable(f"This worker has {limit} in flight. Send this again.", code="overloaded")


_encoder = msgspec.json.Encoder()
