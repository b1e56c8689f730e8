"""JSON replies, and the one shape of every error."""

from collections.abc import Mapping
from http import HTTPStatus

import msgspec
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from msgspec import Struct
from starlette.exceptions import HTTPException

from driftarm.errors import TooLarge, Unavailable
from driftarm_policies.protocol.errors import Conflict, InvalidInput, NotFound, Refusal

_STATUSES = {NotFound: 404, Conflict: 409, TooLarge: 413, InvalidInput: 422, Unavailable: 503}


class Error(Struct):
    """`code` is stable, for programs. `message` names the field and the mend."""

    code: str
    message: str


class Failure(Struct):
    error: Error


def reply(body: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(body), status, headers, "application/json")


def status_of(refusal: Refusal) -> int:
    return next(status for kind, status in _STATUSES.items() if isinstance(refusal, kind))


async def explain(request: Request, error: Exception) -> Response:
    headers: Mapping[str, str] | None = None
    if isinstance(error, RequestValidationError):
        error = InvalidInput(" ".join(f"`{e['loc'][-1]}`: {e['msg']}." for e in error.errors()))
    if isinstance(error, Refusal):
        status, problem = status_of(error), Error(error.code, str(error))
        headers = {"Retry-After": "1"} if status == 503 else None
    elif isinstance(error, HTTPException):
        status, headers = error.status_code, error.headers
        message = f"{error.detail}: {request.method} {request.url.path}. The routes are listed at /docs."
        problem = Error(HTTPStatus(status).name.lower(), message)
    else:
        status, problem = (
            500,
            Error("internal_error", "This is a fault in driftarm. Its log has the details."),
        )
    return reply(Failure(problem), status, headers)
