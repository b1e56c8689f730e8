"""The routes that clients call each round. The gate dispatches most such requests, and FastAPI the rest."""

from collections.abc import Awaitable, Mapping, Sequence
from typing import Annotated, Any, Generic, TypeVar

from fastapi import APIRouter, Request, Response
from msgspec import Meta, Raw, Struct

from driftarm.http.gate import Handler
from driftarm.http.openapi import documented
from driftarm.http.replies import Error, reply, status_of
from driftarm.http.schemas import any_of
from driftarm.join.batches import MAX_BATCH, decide_batch, reward_batch
from driftarm.join.by_key import Finder
from driftarm.join.decisions import Decisions
from driftarm.join.rewards import Rewards
from driftarm_policies.api.errors import Refusal
from driftarm_policies.api.messages import (
    Acknowledgement,
    ActivateRequest,
    CancelRequest,
    DecideRequest,
    Decision,
    RewardRequest,
    from_json,
)

Item = TypeVar("Item")

AB = [{"id": "a"}, {"id": "b"}]
DEFERRED = {"id": "imp-82", "deferred": True, "actions": AB}
# /docs preselects the first of each. They must work in the order of the routes.
EXAMPLES: dict[str, Mapping[str, object]] = {
    "/decide": {
        "Named features": {
            "id": "imp-81",
            "context": {"device": "mobile", "age": 31},
            "actions": [{"id": "a", "features": {"topic": "sport", "price": 19.99}}, {"id": "b"}],
        },
        "With a generated id": {"actions": AB},
        "With an explanation": {"context": {"device": "mobile"}, "actions": AB, "explain": True},
        "Beside a baseline": {"actions": AB, "baseline": "a", "unit": "visitor-17"},
        "A page of slots": {
            "id": "page-7",
            "actions": [*AB, {"id": "c"}],
            "slots": [{"id": "top"}, {"id": "side"}],
        },
        "Vectors": {"actions": [{"id": "a", "features": [0.6, 0.8]}, {"id": "b", "features": [1.0, 0.0]}]},
        "A price range": {
            "action_set": {"kind": "interval", "low": 10, "high": 50, "step": 5, "payoff": "action"}
        },
        "Deferred": DEFERRED,
    },
    "/reward": {
        "A click": {"id": "imp-81", "reward": 1.0},
        "A click on a slot": {"id": "page-7", "slot": "top", "reward": 1.0},
        "For a visitor's latest decision": {"unit": "visitor-17", "reward": 1.0},
    },
    "/decide/batch": {
        "Three": {"requests": [DEFERRED, {"id": "imp-83", "actions": AB}, {"id": "imp-84", "actions": AB}]}
    },
    "/reward/batch": {"Two": {"requests": [{"id": "imp-83", "reward": 1}, {"id": "imp-84", "reward": 0}]}},
    "/activate": {"Shown after all": {"id": "imp-82"}},
    "/cancel": {"Not used after all": {"id": "imp-82"}},
}


class Batch(Struct, Generic[Item], forbid_unknown_fields=True):
    """Each request is checked and answered on its own."""

    requests: Annotated[list[Item], Meta(max_length=MAX_BATCH)]


class ItemFailure(Struct):
    """`http_status` is what the request would have got alone."""

    error: Error
    http_status: int


class DecisionResults(Struct):
    """In the order of the requests."""

    results: list[Annotated[Any, any_of(Decision, ItemFailure)]]


class RewardResults(Struct):
    """In the order of the requests."""

    results: list[Annotated[Any, any_of(Acknowledgement, ItemFailure)]]


def decision_routes(
    decisions: Decisions, rewards: Rewards, finder: Finder
) -> tuple[APIRouter, dict[str, Handler]]:
    router, handlers = APIRouter(tags=["decisions"]), dict[str, Handler]()

    def add(path: str, handler: Handler, request_type: type, reply_type: type, *errors: int) -> None:
        async def endpoint(request: Request) -> Response:
            return reply(await handler(await request.body()))

        about = documented({200: reply_type}, *errors, body=request_type, examples=EXAMPLES[path])
        router.post(path, name=path[1:].replace("/", "_"), description=handler.__doc__, **about)(endpoint)
        handlers[path] = handler

    def decide(body: bytes) -> Awaitable[Decision]:
        """Choose one of this round's actions."""
        return decisions.decide(body)

    def reward(body: bytes) -> Awaitable[Acknowledgement]:
        """Report a decision's outcome. An accepted reward is learned exactly once."""
        return finder.reward(from_json(body, RewardRequest))

    async def activate(body: bytes) -> Acknowledgement:
        """Say that a deferred decision's action was shown, so that it may be learned from."""
        return await rewards.report(from_json(body, ActivateRequest))

    async def cancel(body: bytes) -> Acknowledgement:
        """Say that a decision was never used, so that its silence is not learned."""
        return await rewards.report(from_json(body, CancelRequest))

    async def decide_many(body: bytes) -> DecisionResults:
        """Make many decisions, for any bandits."""
        return DecisionResults(_results(await decide_batch(decisions, from_json(body, Batch[Raw]).requests)))

    async def reward_many(body: bytes) -> RewardResults:
        """Report many outcomes, for any bandits."""
        return RewardResults(_results(await reward_batch(finder, from_json(body, Batch[Raw]).requests)))

    add("/decide", decide, DecideRequest, Decision, 404, 409, 422)
    add("/reward", reward, RewardRequest, Acknowledgement, 404, 409, 422)
    add("/decide/batch", decide_many, Batch[DecideRequest], DecisionResults, 422)
    add("/reward/batch", reward_many, Batch[RewardRequest], RewardResults, 422)
    add("/activate", activate, ActivateRequest, Acknowledgement, 404, 422)
    add("/cancel", cancel, CancelRequest, Acknowledgement, 404, 409, 422)
    return router, handlers


def _results(results: Sequence[object]) -> list[object]:
    return [
        ItemFailure(Error(each.code, str(each)), status_of(each)) if isinstance(each, Refusal) else each
        for each in results
    ]
