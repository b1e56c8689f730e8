"""The routes that manage bandits."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request, Response
from starlette.convertors import PathConvertor, register_url_convertor

from driftarm.bandits.describing import BanditInfo, BanditPage, survey
from driftarm.bandits.managing import Options
from driftarm.bandits.preconditions import etag
from driftarm.http.openapi import documented
from driftarm.http.replies import reply
from driftarm.http.schemas import MergePatch
from driftarm.http.writes import IdempotencyKey, Preconditions
from driftarm.log.features import measure_features
from driftarm.runtime.names import NAME_PATTERN
from driftarm.worker import Worker
from driftarm_policies.api.explanations import FeatureReport
from driftarm_policies.api.messages import DEFAULT_BANDIT, from_json
from driftarm_policies.config import BanditConfig

Name = Annotated[str, Path(pattern=f"^{NAME_PATTERN}$", examples=[DEFAULT_BANDIT])]

CONFIG_EXAMPLES = {
    "Defaults": {},
    "Clicks and orders": {
        "rewards": {"events": {"click": {"worth": 0.1}, "order": {"window_seconds": 604_800}}}
    },
    "Scheduled restarts": {"policy": {"kind": "corral", "restart": {"kind": "every", "rounds": 5000}}},
}
PATCH_EXAMPLES = {
    "Keep requests for 30 days": {"log_days": 30},
    "Back to the default": {"log_days": None},
    "Change the share": {"rollout": {"share": 1}},
}


class _AnyText(PathConvertor):
    """Starlette's own `path` stops at a line break, and would name another action or decision."""

    regex = "(?s:.+)"


register_url_convertor("text", _AnyText())


def bandit_routes(worker: Worker) -> APIRouter:
    router = APIRouter(prefix="/bandits", tags=["bandits"])

    @router.get("", **documented({200: BanditPage}, 422))
    async def list_bandits(after: str = "", limit: Annotated[int, Query(ge=1, le=1000)] = 100) -> Response:
        conditions, following = await survey(worker.connection, after=after, limit=limit)
        return reply(BanditPage([condition.info for condition in conditions], following))

    replies = {200: BanditInfo, 201: BanditInfo}

    @router.put("/{name}", **documented(replies, 409, 422, body=BanditConfig, examples=CONFIG_EXAMPLES))
    async def put_bandit(
        name: Name,
        request: Request,
        precondition: Preconditions,
        once: IdempotencyKey,
        reset: bool = False,
        force: bool = False,
    ) -> Response:
        """Create a bandit, or replace its whole configuration.

        `reset` keeps only its stored actions and budgets. `force` begins a roll-out though recent decisions
        have had no `baseline`.
        """
        config = BanditConfig.parse(from_json(await request.body(), dict[str, Any]))
        info, created = await worker.put(name, config, Options(reset, force, precondition, once))
        return _tagged(info, 201 if created else 200)

    about = documented(
        {200: BanditInfo}, 404, 409, 422, body=MergePatch(BanditConfig), examples=PATCH_EXAMPLES
    )

    @router.patch("/{name}", **about)
    async def patch_bandit(
        name: Name,
        request: Request,
        precondition: Preconditions,
        once: IdempotencyKey,
        reset: bool = False,
        force: bool = False,
    ) -> Response:
        """Change some settings, by a JSON merge patch (RFC 7396). A null returns one to its default."""
        changes = from_json(await request.body(), dict[str, Any])
        return _tagged(await worker.patch(name, changes, Options(reset, force, precondition, once)))

    @router.get("/{name}", **documented({200: BanditInfo}, 404, 422))
    async def get_bandit(name: Name) -> Response:
        """Its `ETag` is that of the configuration, for `If-Match`."""
        return _tagged(await worker.describe(name))

    @router.post("/{name}/restart", **documented({200: BanditInfo}, 404, 422))
    async def restart_bandit(name: Name, once: IdempotencyKey) -> Response:
        """Start the policy afresh, after the rewards accepted so far. Stats and open decisions stay."""
        return reply(await worker.restart(name, once))

    @router.delete("/{name}", **documented({204: None}, 404, 422))
    async def delete_bandit(name: Name, precondition: Preconditions) -> Response:
        await worker.delete(name, precondition)
        return Response(status_code=204)

    one_at_a_time = asyncio.Lock()

    @router.get("/{name}/features", **documented({200: FeatureReport}, 404, 422))
    async def get_features(name: Name) -> Response:
        """How much each feature of the latest decisions changes which action is best."""
        async with one_at_a_time:
            return reply(await measure_features(worker.connection, worker.cache, name))

    return router


def _tagged(info: BanditInfo, status: int = 200) -> Response:
    return reply(info, status, {"ETag": etag(info), "Cache-Control": "no-store"})
