"""The routes that give the dashboard its data, which `dashboard/schema.py` describes."""

from fastapi import APIRouter, Request, Response

from driftarm.bandits.registry import Registry
from driftarm.dashboard.budgets import BudgetPages
from driftarm.dashboard.detail import detail
from driftarm.dashboard.losses import refuse_if_lost
from driftarm.dashboard.schema import Detail, Identity, Listing, Span
from driftarm.dashboard.survey import Surveys
from driftarm.http.access import Access
from driftarm.http.openapi import documented
from driftarm.http.replies import reply
from driftarm.runtime.names import check_name
from driftarm.worker import Worker
from driftarm_policies.api.errors import NotFound


def dashboard_data_routes(worker: Worker) -> APIRouter:
    router = APIRouter(prefix="/dashboard", include_in_schema=False)
    access, surveys = Access(worker.settings), Surveys(worker.connection)
    pages = BudgetPages(worker.connection, worker.cache)

    @router.get("/whoami", **documented({200: Identity}))
    async def whoami(request: Request) -> Response:
        kinds, allowed = access.identify("GET", dict(request.scope["headers"]))
        has_keys = any(worker.settings.key_digests.values())
        return reply(Identity(has_keys, sorted(kinds), None if allowed is None else sorted(allowed)))

    @router.get("/bandits", **documented({200: Listing}))
    async def listing() -> Response:
        return reply(await surveys.listing())

    @router.get("/bandits/{name}", **documented({200: Detail}))
    async def bandit(name: str, span: Span = "10m", budget: str = "") -> Response:
        try:
            return reply(await detail(worker.connection, surveys, pages, check_name(name), span, budget))
        except NotFound:
            await refuse_if_lost(worker.connection, name)
            raise

    @router.delete("/notices/losses", **documented({204: None}))
    async def dismiss_losses() -> Response:
        await Registry(worker.connection).forget_losses()
        return Response(status_code=204)

    return router
