"""The routes of the dashboard."""

from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse, HTMLResponse

from driftarm import dashboard
from driftarm.http.openapi import documented
from driftarm.worker import Worker

FILES = Path(dashboard.__file__).parent
# Plotly styles its charts inline.
POLICY = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; frame-ancestors 'none'"


def dashboard_routes(worker: Worker) -> APIRouter:
    router = APIRouter(prefix="/dashboard", tags=["operations"])

    @router.get("", response_class=HTMLResponse, **documented({200: None}))
    async def page() -> Response:
        """A read-only page. With keys set, give a read key as the password."""
        return HTMLResponse((FILES / "page.html").read_bytes(), headers={"Content-Security-Policy": POLICY})

    @router.get("/{file}", include_in_schema=False)
    async def asset(file: Literal["page.css", "page.js", "plotly.js"]) -> Response:
        return FileResponse(_plotly() if file == "plotly.js" else FILES / file)

    return router


def _plotly() -> Path:
    """The script in the plotly package, found without importing that."""
    package = find_spec("plotly")
    assert package and package.origin, "plotly is a dependency"
    return Path(package.origin).parent / "package_data" / "plotly.min.js"
