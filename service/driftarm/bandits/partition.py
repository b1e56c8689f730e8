"""Keeping a bandit's partitions in step with its home.

On a cluster they cannot all change in one step. So the home decides, and each partition follows it: whoever
changes the home's revision calls `sync`, and whoever finds that a partition differs calls `follow`. A
decision is recorded only under its partition's revision, and a new generation empties a partition or
replaces it.

The first partition is told of the others before they are made, and goes after them. So none is forgotten.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeVar

from driftarm.bandits.configs import load_config
from driftarm.bandits.formats import Unreadable, check_format
from driftarm.bandits.placement import FIRST
from driftarm.redis.connection import Argument, Connection
from driftarm.redis.keys import HOME, PARTITION, key, keys_of, staged_keys
from driftarm.redis.scripts import Script
from driftarm.runtime.errors import unknown_bandit
from driftarm_policies.api.errors import NotFound
from driftarm_policies.config import BanditConfig

READ_FIELDS, FOLLOW = Script("bandits/read_fields"), Script("bandits/follow", PARTITION)
EVENT_COUNT, EVENT_TOTAL = "event_count:", "event_total:"  # each event has two fields, named with these
MAX_CONCURRENT_CALLS = 16  # so that a bandit with many partitions leaves connections free for decisions
START = b"0-0"  # the position in a stream from which nothing has been learned

Result = TypeVar("Result")

log = logging.getLogger(__name__)


async def on_each(partitions: Iterable[int], step: Callable[[int], Awaitable[Result]]) -> list[Result]:
    """One that fails stops none of the others. The first error is raised once they have all ended."""
    if len(numbers := list(partitions)) == 1:
        return [await step(numbers[0])]
    permits = asyncio.Semaphore(MAX_CONCURRENT_CALLS)

    async def permitted(number: int) -> Result:
        async with permits:
            return await step(number)

    steps = [asyncio.ensure_future(permitted(number)) for number in numbers]
    await asyncio.gather(*steps, return_exceptions=True)
    return [each.result() for each in steps]


async def sync(connection: Connection, bandit: str) -> None:
    """Raises `NotFound` if the bandit is gone, once its partitions have gone too."""
    exists = await _follow(connection, bandit, FIRST)
    [count] = await read_partition(connection, bandit, "most_partitions")
    await on_each(range(1, _count(count)), lambda number: _follow(connection, bandit, number))
    if not (exists or await _follow(connection, bandit, FIRST, is_last=True)):
        raise unknown_bandit(bandit)


async def follow(connection: Connection, bandit: str, partition: int, seen: bytes) -> bool:
    """`sync` for one partition, which had the revision `seen`, or none. Says whether that was out of date.

    Decisions wait for this, so it makes few calls. If the partition exists, it needs no other's node.
    """
    if not seen and partition != FIRST:
        await _follow(connection, bandit, FIRST)
    if not (revision := await _follow(connection, bandit, partition, seen)):
        await sync(connection, bandit)
    return revision != seen


async def _follow(
    connection: Connection, bandit: str, partition: int, seen: bytes | None = None, *, is_last: bool = False
) -> bytes:
    """Returns the revision, which is empty if the bandit has no such partition.

    The first partition is removed only if it `is_last`.
    """
    if seen is None:
        [seen] = await read_partition(connection, bandit, "revision", partition=partition)
    while True:
        # The home is read after the partition, so that the compare-and-set never takes that back in time.
        revision, generation, snapshot_id, stored_format, stored, position = await read_home(
            connection, bandit, "revision", "generation", "snapshot_id", "format", "config", "position"
        )
        config = _config(bandit, stored_format, stored) if revision not in (seen, b"") else None
        if config and partition >= config.partitions:
            revision = b""
        if revision == seen or (not revision and partition == FIRST and not is_last):
            return revision
        keys = (
            *keys_of(bandit, PARTITION, partition),
            *staged_keys(bandit, PARTITION, generation.decode(), partition),
        )
        settings = _settings(config) if config else ()
        seen, was_empty = await connection.run(
            FOLLOW, keys, seen, revision, generation, snapshot_id, *settings
        )
        if was_empty and positions(position, partition + 1)[partition] != START:
            message = "Redis has lost the open decisions, counts and log of %s (partition %d), not its model."
            log.error(message, bandit, partition)


async def count_partitions(connection: Connection, bandit: str) -> int:
    """As the first partition has it. It is 1 if there is no such bandit."""
    [count] = await read_partition(connection, bandit, "partitions")
    return _count(count)


def positions(stored: bytes, partitions: int) -> list[bytes]:
    """The learner's in each stream, from the home's `position`."""
    return [*stored.split(), *[START] * partitions][:partitions]


async def run_on_partition(
    connection: Connection, bandit: str, script: Script, *arguments: Argument, partition: int = FIRST
) -> Any:
    """`run_on`, for a partition that may not have been made yet."""
    try:
        return await connection.run_on(bandit, script, *arguments, partition=partition)
    except NotFound:
        await follow(connection, bandit, partition, b"")
    return await connection.run_on(bandit, script, *arguments, partition=partition)


async def confirm_bandit(connection: Connection, bandit: str, partitions: int = 1) -> None:
    """Wait until a failover can lose nothing of its keys, in at least so many partitions."""
    await connection.confirm_key(key(bandit, "meta"))
    numbers = range(max(await count_partitions(connection, bandit), partitions))
    await on_each(numbers, lambda number: connection.confirm_key(key(bandit, "partition", number)))


async def read_home(connection: Connection, bandit: str, *fields: str) -> list[bytes]:
    """Fields of the meta hash. One that is absent is empty."""
    return list(await connection.run(READ_FIELDS, keys_of(bandit, HOME)[:1], *fields))


async def read_partition(
    connection: Connection, bandit: str, *fields: str, partition: int = FIRST
) -> list[bytes]:
    return list(await connection.run(READ_FIELDS, keys_of(bandit, PARTITION, partition)[:1], *fields))


def _count(stored: bytes) -> int:
    return int(stored) if stored.isdigit() else 1


def _config(bandit: str, stored_format: bytes, stored: bytes) -> BanditConfig:
    check_format(bandit, stored_format)
    try:
        return load_config(stored)
    except ValueError as error:
        raise Unreadable(bandit, error) from None


def _settings(config: BanditConfig) -> tuple[int, int, Argument]:
    """The log's limits are in bytes, and in microseconds if there is one on age."""
    log_age = round(config.log_days * 86_400e6) if config.log_days else b""
    return config.partitions, round(config.log_megabytes * 1e6), log_age
