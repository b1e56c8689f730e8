"""The connection to Redis, and the running of scripts on it."""

import asyncio
import logging
import math
import random
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

from redis.exceptions import (
    MasterDownError,
    MaxConnectionsError,
    NoPermissionError,
    NoScriptError,
    OutOfMemoryError,
    ReadOnlyError,
    RedisClusterException,
    RedisError,
    ResponseError,
)

from driftarm.redis.clients import client_for, close_client, drop_connections, read_info, run_and_wait
from driftarm.redis.keys import keys_of
from driftarm.redis.replication import WAIT_MS, Primary, Replication
from driftarm.redis.scripts import Script
from driftarm.redis.stopwatch import Stopwatch
from driftarm.runtime import metrics
from driftarm.runtime.errors import Unavailable, unknown_bandit
from driftarm.runtime.logs import is_due
from driftarm.runtime.metrics import RedisCause
from driftarm.runtime.settings import RedisSettings

Argument = bytes | str | int | float
Clock = Callable[[], float]  # in seconds since 1970

BARRIER, READ_PRIMARY = Script("redis/barrier"), Script("redis/read_primary")
RECONNECT_SECONDS = 0.25  # the least time between two reconnections, while an address leads to a replica
MAX_POOL_PAUSE_SECONDS = 0.05

_EXPLANATIONS: dict[RedisCause, str] = {
    "redis_unavailable": "A call to Redis failed",
    "redis_full": "Redis is out of memory",
    "redis_read_only": "Redis is a read-only replica, so this worker is reconnecting",
    "redis_no_replicas": "Redis refuses writes, since it has fewer replicas than its min-replicas-to-write",
    "redis_unreplicated": f"No replica of Redis confirmed a write within {WAIT_MS:,} ms",
}
_FAILURES = RedisError, RedisClusterException, OSError

log = logging.getLogger(__name__)


class Connection:
    def __init__(
        self,
        settings: RedisSettings,
        *,
        timeout_seconds: float = 2.0,
        on_reconnect: Callable[[], Awaitable[None]] | None = None,
        clock: Clock | None = None,
    ) -> None:
        """With a `clock`, scripts take the time from it and not from Redis."""
        self._redis: Any = client_for(settings, timeout_seconds)
        self._timeout_seconds, self._on_reconnect = timeout_seconds, on_reconnect
        self._clock, self._may_reconnect_at = clock, 0.0
        self.replication, self.stopwatch = Replication(self._wait_for_replica), Stopwatch()
        self.failed_at = -math.inf  # by the monotonic clock

    def time(self) -> float:
        """By this process's clock, for what needs no call to Redis."""
        return (self._clock or time.time)()

    async def reconnect(self) -> None:
        """A demoted primary keeps its connections open, though its address now leads to another server."""
        if time.monotonic() < self._may_reconnect_at:
            return
        self._may_reconnect_at = time.monotonic() + RECONNECT_SECONDS
        with suppress(RedisError, OSError):  # a connection that does not close cleanly is dropped anyway
            await drop_connections(self._redis)
        if self._on_reconnect:
            await self._on_reconnect()

    async def close(self) -> None:
        await close_client(self._redis)

    async def run_on(self, bandit: str, script: Script, *arguments: Argument, partition: int = 0) -> Any:
        """Run a script on a bandit's keys. A reply of nil means that the bandit does not exist."""
        assert script.key_set, "the script has named keys"
        if (reply := await self.run(script, keys_of(bandit, script.key_set, partition), *arguments)) is None:
            raise unknown_bandit(bandit)
        return reply

    async def run(self, script: Script, keys: Sequence[bytes], *arguments: Argument) -> Any:
        """Any failure of Redis is `Unavailable`."""
        now = round(self._clock() * 1e6) if self._clock else b""
        self.stopwatch.allow_for(sum([len(each) for each in arguments if isinstance(each, bytes)]))
        try:
            return await self._evaluate(script, len(keys), *keys, *arguments, now)
        except _FAILURES as error:
            raise await self._failure(_cause_of(error), error) from error

    async def info(self, *sections: str) -> list[dict[str, Any]]:
        """The INFO of each primary. It is empty where a host forbids that."""
        try:
            return await read_info(self._redis, *sections)
        except ResponseError:
            return [{}]
        except _FAILURES as error:
            raise await self._failure(_cause_of(error), error) from error

    async def look_for_replicas(self) -> None:
        """So that a worker misses one that goes, even if it has yet to wait for it."""
        for info in await self.info("replication"):
            online = [
                each for each in info.values() if isinstance(each, dict) and each.get("state") == "online"
            ]
            self.replication.is_replicated(Primary(str(info.get("master_replid", "")).encode(), len(online)))

    async def confirm(self, key: bytes, primary: Primary) -> None:
        """Wait until a failover can lose nothing that this primary of the key now has."""
        if confirmation := self.replication.confirmation(key, primary):
            await asyncio.shield(confirmation)

    async def confirm_key(self, key: bytes) -> None:
        """The same, for whichever primary has the key now."""
        await self.confirm(key, Primary(*await self.run(READ_PRIMARY, [key])))

    async def _wait_for_replica(self, key: bytes, primary: Primary) -> None:
        try:
            reply, replicas = await run_and_wait(
                self._redis, BARRIER.source, f"{key.decode()}:barrier", WAIT_MS
            )
        except _FAILURES as error:
            if not (isinstance(error, NoPermissionError) or "unknown command" in str(error)):
                raise await self._failure(_cause_of(error), error) from error
            if is_due("WAIT is forbidden"):  # as it is by some managed services
                log.warning("Redis forbids WAIT, so a failover may lose the latest rewards: %s", error)
            return
        if not replicas or Primary(*reply).id != primary.id:
            raise await self._failure("redis_unreplicated")

    async def _failure(self, cause: RedisCause, error: Exception | None = None) -> Unavailable:
        self.failed_at = time.monotonic()
        metrics.REDIS_ERRORS.labels(cause).inc()
        if is_due(cause, type(error).__name__):
            log.warning("%s.%s", _EXPLANATIONS[cause], f" {type(error).__name__}: {error}" if error else "")
        if cause in ("redis_read_only", "redis_unreplicated"):  # there may be a new primary
            await self.reconnect()
        if cause in ("redis_read_only", "redis_unavailable"):
            return no_answer()
        return Unavailable(f"{_EXPLANATIONS[cause]}. Send this again unchanged.", code=cause)

    async def _evaluate(self, script: Script, *arguments: Argument) -> Any:
        pause, give_up_at = 0.001, time.monotonic() + self._timeout_seconds
        while True:
            try:
                try:
                    return await self._redis.evalsha(script.digest, *arguments)
                except NoScriptError:
                    return await self._redis.eval(script.source, *arguments)
            except MaxConnectionsError:
                # The pools of Cluster and Sentinel cannot wait for a free connection. Nothing has run yet.
                if time.monotonic() > give_up_at:
                    raise
            pause = min(2 * pause, MAX_POOL_PAUSE_SECONDS)
            await asyncio.sleep(random.uniform(pause / 2, pause))


def _cause_of(error: Exception) -> RedisCause:
    if isinstance(error, OutOfMemoryError):
        return "redis_full"
    if "NOREPLICAS" in str(error):
        return "redis_no_replicas"
    return "redis_read_only" if isinstance(error, ReadOnlyError | MasterDownError) else "redis_unavailable"


def no_answer() -> Unavailable:
    return Unavailable("Redis did not answer. Send this again unchanged.", code="redis_unavailable")
