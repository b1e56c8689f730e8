"""The routes that clients call each round."""

from fastapi import APIRouter, Request, Response

from driftarm.http.bodies import read_body
from driftarm.http.openapi import documented
from driftarm.http.replies import reply
from driftarm.serving.decisions import Decisions
from driftarm_policies.protocol.messages import (
    Acknowledgement,
    ActivateRequest,
    DecideRequest,
    Decision,
    RewardRequest,
    from_json,
)

ERRORS = (404, 409, 413, 422, 503)
DECIDE_EXAMPLES = {
    "Named features": {
        "id": "imp-81",
        "context": {"device": "mobile", "age": 31},
        "actions": [{"id": "a", "features": {"topic": "sport", "price": 19.99}}, {"id": "b"}],
    },
    "Vectors": {"actions": [{"id": "a", "features": [0.6, 0.8]}, {"id": "b", "features": [1.0, 0.0]}]},
    "Deferred": {"id": "imp-82", "deferred": True, "actions": [{"id": "a"}, {"id": "b"}]},
}


def decision_routes(decisions: Decisions) -> APIRouter:
    router = APIRouter(tags=["decisions"])

    @router.post(
        "/decide", **documented({200: Decision}, *ERRORS, body=DecideRequest, examples=DECIDE_EXAMPLES)
    )
    async def decide(request: Request) -> Response:
        """Choose one of this round's actions."""
        return reply(await decisions.decide(from_json(await read_body(request.receive), DecideRequest)))

    examples = {"A click": {"id": "imp-81", "reward": 1.0}}

    @router.post(
        "/reward", **documented({200: Acknowledgement}, *ERRORS, body=RewardRequest, examples=examples)
    )
    async def reward(request: Request) -> Response:
        """Report a decision's outcome. An accepted reward is learned exactly once."""
        return reply(await decisions.reward(from_json(await read_body(request.receive), RewardRequest)))

    examples = {"Shown after all": {"id": "imp-82"}}

    @router.post(
        "/activate", **documented({200: Acknowledgement}, *ERRORS, body=ActivateRequest, examples=examples)
    )
    async def activate(request: Request) -> Response:
        """Say that a deferred decision's action was shown, so that it may be learned from."""
        return reply(await decisions.activate(from_json(await read_body(request.receive), ActivateRequest)))

    return router
