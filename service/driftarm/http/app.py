"""The FastAPI application."""

import multiprocessing
import os
import signal
import threading
from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from driftarm import startup
from driftarm.http.actions import action_routes
from driftarm.http.audit import audit_routes
from driftarm.http.bandits import bandit_routes
from driftarm.http.budgets import budget_routes
from driftarm.http.dashboard_data import dashboard_data_routes
from driftarm.http.decisions import decision_routes
from driftarm.http.gate import Gate, Handler
from driftarm.http.health import health_routes
from driftarm.http.ofrep import ofrep_routes
from driftarm.http.openapi import add_schemas
from driftarm.http.pages import dashboard_routes, docs_routes
from driftarm.http.personalizer import personalizer_routes
from driftarm.http.replies import explain
from driftarm.http.rollouts import rollout_routes
from driftarm.http.transfers import transfer_routes
from driftarm.http.units import unit_routes
from driftarm.http.writes import Writes
from driftarm.personalizer.adapter import Adapter
from driftarm.runtime.settings import SETTINGS_VARIABLE, WorkerSettings
from driftarm.worker import Worker
from driftarm_policies.api.errors import Refusal
from driftarm_policies.local.warm_up import warm_up


def create_app(worker: Worker) -> Gate:
    app = FastAPI(
        title="driftarm",
        summary="Online decisions that keep up as the world drifts.",
        version=version("driftarm"),
        lifespan=lambda _: worker.running(),
        exception_handlers=dict.fromkeys(
            [Refusal, HTTPException, RequestValidationError, Exception], explain
        ),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
    )
    direct_handlers: dict[str, Handler] = {}
    if worker.settings.role != "learn":
        router, direct_handlers = decision_routes(worker.decisions, worker.rewards, worker.finder)
        app.include_router(router)
        adapter = Adapter(worker.decisions, worker.rewards, worker.finder, worker.joiner)
        app.include_router(personalizer_routes(adapter))
        app.include_router(ofrep_routes(worker))
    writes = Depends(Writes(worker.connection), scope="function")  # so that it ends before the reply is sent
    for routes in (bandit_routes, rollout_routes, action_routes, budget_routes, transfer_routes, unit_routes):
        app.include_router(routes(worker), dependencies=[writes])
    for routes in (audit_routes, health_routes, dashboard_data_routes):
        app.include_router(routes(worker))
    app.include_router(dashboard_routes())
    app.include_router(docs_routes())
    add_schemas(app)
    return Gate(app, settings=worker.settings, direct_handlers=direct_handlers)


def from_environment() -> Gate:
    """What each process started by `driftarm serve` runs."""
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    warm_up()
    app = create_app(Worker(WorkerSettings.model_validate_json(os.environ[SETTINGS_VARIABLE])))
    startup.tune_garbage_collector()
    return app


def _stop_with_parent() -> None:
    """Otherwise the workers of a killed `serve` would hold its port for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
