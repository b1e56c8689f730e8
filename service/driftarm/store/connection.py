"""The connection to Redis, and the running of scripts on it."""

import re
from collections.abc import Sequence
from functools import cache
from hashlib import sha1
from importlib.resources import files
from typing import Any

from redis.exceptions import NoScriptError, OutOfMemoryError, RedisClusterException, RedisError

from driftarm import metrics
from driftarm.errors import Unavailable, unknown_bandit
from driftarm.settings import RedisSettings
from driftarm.store.clients import client_for
from driftarm.store.keys import all_keys, bandit_keys

Argument = bytes | str | int | float


class Connection:
    def __init__(self, settings: RedisSettings, *, timeout_seconds: float = 2.0) -> None:
        self._redis: Any = client_for(settings, timeout_seconds)

    async def close(self) -> None:
        await self._redis.aclose()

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
        source, digest = _load(script)
        try:
            try:
                return await self._redis.evalsha(digest, len(keys), *keys, *arguments)
            except NoScriptError:
                return await self._redis.eval(source, len(keys), *keys, *arguments)
        except (RedisError, RedisClusterException, OSError) as error:
            if isinstance(error, OutOfMemoryError):
                failure = Unavailable("Redis is out of memory. Send this again later.", code="redis_full")
            else:
                failure = no_answer()
            metrics.REDIS_ERRORS.labels(failure.code).inc()
            raise failure from error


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
