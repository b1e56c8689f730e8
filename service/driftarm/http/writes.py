"""What holds for every request that changes something.

No part of it is ignored that could have been meant to hold it back. And it is answered only once a failover
cannot lose it.
"""

import re
from collections.abc import AsyncIterator, Iterable
from typing import Annotated

from fastapi import Depends, Header, Request

from driftarm.bandits.partition import confirm_bandit
from driftarm.bandits.preconditions import Precondition
from driftarm.bandits.receipts import Once
from driftarm.http.access import Headers
from driftarm.redis.connection import Connection
from driftarm.runtime.errors import PreconditionFailed, UnsupportedEncoding
from driftarm_policies.api.errors import InvalidInput, NotFound

_CONDITIONAL = {b"if-match", b"if-none-match"}
UNUSUAL_HEADERS = {b"content-encoding", *_CONDITIONAL}
_HAS_ETAG = re.compile(r"/bandits/[^/]+")


def check_headers(method: str, path: str, headers: Headers) -> None:
    if headers.get(b"content-encoding", b"").lower() not in (b"", b"identity"):
        raise UnsupportedEncoding("The body has a `Content-Encoding`. Send it uncompressed.")
    if method != "GET" and _CONDITIONAL & headers.keys() and not _HAS_ETAG.fullmatch(path):
        raise PreconditionFailed("Only /bandits/{name} has an `ETag`, for `If-Match` and `If-None-Match`.")


def refuse_query(unknown: Iterable[str]) -> None:
    for name in unknown:
        raise InvalidInput(f"This route has no query parameter {name[:80]!r}, so nothing was done.")


class Writes:
    """A dependency of the routes that manage bandits."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def __call__(self, request: Request) -> AsyncIterator[None]:
        if request.method == "GET":
            yield
            return
        known = {each.alias for each in request.scope["route"].dependant.query_params}
        refuse_query(request.query_params.keys() - known)
        try:
            yield
        except NotFound:  # this may be the retry of a deletion
            await confirm_bandit(self._connection, request.path_params["name"])
            raise
        await confirm_bandit(self._connection, request.path_params["name"])


async def _once(
    request: Request,
    idempotency_key: Annotated[str, Header(description="A request that repeats it acts only once.")] = "",
) -> Once:
    return Once.of(
        idempotency_key,
        request.method,
        str(request.query_params),
        request.scope["path"],
        await request.body(),
    )


async def _precondition(request: Request) -> Precondition:
    lists = [request.headers.getlist(name) for name in ("If-Match", "If-None-Match")]
    return Precondition(
        *[{tag.strip() for tag in ",".join(each).split(",")} if each else None for each in lists]
    )


IdempotencyKey = Annotated[Once, Depends(_once)]
Preconditions = Annotated[Precondition, Depends(_precondition)]
