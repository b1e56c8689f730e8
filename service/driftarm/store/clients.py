"""A client for one Redis server, for Redis Cluster, or for the master that Sentinel names."""

from typing import Any
from urllib.parse import unquote, urlsplit

from redis.asyncio import BlockingConnectionPool, Redis, RedisCluster, Sentinel
from redis.asyncio.connection import parse_url
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from driftarm.settings import RedisSettings

MAX_CONNECTIONS = 64


def client_for(settings: RedisSettings, timeout_seconds: float) -> Redis | RedisCluster:
    """Raises `ValueError` for a bad URL. Nothing connects until the first command."""
    options: dict[str, Any] = {
        # When a reply is lost, only the caller knows whether a second run is safe.
        "retry": Retry(NoBackoff(), 0),
        "socket_timeout": timeout_seconds,
        "socket_connect_timeout": timeout_seconds,
        "protocol": 2,
    }
    if (settings.cluster or settings.sentinels) and settings.url.startswith("unix:"):
        raise ValueError("Cluster and Sentinel need a redis:// or rediss:// URL.")
    if settings.cluster:
        # A node that is down must stop only the bandits that it holds.
        return RedisCluster.from_url(settings.url, require_full_coverage=False, **options)
    if settings.sentinels:
        return _master(settings, options)
    pool = BlockingConnectionPool.from_url(
        settings.url, timeout=timeout_seconds, max_connections=MAX_CONNECTIONS, **options
    )
    return Redis.from_pool(pool)


def _master(settings: RedisSettings, options: dict[str, Any]) -> Redis:
    """The URL's host is the master's name. The rest of it says how to talk to the master."""
    name = unquote(urlsplit(settings.url).netloc.rpartition("@")[2].partition(":")[0])  # keeps letter case
    given: dict[str, Any] = dict(parse_url(settings.url))
    for part in ("host", "port", "connection_class"):
        given.pop(part, None)
    sentinel = Sentinel([])
    short_timeouts: dict[str, Any] = options | {"socket_timeout": 0.5, "socket_connect_timeout": 0.5}
    sentinel.sentinels = [Redis.from_url(url, **short_timeouts) for url in settings.sentinels]
    given |= {"ssl": settings.url.startswith("rediss:"), "max_connections": 2**31}
    master: Redis = sentinel.master_for(name, **options | given)
    return master
