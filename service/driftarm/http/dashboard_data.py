"""The routes that give the dashboard its data, which `dashboard/schema.py` describes."""

from typing import Literal

from fastapi import APIRouter, Response

from driftarm.dashboard.overview import Overview, overview
from driftarm.http.openapi import documented
from driftarm.http.replies import reply
from driftarm.worker import Worker


def dashboard_data_routes(worker: Worker) -> APIRouter:
    router = APIRouter(prefix="/dashboard", include_in_schema=False)

    @router.get("/data", **documented({200: Overview}))
    async def data(span: Literal["10m", "6h", "7d"] = "10m", after: str = "") -> Response:
        return reply(await overview(worker.connection, span, after))

    return router
