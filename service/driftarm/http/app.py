"""The FastAPI application."""

import gc
import os
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from driftarm.http.bandits import bandit_routes
from driftarm.http.decisions import decision_routes
from driftarm.http.health import health_routes
from driftarm.http.openapi import add_schemas
from driftarm.http.replies import explain
from driftarm.http.timing import Timing
from driftarm.settings import SETTINGS_VARIABLE, WorkerSettings
from driftarm.worker import Worker
from driftarm_policies.local.warm_up import warm_up
from driftarm_policies.protocol.errors import Refusal


def create_app(worker: Worker) -> FastAPI:
    app = FastAPI(
        title="driftarm",
        summary="Online decisions that keep up as the world drifts.",
        version=version("driftarm"),
        lifespan=lambda _: worker.running(),
        exception_handlers=dict.fromkeys(
            [Refusal, HTTPException, RequestValidationError, Exception], explain
        ),
        redoc_url=None,
        redirect_slashes=False,
    )
    for router in (decision_routes(worker.decisions), bandit_routes(worker), health_routes(worker)):
        app.include_router(router)
    app.add_middleware(Timing)
    add_schemas(app)
    return app


def from_environment() -> FastAPI:
    """What each process started by `driftarm serve` runs."""
    warm_up()
    app = create_app(Worker(WorkerSettings.model_validate_json(os.environ[SETTINGS_VARIABLE])))
    # Full collections over what start-up made would dominate the slowest requests.
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    return app
