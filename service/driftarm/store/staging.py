"""Temporary copies of a bandit's keys, which a backup reads and a restore writes. See `lua/stage.lua`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from secrets import token_hex
from typing import Any, Literal

from driftarm.errors import Unavailable, unknown_bandit
from driftarm.store.connection import Argument, Connection
from driftarm.store.keys import ALL_PARTS, all_keys, key

Part = Literal[
    "meta",
    "snapshot",
    "stream",
    "records",
    "closing",
    "expiring",
    "imports",
    "catalogue",
    "actions",
    "action_ids",
]

KINDS: dict[Part, str] = {
    "meta": "hash",
    "snapshot": "hash",
    "stream": "stream",
    "records": "hash",
    "closing": "zset",
    "expiring": "zset",
    "imports": "set",
    "catalogue": "hash",
    "actions": "hash",
    "action_ids": "zset",
}
MAX_ITEMS = 2_000  # in one write; Lua's stack is small


class Stage:
    def __init__(self, connection: Connection, bandit: str) -> None:
        self._connection, self._bandit = connection, bandit
        name = token_hex(8)
        self.keys = [key(bandit, f"staged:{name}:{part}") for part in KINDS]

    async def copy(self) -> None:
        """Fill the stage with the bandit as it is at one instant."""
        if not await self._run("copy"):
            raise unknown_bandit(self._bandit)

    async def read(self, part: Part) -> AsyncIterator[list[bytes]]:
        cursor = None
        while cursor != b"0":
            cursor, items = await self._run("read", *_place(part), cursor or b"0")
            if items:
                yield items

    async def begin(self) -> None:
        """Start an empty stage, to write to."""
        await self._run("begin")

    async def write(self, part: Part, items: list[bytes]) -> None:
        for start in range(0, len(items), MAX_ITEMS):
            await self._run("write", *_place(part), *items[start : start + MAX_ITEMS])

    async def commit(self, *, replace: bool) -> Literal["created", "replaced", "in_use"]:
        """Replace the bandit's keys with the staged ones, in one step."""
        return (await self._run("commit", int(replace), token_hex(8), token_hex(8))).decode()  # type: ignore[no-any-return]

    async def _run(self, step: str, *arguments: Argument) -> Any:
        keys, places = [*all_keys(self._bandit), *self.keys], [ALL_PARTS.index(part) + 1 for part in KINDS]
        reply = await self._connection.run("stage", keys, step, len(ALL_PARTS), *places, *arguments)
        if reply == b"expired":
            raise Unavailable("The transfer stalled, or Redis lost it. Start it again.", code="transfer_lost")
        return reply


@asynccontextmanager
async def staged(connection: Connection, bandit: str) -> AsyncIterator[Stage]:
    stage = Stage(connection, bandit)
    try:
        yield stage
    finally:
        with suppress(Unavailable):
            await connection.run("delete", stage.keys)


def _place(part: Part) -> tuple[int, str]:
    return list(KINDS).index(part) + 1, KINDS[part]
