"""The routes that manage a bandit's budgets."""

from typing import Annotated

from fastapi import APIRouter, Path, Request, Response

from driftarm.audit.trail import note_change, some_of
from driftarm.budgets import stored
from driftarm.budgets.stored import BudgetList, BudgetsStored
from driftarm.http.bandits import Name
from driftarm.http.openapi import documented
from driftarm.http.replies import reply
from driftarm.worker import Worker
from driftarm_policies.api.budgets import PutBudgets
from driftarm_policies.api.messages import from_json

EXAMPLES = {
    "A daily budget, and some stock": {
        "budgets": [
            {"id": "acme", "amount": 500, "period": "day", "timezone": "Europe/Paris"},
            {"id": "sku3", "amount": 40},
        ]
    }
}


def budget_routes(worker: Worker) -> APIRouter:
    router = APIRouter(prefix="/bandits/{name}/budgets", tags=["budgets"])

    @router.put("", **documented({200: BudgetsStored}, 404, 422, body=PutBudgets, examples=EXAMPLES))
    async def put_budgets(name: Name, request: Request) -> Response:
        """Add budgets, or replace them by id. Each keeps what it has spent."""
        budgets = from_json(await request.body(), PutBudgets).budgets
        rules = (await worker.cache.get(name)).config.rules
        put = await stored.put_budgets(worker.connection, name, budgets, rules)
        amounts = some_of([f"{each.id!r} of {each.amount:.15g}" for each in budgets])
        await note_change(worker.connection, name, f"put the budgets {amounts}")
        return reply(put)

    @router.get("", **documented({200: BudgetList}, 404, 422))
    async def list_budgets(name: Name) -> Response:
        """Each with what it has `spent` in its present period, and its shadow `price`."""
        return reply(await worker.budgets(name))

    @router.delete("/{id:text}", **documented({204: None}, 404, 422))
    async def delete_budget(name: Name, id: Annotated[str, Path(examples=["sku3"])]) -> Response:
        """A request that still names it is then refused. To stop its spending, put an `amount` of 0."""
        await stored.delete_budget(worker.connection, name, id)
        await note_change(worker.connection, name, f"deleted the budget {id!r}")
        return Response(status_code=204)

    return router
