"""Staged copies of a bandit's keys, for a backup, a restore or a migration. See `staged.lua`."""

import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from secrets import token_hex
from typing import Any, Literal

from driftarm.bandits.managing import DELETE
from driftarm.bandits.partition import confirm_bandit, on_each, read_home, sync
from driftarm.bandits.placement import FIRST
from driftarm.bandits.registry import Registry
from driftarm.redis.connection import Argument, Connection
from driftarm.redis.keys import HOME, PARTITION, KeySet, key_set_of, keys_of, staged_keys
from driftarm.redis.scripts import Script
from driftarm.runtime.errors import Unavailable
from driftarm_policies.api.limits import MAX_PARTITIONS

KeyType = Literal["hash", "zset", "stream", "lessons"]
KEY_TYPES: dict[str, KeyType] = {
    **dict.fromkeys(["meta", "partition", "snapshot", "checkpoints", "timeline", "cohorts", "units"], "hash"),
    **dict.fromkeys(
        ["records", "outcomes", "keys_of", "sticky", "dictionaries", "catalogue", "actions"], "hash"
    ),
    **dict.fromkeys(
        ["closing", "expiring", "by_key", "sticky_ends", "dictionary_ends", "action_ids"], "zset"
    ),
    **dict.fromkeys(["budgets", "accounts", "reviews", "visits"], "hash"),
    **dict.fromkeys(["imports", "unit_log", "unit_heads"], "zset"),
    "stream": "lessons",
    "log": "stream",
}
KeyEntry = tuple[str, list[bytes]]  # a key's name, and one of its entries
STAGE, COMMIT = Script("bandits/stage"), Script("bandits/commit", HOME)
CONTINUE = Script("catalogue/continue", HOME)
KEPT_SECONDS = 300  # after its last step, a stage is abandoned
MAX_ITEMS = 2_000  # in one write; Lua's stack is small


class Stage:
    """Its name becomes the bandit's generation, by which each partition finds its own staged keys."""

    def __init__(self, connection: Connection, bandit: str, writer: Script) -> None:
        self._connection, self._bandit, self._writer = connection, bandit, writer
        self.name, self._keep_at = token_hex(8), 0.0
        self.partitions = 0  # that have staged keys

    async def begin(self) -> None:
        """Start an empty stage, to write to."""
        await self.run(self._writer, HOME, "begin")
        await self.begin_partitions(1)

    async def begin_partitions(self, count: int) -> None:
        """Up to this many in all."""
        new, self.partitions = range(self.partitions, count), max(self.partitions, count)
        await on_each(new, lambda number: self.run(self._writer, PARTITION, "begin", partition=number))

    async def read(
        self, script: Script, name: str, cursor: bytes, partition: int
    ) -> AsyncIterator[list[bytes]]:
        while True:
            cursor, items = await self.run(
                script, key_set_of(name), "read", place_of(name), KEY_TYPES[name], cursor, partition=partition
            )
            if items:
                yield items
            if cursor == b"0":
                return

    async def write(self, listed: Iterable[KeyEntry], partition: int = FIRST) -> None:
        by_key = defaultdict[str, list[bytes]](list)
        for name, items in listed:
            by_key[name] += items
        await self.begin_partitions(partition + 1)
        for name, items in by_key.items():
            for start in range(0, len(items), MAX_ITEMS):
                arguments = place_of(name), KEY_TYPES[name], *items[start : start + MAX_ITEMS]
                await self.run(self._writer, key_set_of(name), "write", *arguments, partition=partition)

    async def commit(self, *, seen: bytes, catalogue: Literal["replace", "continue", "keep"]) -> bool:
        """Put the staged keys in place, unless the bandit's revision is no longer `seen`. Say if it did."""
        if catalogue == "continue":
            await self._continue_catalogue()
        # The partitions' keys must not be lost in a failover once the home has been committed.
        await confirm_bandit(self._connection, self._bandit, self.partitions)
        if done := await self.run(COMMIT, HOME, "commit", seen, catalogue, self.name, token_hex(8)):
            await sync(self._connection, self._bandit)
        return bool(done)

    async def run(
        self, script: Script, key_set: KeySet, step: str, *arguments: Argument, partition: int = FIRST
    ) -> Any:
        if time.monotonic() > self._keep_at:
            await Registry(self._connection).keep_stage(self._bandit, self.name, KEPT_SECONDS)
            self._keep_at = time.monotonic() + KEPT_SECONDS / 10
        keys = (
            *keys_of(self._bandit, key_set, partition),
            *staged_keys(self._bandit, key_set, self.name, partition),
        )
        if (reply := await self._connection.run(script, keys, step, *arguments)) == b"expired":
            raise transfer_lost()
        return reply

    async def _continue_catalogue(self) -> None:
        """A page at a time, since comparing two whole catalogues would hold Redis up for seconds."""
        if not await self.run(CONTINUE, HOME, "start"):
            return
        for step in ("copy_old_actions", "copy_changes", "keep_replaced", "keep_added"):
            cursor = b"0"
            while (cursor := await self.run(CONTINUE, HOME, step, cursor)) != b"0":
                pass


@asynccontextmanager
async def staged(connection: Connection, bandit: str, writer: Script = STAGE) -> AsyncIterator[Stage]:
    stage = Stage(connection, bandit, writer)
    try:
        yield stage
    finally:
        with suppress(Unavailable):  # it is then abandoned
            await _discard(connection, bandit, stage.name, stage.partitions)


async def discard_abandoned(connection: Connection) -> None:
    for bandit, stage in await Registry(connection).abandoned_stages():
        await _discard(connection, bandit, stage, MAX_PARTITIONS)


async def _discard(connection: Connection, bandit: str, stage: str, partitions: int) -> None:
    """Once the home's keys are gone it cannot be committed. If it had been, the partitions take theirs."""
    await connection.run(DELETE, staged_keys(bandit, HOME, stage))
    if await read_home(connection, bandit, "generation") == [stage.encode()]:
        await sync(connection, bandit)
    await on_each(
        range(partitions), lambda n: connection.run(DELETE, staged_keys(bandit, PARTITION, stage, n))
    )
    await Registry(connection).drop_stage(bandit, stage)


def transfer_lost() -> Unavailable:
    return Unavailable("The transfer stalled, or Redis lost it. Start it again.", code="transfer_lost")


def place_of(name: str) -> int:
    """Among the keys of its script, counted as Lua does."""
    return key_set_of(name).names.index(name) + 1


def entry_length(name: str) -> int:
    """The items in one entry of the key: a field and its value, a member and its score, or one alone."""
    return 2 if KEY_TYPES.get(name) in ("hash", "zset") else 1


def entries(name: str, items: list[bytes]) -> list[list[bytes]]:
    length = entry_length(name)
    return [items[start : start + length] for start in range(0, len(items), length)]
