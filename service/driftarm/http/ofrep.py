"""The routes of OpenFeature's remote evaluation protocol, which has errors of its own shape."""

from typing import Annotated, Any

from fastapi import APIRouter, Path, Request, Response
from msgspec import Struct

from driftarm.http.openapi import documented
from driftarm.http.replies import reply
from driftarm.http.writes import refuse_query
from driftarm.openfeature.flags import FlagEvaluation, FlagRequest
from driftarm.worker import Worker
from driftarm_policies.api.errors import Conflict, InvalidInput, NotFound

_CODES = {
    "targeting_key_missing": "TARGETING_KEY_MISSING",
    "invalid_json": "PARSE_ERROR",
    "not_a_flag": "GENERAL",
}
NO_BULK = (
    "Each evaluation is a decision, and evaluating all flags at once would record decisions that nobody saw. "
    "Use a server-side provider, which evaluates one flag at a time."
)
EXAMPLES = {"A visitor": {"context": {"targetingKey": "visitor-17", "device": "mobile"}}}


class FlagFailure(Struct, rename="camel", omit_defaults=True):
    error_code: str
    error_details: str
    key: str | None = None


def ofrep_routes(worker: Worker) -> APIRouter:
    router = APIRouter(prefix="/ofrep/v1/evaluate/flags", tags=["OpenFeature"])
    replies: dict[int, Any] = {200: FlagEvaluation, 400: FlagFailure, 404: FlagFailure}

    @router.post("/{name:text}", **documented(replies, body=FlagRequest, examples=EXAMPLES))
    async def evaluate_flag(name: Annotated[str, Path(examples=["default"])], request: Request) -> Response:
        """Decide among the bandit's stored actions. Send the reward to `/reward`, by `unit`."""
        try:
            refuse_query(request.query_params)
            return reply(await worker.flags.evaluate(name, await request.body()))
        except NotFound as error:
            return reply(FlagFailure("FLAG_NOT_FOUND", str(error), name), 404)
        except (InvalidInput, Conflict) as error:
            return reply(FlagFailure(_CODES.get(error.code, "INVALID_CONTEXT"), str(error), name), 400)

    @router.post("", include_in_schema=False)
    async def evaluate_flags() -> Response:
        return reply(FlagFailure("GENERAL", NO_BULK), 400)

    return router
