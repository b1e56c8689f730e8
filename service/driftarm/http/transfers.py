"""The routes by which a bandit's data leaves and enters: its log, a decision, warm starts, and backups."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.responses import StreamingResponse
from msgspec import Struct
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from driftarm.audit.trail import note_change
from driftarm.backup.promoting import promote
from driftarm.backup.transfer import back_up
from driftarm.bandits.checkpoints import RolledBack
from driftarm.bandits.describing import BanditInfo
from driftarm.http.bandits import Name
from driftarm.http.openapi import documented
from driftarm.http.protocol import STALL_SECONDS
from driftarm.http.replies import reply
from driftarm.join.imports import Import, imported_batch_ids
from driftarm.join.lookup import FoundDecision, look_up
from driftarm.log.cursors import CURSOR_PATTERN
from driftarm.log.pages import LogPage, hold_log, read_entries, read_log
from driftarm.redis.connection import Connection
from driftarm.runtime.errors import Unavailable
from driftarm.worker import Worker
from driftarm_policies.api.errors import InvalidInput
from driftarm_policies.api.messages import Acknowledgement, from_json

MAX_TRANSFERS = 4  # backups and restores at once, in a worker; each has a copy of its bandit in Redis
MIN_UPLOAD_BYTES = 2**16  # in each STALL_SECONDS of waiting
BINARY = "application/octet-stream"
LOGGED = {"actions": [{"id": "a"}, {"id": "b"}], "action": "a", "probability": 0.5, "reward": 1}

Cursor = Annotated[str | None, Query(pattern=f"^{CURSOR_PATTERN}$")]


class Marks(Struct):
    marks: list[str]


def _if_free(permits: asyncio.Semaphore) -> asyncio.Semaphore:
    """A transfer is refused rather than queued."""
    if permits.locked():
        message = f"This worker has {MAX_TRANSFERS} backups or restores under way. Send this again."
        raise Unavailable(message, code="overloaded")
    return permits


class _Download(Response):
    """A backup, whose permit and copy are given up however the download ends."""

    def __init__(self, connection: Connection, bandit: str, permits: asyncio.Semaphore) -> None:
        super().__init__()
        self._connection, self._bandit, self._permits = connection, bandit, permits

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with _if_free(self._permits), back_up(self._connection, self._bandit) as chunks:
            await StreamingResponse(chunks, media_type=BINARY)(scope, receive, send)


async def _upload(request: Request) -> AsyncIterator[bytes]:
    """The body, unless it stalls or trickles. Only the time spent waiting for the client counts."""
    chunks, now = request.stream(), asyncio.get_running_loop().time
    size, waited = 0, 0.0
    while True:
        started = now()
        try:
            chunk = await asyncio.wait_for(anext(chunks, None), STALL_SECONDS - waited)
        except TimeoutError:
            message = (
                f"Under {MIN_UPLOAD_BYTES >> 10} KiB arrived in {STALL_SECONDS} s. Nothing was restored."
            )
            raise Unavailable(message, code="slow_body") from None
        except ClientDisconnect:
            raise InvalidInput("The upload was cut short.") from None
        if chunk is None:
            return
        size, waited = size + len(chunk), waited + now() - started
        if size >= MIN_UPLOAD_BYTES:
            size, waited = 0, 0.0
        yield chunk


def transfer_routes(worker: Worker) -> APIRouter:
    router = APIRouter(prefix="/bandits/{name}", tags=["data"])
    permits = asyncio.Semaphore(MAX_TRANSFERS)

    @router.get("/log", **documented({200: LogPage}, 404, 422))
    async def get_log(name: Name, after: Cursor = None) -> Response:
        """A page of the log, with each reward joined to its decision if that is still there."""
        return reply(await read_log(worker.connection, name, after))

    @router.get("/log/entries", include_in_schema=False)
    async def get_entries(
        name: Name,
        after: Cursor = None,
        kept_from: Annotated[str, Query(pattern=r"^[0-9]{1,15}(\.[0-9]{1,15}){0,255}$")] = "0",
        follower: Annotated[str, Query(max_length=64)] = "",
        hold_seconds: Annotated[int, Query(ge=0, le=86_400)] = 0,
    ) -> Response:
        page = await read_entries(worker.connection, name, after, [*map(int, kept_from.split("."))])
        if follower:  # it may yet fail to store this page, and ask for it again
            cursor = after if after and not page.outrun else page.next
            await hold_log(worker.connection, name, follower, cursor, hold_seconds)
        return reply(page)

    examples = {"One decision": {"mark": "batch-1", "decisions": [LOGGED]}}

    @router.post(
        "/imports", **documented({200: Acknowledgement}, 404, 409, 422, body=Import, examples=examples)
    )
    async def import_decisions(name: Name, request: Request) -> Response:
        """Learn from decisions that were logged elsewhere. `driftarm warm-start` sends these."""
        receipt = await worker.take_import(name, batch := from_json(await request.body(), Import))
        if receipt.status == "accepted":
            await note_change(
                worker.connection, name, f"imported logged decisions ({len(batch.decisions):,})"
            )
        return reply(receipt)

    @router.get("/imports", **documented({200: Marks}, 404, 422))
    async def list_imports(name: Name) -> Response:
        """The `mark` of each batch imported so far, unless a restart or a rollback has undone it."""
        return reply(Marks(await imported_batch_ids(worker.connection, worker.cache, name)))

    @router.get("/backup", response_class=Response, **documented({200: bytes}, 404, 422))
    async def get_backup(name: Name) -> Response:
        """The bandit at one instant, as the file that `driftarm backup` saves."""
        return _Download(worker.backup_connection, name, permits)

    @router.put("/backup", **documented({200: BanditInfo, 201: BanditInfo}, 404, 409, 422, body=bytes))
    async def restore_backup(name: Name, request: Request, replace: bool = False) -> Response:
        """Restore the bandit from a backup. `replace` allows overwriting a bandit that has been used."""
        async with _if_free(permits):
            info, created = await worker.restore(name, _upload(request), replace=replace)
        await note_change(worker.connection, name, "restored it from a backup")
        return reply(info, 201 if created else 200)

    @router.put("/model", **documented({200: RolledBack}, 404, 409, 422, body=bytes))
    async def promote_model(name: Name, request: Request) -> Response:
        """Take the model in another bandit's backup. This one keeps its configuration, stats and lift."""
        async with _if_free(permits):
            promoted = await promote(worker.backup_connection, name, _upload(request))
        worker.cache.mark_stale(name)
        await note_change(
            worker.connection, name, f"promoted a model, as the checkpoint {promoted.checkpoint}"
        )
        return reply(promoted)

    @router.get("/decisions/{id:text}", **documented({200: FoundDecision}, 404, 422))
    async def get_decision(
        name: Name, id: Annotated[str, Path(examples=["imp-81"])], explain: bool = False
    ) -> Response:
        """A decision's request, action and outcome, while it is open or in the log. `explain` adds `why`."""
        return reply(
            await look_up(worker.connection, name, id, explained_by=worker.cache if explain else None)
        )

    return router
