"""The routes for launching safely: lift, checkpoints and rollback."""

from typing import Annotated

from fastapi import APIRouter, Request, Response
from msgspec import Meta, Struct
from pydantic import AwareDatetime

from driftarm.audit.trail import note_change
from driftarm.bandits.checkpoints import CheckpointList, Checkpoints, RolledBack
from driftarm.bandits.describing import examine
from driftarm.http.bandits import Name
from driftarm.http.openapi import documented
from driftarm.http.replies import reply
from driftarm.http.writes import IdempotencyKey
from driftarm.lift.stored import read_lift, reset_lift
from driftarm.worker import Worker
from driftarm_policies.api.checkpoints import Checkpoint
from driftarm_policies.api.lift import Lift, LiftQuery
from driftarm_policies.api.messages import from_json
from driftarm_policies.api.values import Id


class RollbackRequest(Struct, forbid_unknown_fields=True):
    checkpoint: Annotated[Id, Meta(examples=["the one just taken on this page"])]  # docs.js puts in its id


def rollout_routes(worker: Worker) -> APIRouter:
    router = APIRouter(prefix="/bandits/{name}", tags=["roll-out"])

    @router.get("/lift", **documented({200: Lift}, 404, 422))
    async def get_lift(name: Name, event: str | None = None, since: AwareDatetime | None = None) -> Response:
        """What the policy has earned for each unit, beside the baseline: in reward, or in one `event`."""
        condition = await examine(worker.connection, name)
        return reply(await read_lift(worker.connection, condition, LiftQuery(event, since)))

    @router.delete("/lift", **documented({204: None}, 404, 422))
    async def delete_lift(name: Name, once: IdempotencyKey) -> Response:
        """Start the measurement afresh. Each unit keeps its group."""
        revision = await reset_lift(worker.connection, name, once)
        worker.cache.mark_stale(name)
        await note_change(worker.connection, name, "reset its lift", revision)
        return Response(status_code=204)

    @router.get("/checkpoints", **documented({200: CheckpointList}, 404, 422))
    async def list_checkpoints(name: Name) -> Response:
        return reply(CheckpointList(await Checkpoints(worker.connection, name).listed()))

    @router.post("/checkpoints", **documented({201: Checkpoint}, 404, 409, 422))
    async def take_checkpoint(name: Name, once: IdempotencyKey) -> Response:
        """Keep what has been learned so far, to go back to."""
        taken = await Checkpoints(worker.backup_connection, name).take("manual", once)
        await note_change(worker.connection, name, f"took the checkpoint {taken.id}", taken.id)
        return reply(taken, 201)

    @router.post("/rollback", **documented({200: RolledBack}, 404, 422, body=RollbackRequest))
    async def roll_back(name: Name, request: Request, once: IdempotencyKey) -> Response:
        """Go back to what a checkpoint had learned. Open decisions, stats, lift and the log stay.

        The rewards of earlier decisions are then counted, and not learned.
        """
        checkpoint_id = from_json(await request.body(), RollbackRequest).checkpoint
        undo = await Checkpoints(worker.backup_connection, name).roll_back(checkpoint_id, once)
        worker.cache.mark_stale(name)
        await note_change(
            worker.connection, name, f"rolled it back to the checkpoint {checkpoint_id}", undo.id
        )
        return reply(RolledBack(checkpoint_id, undo))

    return router
