"""The route that says who changed what."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from driftarm.audit.trail import CURSOR_PATTERN, Audit, read_audit
from driftarm.http.openapi import documented
from driftarm.http.replies import reply
from driftarm.runtime.errors import Forbidden
from driftarm.runtime.names import ALLOWED_BANDITS, check_name, checked_name
from driftarm.worker import Worker


def audit_routes(worker: Worker) -> APIRouter:
    router = APIRouter(tags=["bandits"])

    @router.get("/audit", **documented({200: Audit}, 422))
    async def get_audit(
        bandit: str = "",
        after: Annotated[str, Query(pattern=f"^{CURSOR_PATTERN}$")] = "",
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
        latest: bool = False,
    ) -> Response:
        """The changes to one `bandit` or to all, deleted ones too. Oldest first, unless `latest` is true."""
        if not bandit and ALLOWED_BANDITS.get() is not None:
            raise Forbidden("This key is limited to some bandits, so name one: ?bandit=.", code="wrong_key")
        name = checked_name(check_name(bandit)) if bandit else None
        return reply(await read_audit(worker.connection, name, after, limit, latest=latest))

    return router
