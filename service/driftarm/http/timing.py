"""Times each request, by its route's template."""

import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from driftarm import metrics

UNTIMED = {"/healthz", "/readyz", "/metrics"}


class Timing:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in UNTIMED:
            return await self._app(scope, receive, send)
        started = time.perf_counter()

        async def timed_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "path", "other")
                metrics.REQUEST_SECONDS.labels(route, message["status"]).observe(
                    time.perf_counter() - started
                )
            await send(message)

        await self._app(scope, receive, timed_send)
