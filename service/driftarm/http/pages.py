"""Two pages: the dashboard, and /docs. Swagger UI is a package's copy, so that it needs no internet."""

from importlib.resources import files
from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import FileResponse, HTMLResponse, RedirectResponse

from driftarm import dashboard
from driftarm.http.openapi import documented

FILES = Path(dashboard.__file__).parent
MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css"}
# Plotly styles its charts inline.
POLICY = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; frame-ancestors 'none'"


_PACKAGED = {
    "swagger-ui-bundle.js": "text/javascript",
    "swagger-ui.css": "text/css",
    "favicon.png": "image/png",
}
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>driftarm API</title>
<link rel="icon" href="docs/static/favicon.png">
<link rel="stylesheet" href="docs/static/swagger-ui.css">
<div id="swagger-ui"></div>
<script src="docs/static/swagger-ui-bundle.js"></script>
<script src="docs/static/start.js"></script>
</html>
"""
_START = Path(__file__).with_name("docs.js")


def dashboard_routes() -> APIRouter:
    router = APIRouter(tags=["operations"])
    static_files = {path.name: path for path in (FILES / "static").iterdir() if path.suffix in MEDIA_TYPES}

    @router.get("/dashboard", response_class=HTMLResponse, **documented({200: None}))
    async def get_dashboard() -> Response:
        """The page, which holds no data. With keys set, it asks for a read key or an admin key."""
        return HTMLResponse((FILES / "page.html").read_bytes(), headers={"Content-Security-Policy": POLICY})

    # These lead in by relative addresses, which keep a prefix that a proxy has added.
    @router.get("/", include_in_schema=False)
    async def root(request: Request) -> Response:
        return _redirect("dashboard", request)

    @router.get("/dashboard/", include_in_schema=False)
    async def with_slash(request: Request) -> Response:
        return _redirect("../dashboard", request)

    @router.get("/dashboard/static/{file}", include_in_schema=False)
    async def static(file: str) -> Response:
        if file not in static_files:
            raise HTTPException(404)
        # After an upgrade, a browser must not mix old modules with new ones. Plotly stands alone.
        caching = "max-age=86400" if file == "plotly-basic.min.js" else "no-cache"
        path = static_files[file]
        return FileResponse(path, media_type=MEDIA_TYPES[path.suffix], headers={"Cache-Control": caching})

    return router


def _redirect(address: str, request: Request) -> Response:
    return RedirectResponse(f"{address}?{request.url.query}" if request.url.query else address)


def docs_routes() -> APIRouter:
    router = APIRouter(prefix="/docs", include_in_schema=False)

    @router.api_route("", methods=["GET", "HEAD"])
    async def page() -> Response:
        return HTMLResponse(_PAGE)

    @router.get("/static/{file}")
    async def static(file: str) -> Response:
        if file == "start.js":
            return Response(_START.read_bytes(), media_type="text/javascript")
        if file not in _PACKAGED:
            raise HTTPException(404)
        return FileResponse(str(files("fastapi_offline") / "static" / file), media_type=_PACKAGED[file])

    return router
