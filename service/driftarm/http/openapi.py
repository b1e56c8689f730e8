"""Describes routes to FastAPI from the same types that parse their bodies, so that /docs stays true."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from fastapi import FastAPI

from driftarm.http.replies import Failure
from driftarm.http.schemas import Components, MergePatch, Schema

_BODY = "x-body"
_JSON = "application/json"
_ERRORS = {
    400: "The request is not valid. Nothing changed.",
    401: "A key is needed.",
    403: "The key is of the wrong kind or for other bandits, or the request came from another site.",
    404: "No such bandit or decision, or the decision's window has closed.",
    409: "It contradicts what is stored.",
    412: "An `If-Match` or `If-None-Match` does not hold. Nothing changed.",
    413: "The body is too large.",
    415: "The body is compressed.",
    422: "The request is not valid. Nothing changed.",
    503: "The outcome is unknown. Send it again unchanged.",
}
# The gate can give these on any route. Without a 422, FastAPI would describe its own, which is never sent.
_ANYWHERE = (401, 403, 412, 413, 415, 422, 503)
_bodies: list[tuple[object, Mapping[str, object]]] = []  # each type, with its examples


def documented(
    replies: Mapping[int, type | None],
    *errors: int,
    body: type | MergePatch | None = None,
    examples: Mapping[str, object] | None = None,
) -> dict[str, Any]:
    """Keyword arguments for a route's decorator."""
    responses: dict[int, Any] = {status: _content(kind) if kind else {} for status, kind in replies.items()}
    responses |= {
        status: {"description": _ERRORS[status], **_content(Failure)}
        for status in sorted({*errors, *_ANYWHERE})
    }
    arguments = {"status_code": next(iter(replies)), "responses": responses}
    if body is None:
        return arguments
    return arguments | {"openapi_extra": {"requestBody": {"required": True, **_content(body, examples)}}}


def add_schemas(app: FastAPI) -> None:
    """Complete FastAPI's description with the bodies of `documented` routes, and how to send a key."""
    generate = app.openapi

    @cache
    def openapi() -> dict[str, Any]:
        description, components = generate(), Components()
        # A flag comes last, since its example needs the actions that another example stores.
        description["paths"] = dict(
            sorted(description["paths"].items(), key=lambda item: "/ofrep/" in item[0])
        )
        for path, operations in description["paths"].items():
            for method, operation in operations.items():
                # The summary is the route's name, in words. FastAPI's id adds the path and the method.
                first, *others = operation["summary"].split()
                operation["operationId"] = first.lower() + "".join(others)
                _fill_in_body(operation.get("requestBody", {}), components.request)
                for response in operation["responses"].values():
                    _fill_in_body(response, components.reply)
                _fill_in_path(method, path, operation)
        shared = description.setdefault("components", {})
        shared.setdefault("schemas", {}).update(components.schemas())
        shared["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        # The server is relative to the description, which keeps a prefix that a proxy has added.
        return description | {"security": [{"key": []}, {}], "servers": [{"url": "."}]}

    app.openapi = openapi  # type: ignore[method-assign]


def _content(kind: object, examples: Mapping[str, object] | None = None) -> dict[str, Any]:
    """FastAPI is given only a number for a JSON body, since it would drop the nulls of its examples."""
    if kind is bytes:
        return {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}
    _bodies.append((kind, examples or {}))
    return {"content": {_JSON: {_BODY: len(_bodies) - 1}}}


def _fill_in_body(message: dict[str, Any], describe: Callable[[object], Schema]) -> None:
    if _BODY in (media := message.get("content", {}).get(_JSON, {})):
        kind, examples = _bodies[media.pop(_BODY)]
        media["schema"] = describe(kind)
        if examples:
            media["examples"] = {name: {"value": example} for name, example in examples.items()}


def _fill_in_path(method: str, path: str, operation: dict[str, Any]) -> None:
    """Swagger UI fills a box from the parameter's `example`, and not from its schema's `examples`."""
    for parameter in operation.get("parameters", ()):
        if examples := parameter["schema"].get("examples"):
            # One press of Execute must not replace or delete a bandit that is in use.
            changes_bandit = path == "/bandits/{name}" and method != "get"
            parameter["example"] = "docs-example" if changes_bandit else examples[0]
