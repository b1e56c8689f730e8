"""/docs: Swagger UI, from a package's copy of it, so that the page needs no internet."""

from importlib.resources import files

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import FileResponse, HTMLResponse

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
_START = """SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#swagger-ui",
  deepLinking: true,
  validatorUrl: null,
  requestInterceptor(request) {
    // With this header, a 401 does not make the browser ask for a password.
    request.headers["X-Requested-With"] = "XMLHttpRequest";
    return request;
  },
});
"""


def docs_routes() -> APIRouter:
    router = APIRouter(prefix="/docs", include_in_schema=False)

    @router.api_route("", methods=["GET", "HEAD"])
    async def page() -> Response:
        return HTMLResponse(_PAGE)

    @router.get("/static/{file}")
    async def static(file: str) -> Response:
        if file == "start.js":
            return Response(_START, media_type="text/javascript")
        if file not in _PACKAGED:
            raise HTTPException(404)
        return FileResponse(str(files("fastapi_offline") / "static" / file), media_type=_PACKAGED[file])

    return router
