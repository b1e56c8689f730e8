"""The routes that find and erase one unit."""

from typing import Annotated

from fastapi import APIRouter, Path, Response

from driftarm.audit.trail import note_change
from driftarm.http.bandits import Name
from driftarm.http.openapi import documented
from driftarm.http.replies import reply
from driftarm.units.held import HeldUnit, erase_unit, find_unit
from driftarm.worker import Worker
from driftarm_policies.api.units import Erased

Unit = Annotated[str, Path(examples=["visitor-17"])]


def unit_routes(worker: Worker) -> APIRouter:
    router = APIRouter(prefix="/bandits/{name}/units", tags=["data"])

    @router.get("/{unit:text}", **documented({200: HeldUnit}, 404, 422))
    async def get_unit(name: Name, unit: Unit) -> Response:
        """What is held about one `unit`. One that is not known has nothing."""
        return reply(await find_unit(worker.connection, name, unit))

    @router.delete("/{unit:text}", **documented({200: Erased}, 404, 422))
    async def delete_unit(name: Name, unit: Unit) -> Response:
        """Erase its requests from open decisions, the log, sticky keys and caps. Totals stay."""
        erased = await erase_unit(worker.connection, name, unit)
        await note_change(worker.connection, name, f"erased a unit (decisions: {erased.decisions:,})")
        return reply(erased)

    return router
