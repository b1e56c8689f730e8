"""The routes that manage a bandit's stored actions."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from msgspec import Raw

from driftarm.audit.trail import note_change, some_of
from driftarm.catalogue import versions as catalogue
from driftarm.catalogue.versions import ActionPage, ActionsStored
from driftarm.http.bandits import Name
from driftarm.http.openapi import documented
from driftarm.http.replies import reply
from driftarm.runtime.yielding import yielding
from driftarm.worker import Worker
from driftarm_policies.api.errors import InvalidInput
from driftarm_policies.api.messages import Action, PutActions, from_json
from driftarm_policies.offers.catalogue import pack_action, repeated_id

EXAMPLES = {
    "Two products": {
        "actions": [
            {"id": "sku1", "features": {"brand": "acme", "weight": 1.2}},
            {"id": "sku2", "features": {"brand": "zenith", "weight": 0.4}},
        ]
    }
}


def action_routes(worker: Worker) -> APIRouter:
    router = APIRouter(prefix="/bandits/{name}/actions", tags=["actions"])

    def mark_stale(name: str) -> None:
        worker.actions.mark_stale(name)
        worker.cache.mark_stale(name)
        worker.flags.mark_stale(name)

    @router.put("", **documented({200: ActionsStored}, 404, 422, body=PutActions[Action], examples=EXAMPLES))
    async def put_actions(name: Name, request: Request) -> Response:
        """Add actions, or replace them by id. `/decide` can then offer them by id alone."""
        packed = await _packed(await request.body())
        stored = await catalogue.write_actions(worker.connection, name, packed)
        mark_stale(name)
        if stored.changed:
            change = f"put the actions {some_of([*map(repr, packed)])} (new or changed: {stored.changed:,})"
            await note_change(worker.connection, name, change)
        return reply(stored)

    @router.get("", **documented({200: ActionPage}, 404, 422))
    async def list_actions(
        name: Name, after: str = "", limit: Annotated[int, Query(ge=1, le=1000)] = 100
    ) -> Response:
        return reply(await catalogue.list_actions(worker.connection, name, after, limit))

    @router.delete("/{id:text}", **documented({204: None}, 404, 422))
    async def delete_action(name: Name, id: Annotated[str, Path(examples=["sku1"])]) -> Response:
        """Decisions that offered the action are still learned and exported with its features."""
        await catalogue.delete_action(worker.connection, name, id)
        mark_stale(name)
        await note_change(worker.connection, name, f"deleted the action {id!r}")
        return Response(status_code=204)

    return router


async def _packed(body: bytes) -> dict[str, bytes]:
    packed: dict[str, bytes] = {}
    async for index, raw in yielding(enumerate(from_json(body, PutActions[Raw]).actions)):
        try:
            action = from_json(raw, Action)
        except InvalidInput as error:
            raise InvalidInput(f"In `actions[{index}]`: {error}") from None
        if action.id in packed:
            raise repeated_id(action.id)
        packed[action.id] = pack_action(action, f"actions[{index}]")
    return packed
