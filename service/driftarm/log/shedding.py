"""When Redis is full all the same, a log gives way to decisions and rewards. See `giving_way.lua` too."""

import asyncio
import logging
import time
from typing import NamedTuple

from driftarm.bandits.partition import count_partitions
from driftarm.bandits.registry import Registry
from driftarm.redis.connection import Connection
from driftarm.redis.keys import PARTITION
from driftarm.redis.scripts import Script
from driftarm.runtime import metrics
from driftarm.runtime.logs import is_due

SHED = Script("log/shed", PARTITION)
PAUSE_SECONDS = 2.0  # after finding that the logs cannot help

log = logging.getLogger(__name__)


class _Holding(NamedTuple):
    log_bytes: int
    excess_bytes: int
    holds_most: int


class LogShedder:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._lock = connection, asyncio.Lock()
        self._sheddings, self._paused_until = 0, 0.0

    async def make_room(self) -> bool:
        """Halve the largest log, unless that would not help. Say if it did.

        If one bandit holds most of the memory, no other's log is touched.
        """
        before = self._sheddings
        async with self._lock:
            if self._sheddings > before or time.monotonic() < self._paused_until:
                return self._sheddings > before
            found = {
                (name, number): _Holding(*await self._connection.run_on(name, SHED, 0, partition=number))
                for name in await Registry(self._connection).names()
                for number in range(await count_partitions(self._connection, name))
            }
            found = {where: each for where, each in found.items() if each.holds_most} or found
            logged = sum(each.log_bytes for each in found.values())
            if logged <= max([0, *(each.excess_bytes for each in found.values())]):
                self._paused_until = time.monotonic() + PAUSE_SECONDS
                return False
            name, number = max(found, key=found.__getitem__)
            report_shedding(name, await self._connection.run_on(name, SHED, 1, partition=number))
            self._sheddings += 1
            return True


def report_shedding(bandit: str, size: int) -> None:
    metrics.LOG_SHEDDINGS.inc()
    if is_due("shed a log", bandit):
        log.warning(
            "Redis is nearly full, so the oldest %.1f MB of the log of %s were dropped. "
            "Raise maxmemory, or lower `log_megabytes`.",
            size / 1e6,
            bandit,
        )
