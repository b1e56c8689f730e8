"""The connection to Redis, and the running of scripts on it."""

from collections.abc import Sequence
from functools import cache
from hashlib import sha1
from importlib.resources import files
from typing import Any

from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import NoScriptError, OutOfMemoryError, RedisError

from driftarm.errors import Unavailable
from driftarm.store.keys import bandit_keys

TIMEOUT_SECONDS = 2.0

Argument = bytes | str | int | float


class Connection:
    def __init__(self, url: str) -> None:
        # No retries: when a reply is lost, only the caller knows whether a second run is safe.
        pool = BlockingConnectionPool.from_url(
            url,
            retry=Retry(NoBackoff(), 0),
            timeout=TIMEOUT_SECONDS,
            socket_timeout=TIMEOUT_SECONDS,
            socket_connect_timeout=TIMEOUT_SECONDS,
            protocol=2,
        )
        self._redis = Redis.from_pool(pool)

    async def close(self) -> None:
        await self._redis.aclose()

    async def run_on_bandit(self, script: str, bandit: str, *arguments: Argument) -> Any:
        return await self.run(script, bandit_keys(bandit), *arguments)

    async def run(self, script: str, keys: Sequence[str], *arguments: Argument) -> Any:
        """Run `lua/<script>.lua`. Any failure of Redis is `Unavailable`."""
        source, digest = _load(script)
        redis: Any = self._redis
        try:
            try:
                return await redis.evalsha(digest, len(keys), *keys, *arguments)
            except NoScriptError:
                return await redis.eval(source, len(keys), *keys, *arguments)
        except OutOfMemoryError as error:
            raise Unavailable("Redis is out of memory. Send this again later.", code="redis_full") from error
        except (RedisError, OSError) as error:
            raise no_answer() from error


def no_answer() -> Unavailable:
    return Unavailable("Redis did not answer. Send this again unchanged.", code="redis_unavailable")


@cache
def _load(script: str) -> tuple[str, str]:
    """The script with the prelude spliced in below its `#!lua` line, and its SHA-1."""
    folder = files(__package__) / "lua"
    flags, body = (folder / f"{script}.lua").read_text("utf-8").split("\n", 1)
    source = "\n".join([flags, (folder / "prelude.lua").read_text("utf-8"), body])
    return source, sha1(source.encode(), usedforsecurity=False).hexdigest()
