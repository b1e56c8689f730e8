"""Temporary copies of a bandit's keys, for a backup or a restore. See `lua/shared/staged.lua`."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from secrets import token_hex
from typing import Any, Literal

from driftarm.errors import Unavailable, unknown_bandit
from driftarm.store.connection import Argument, Connection
from driftarm.store.keys import ALL_PARTS, all_keys, key

Kind = Literal["hash", "zset", "set", "stream"]

MAX_ITEMS = 2_000  # in one write; Lua's stack is small


class Stage:
    def __init__(self, connection: Connection, bandit: str, kinds: Mapping[str, Kind]) -> None:
        self._connection, self._bandit, self._kinds = connection, bandit, kinds
        name = token_hex(8)
        self.keys = [key(bandit, f"staged:{name}:{part}") for part in kinds]

    async def copy(self) -> None:
        """Fill the stage with the bandit as it is at one instant."""
        if not await self._run("back_up", "begin"):
            raise unknown_bandit(self._bandit)

    async def read(self, part: str) -> AsyncIterator[list[bytes]]:
        cursor = None
        while cursor != b"0":
            cursor, items = await self._run("back_up", "read", *self._place(part), cursor or b"0")
            if items:
                yield items

    async def begin(self) -> None:
        """Start an empty stage, to write to."""
        await self._run("stage", "begin")

    async def write(self, part: str, items: list[bytes]) -> None:
        for start in range(0, len(items), MAX_ITEMS):
            await self._run("stage", "write", *self._place(part), *items[start : start + MAX_ITEMS])

    async def commit(self, *, replace: bool) -> Literal["created", "replaced", "in_use"]:
        """Replace the bandit's keys with the staged ones, in one step."""
        outcome = await self._run("restore", "commit", int(replace), token_hex(8), token_hex(8))
        return outcome.decode()  # type: ignore[no-any-return]

    def _place(self, part: str) -> tuple[int, str]:
        return list(self._kinds).index(part) + 1, self._kinds[part]

    async def _run(self, script: str, step: str, *arguments: Argument) -> Any:
        keys = [*all_keys(self._bandit), *self.keys]
        places = [ALL_PARTS.index(part) + 1 for part in self._kinds]
        reply = await self._connection.run(script, keys, step, len(ALL_PARTS), *places, *arguments)
        if reply == b"expired":
            raise Unavailable("The transfer stalled, or Redis lost it. Start it again.", code="transfer_lost")
        return reply


@asynccontextmanager
async def staged(connection: Connection, bandit: str, kinds: Mapping[str, Kind]) -> AsyncIterator[Stage]:
    stage = Stage(connection, bandit, kinds)
    try:
        yield stage
    finally:
        with suppress(Unavailable):
            await connection.run("delete", stage.keys)
