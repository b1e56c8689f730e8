"""The routes by which a bandit's data leaves and enters: its log, warm starts, and backups."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from msgspec import Struct
from starlette.requests import ClientDisconnect

from driftarm.backup.transfer import back_up
from driftarm.http.bandits import Name
from driftarm.http.openapi import documented
from driftarm.http.replies import reply
from driftarm.serving.imports import Import
from driftarm.store.bandits import BanditInfo
from driftarm.store.log import CURSOR_PATTERN, LogPage, imported_batch_ids, read_log
from driftarm.worker import Worker
from driftarm_policies.protocol.errors import InvalidInput
from driftarm_policies.protocol.messages import Acknowledgement, from_json

BINARY = "application/octet-stream"
LOGGED = {"actions": [{"id": "a"}, {"id": "b"}], "action": "a", "probability": 0.5, "reward": 1}


class Marks(Struct):
    marks: list[str]


def transfer_routes(worker: Worker) -> APIRouter:
    router = APIRouter(prefix="/bandits/{name}", tags=["data"])

    @router.get("/log", **documented({200: LogPage}, 404, 422))
    async def get_log(
        name: Name, after: Annotated[str | None, Query(pattern=f"^{CURSOR_PATTERN}$")] = None
    ) -> Response:
        """A page of the joined log. `driftarm export` reads this."""
        return reply(await read_log(worker.connection, name, after))

    examples = {"One decision": {"mark": "batch-1", "decisions": [LOGGED]}}

    @router.post("/imports", **documented({200: Acknowledgement}, 404, 422, body=Import, examples=examples))
    async def import_decisions(name: Name, request: Request) -> Response:
        """Learn from decisions that were logged elsewhere. `driftarm warm-start` sends these."""
        return reply(await worker.take_import(name, from_json(await request.body(), Import)))

    @router.get("/imports", **documented({200: Marks}, 404, 422))
    async def list_imports(name: Name) -> Response:
        """The `mark` of each batch imported so far."""
        return reply(Marks(await imported_batch_ids(worker.connection, name)))

    @router.get("/backup", response_class=Response, **documented({200: bytes}, 404, 422))
    async def get_backup(name: Name) -> Response:
        """The bandit at one instant, as the file that `driftarm backup` saves."""
        chunks = back_up(worker.backup_connection, name)
        header = await anext(chunks)  # so that a refusal comes before the status is sent

        async def whole() -> AsyncIterator[bytes]:
            yield header
            async for chunk in chunks:
                yield chunk

        return StreamingResponse(whole(), media_type=BINARY)

    @router.put("/backup", **documented({200: BanditInfo, 201: BanditInfo}, 404, 409, 422, body=bytes))
    async def restore_backup(name: Name, request: Request, replace: bool = False) -> Response:
        """Restore the bandit from a backup. `replace` allows overwriting a bandit that has been used."""
        try:
            info, created = await worker.restore(name, aiter(request.stream()), replace=replace)
        except ClientDisconnect:
            raise InvalidInput("The upload was cut short.") from None
        return reply(info, 201 if created else 200)

    return router
