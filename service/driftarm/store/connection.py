"""The connection to Redis, and the running of scripts on it."""

import asyncio
import logging
import random
import re
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import cache
from hashlib import sha1
from importlib.resources import files
from typing import Any

from redis.exceptions import (
    MasterDownError,
    MaxConnectionsError,
    NoScriptError,
    OutOfMemoryError,
    ReadOnlyError,
    RedisClusterException,
    RedisError,
)

from driftarm import metrics
from driftarm.errors import Unavailable, unknown_bandit
from driftarm.logs import is_due
from driftarm.metrics import RedisCause
from driftarm.settings import RedisSettings
from driftarm.store.clients import client_for, close_client, drop_connections
from driftarm.store.keys import all_keys, bandit_keys

Argument = bytes | str | int | float

RECONNECT_SECONDS = 0.25  # the least time between two reconnections, while an address leads to a replica
MAX_POOL_PAUSE_SECONDS = 0.05

_EXPLANATIONS: dict[RedisCause, str] = {
    "redis_unavailable": "A call to Redis failed",
    "redis_full": "Redis is out of memory",
    "redis_read_only": "Redis is a read-only replica, so this worker is reconnecting",
}

log = logging.getLogger(__name__)


class Connection:
    def __init__(
        self,
        settings: RedisSettings,
        *,
        timeout_seconds: float = 2.0,
        on_reconnect: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        self._redis: Any = client_for(settings, timeout_seconds)
        self._timeout_seconds, self._on_reconnect = timeout_seconds, on_reconnect
        self._may_reconnect_at = 0.0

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

    async def run_on_bandit(self, script: str, bandit: str, *arguments: Argument) -> Any:
        """Run a script on a bandit's keys. A reply of nil means that the bandit does not exist."""
        reply = await self.run(script, bandit_keys(bandit), *arguments)
        if reply is None:
            raise unknown_bandit(bandit)
        return reply

    async def run_on_all(self, script: str, bandit: str, *arguments: Argument) -> Any:
        """`run_on_bandit`, with the keys of the catalogue too."""
        reply = await self.run(script, all_keys(bandit), *arguments)
        if reply is None:
            raise unknown_bandit(bandit)
        return reply

    async def run(self, script: str, keys: Sequence[bytes], *arguments: Argument) -> Any:
        """Run `lua/<script>.lua`. Any failure of Redis is `Unavailable`."""
        try:
            return await self._evaluate(script, len(keys), *keys, *arguments)
        except (RedisError, RedisClusterException, OSError) as error:
            cause = _cause_of(error)
            metrics.REDIS_ERRORS.labels(cause).inc()
            if is_due(cause, type(error).__name__):
                log.warning("%s. %s: %s", _EXPLANATIONS[cause], type(error).__name__, error)
            if cause == "redis_full":
                raise Unavailable("Redis is out of memory. Send this again later.", code=cause) from error
            if cause == "redis_read_only":
                await self.reconnect()
            raise no_answer() from error

    async def _evaluate(self, script: str, *arguments: Argument) -> Any:
        source, digest = _load(script)
        pause, give_up_at = 0.001, time.monotonic() + self._timeout_seconds
        while True:
            try:
                try:
                    return await self._redis.evalsha(digest, *arguments)
                except NoScriptError:
                    return await self._redis.eval(source, *arguments)
            except MaxConnectionsError:
                # The pools of Cluster and Sentinel cannot wait for a free connection. Nothing has run yet.
                if time.monotonic() > give_up_at:
                    raise
            pause = min(2 * pause, MAX_POOL_PAUSE_SECONDS)
            await asyncio.sleep(random.uniform(pause / 2, pause))


def _cause_of(error: Exception) -> RedisCause:
    if isinstance(error, OutOfMemoryError):
        return "redis_full"
    return "redis_read_only" if isinstance(error, ReadOnlyError | MasterDownError) else "redis_unavailable"


def no_answer() -> Unavailable:
    return Unavailable("Redis did not answer. Send this again unchanged.", code="redis_unavailable")


@cache
def _load(script: str) -> tuple[str, str]:
    """The script, and its SHA-1."""
    source = _source(script)
    return source, sha1(source.encode(), usedforsecurity=False).hexdigest()


def _source(script: str) -> str:
    """Redis has no `require`, so each line `-- include x` is replaced by `lua/shared/x.lua`."""
    text = (files(__package__) / f"lua/{script}.lua").read_text("utf-8")
    return re.sub(r"(?m)^-- include (\w+)$", lambda line: _source(f"shared/{line[1]}"), text)
