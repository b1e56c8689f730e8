"""A worker's copies of the bandits it decides for. They save fetching the snapshot from Redis."""

import asyncio
import math
import time

from driftarm.bandits import copies
from driftarm.bandits.copies import BanditCopy, Swap
from driftarm.redis.connection import Connection
from driftarm.runtime import tasks
from driftarm.runtime.copy_limit import CopyLimit, copy_size
from driftarm.runtime.errors import Unavailable
from driftarm_policies.api.errors import NotFound

FRESH_SECONDS = 0.05  # how long a copy is used unchecked, after Redis last confirmed it


class SnapshotCache:
    def __init__(self, connection: Connection, copy_limit: CopyLimit) -> None:
        self._connection, self._copy_limit = connection, copy_limit
        self._copies: dict[str, BanditCopy] = {}
        self._fresh_until: dict[str, float] = {}
        self._loading: dict[str, asyncio.Task[BanditCopy]] = {}

    def __bool__(self) -> bool:
        return bool(self._copies)

    def __contains__(self, name: str) -> bool:
        return name in self._copies

    def if_fresh(self, name: str) -> BanditCopy | None:
        """The copy, if Redis has just confirmed that it is current.

        Finish with any copy before the next `await`, because a reload changes it in place.
        """
        return self._copies[name] if time.monotonic() < self._fresh_until.get(name, 0) else None

    async def current(self, name: str, deadline: float = math.inf) -> BanditCopy:
        return self.if_fresh(name) or await self.get(name, deadline)

    async def get(self, name: str, deadline: float = math.inf) -> BanditCopy:
        """A current copy, or the cached one if Redis takes over half the time left until `deadline`."""
        if name in self._copies:
            stopwatch = self._connection.stopwatch
            try:
                await stopwatch.wait(self._reload(name), stopwatch.halfway_to(deadline))
            except (Unavailable, TimeoutError):
                self._mark_fresh(name)  # so that the next requests do not all wait for Redis too
        if name not in self._copies:
            loaded = await asyncio.shield(self._reload(name))
            return self._copies.get(name, loaded)  # another bandit may have pushed it out already
        return self._copies[name]

    def observe(self, name: str, snapshot_id: bytes) -> None:
        """Compare the snapshot id that Redis has just reported with the copy's, and reload if it differs."""
        if copy := self._copies.get(name):
            if copy.snapshot_id == snapshot_id:
                self._mark_fresh(name)
            else:
                self._reload(name)

    def take_swap(self, name: str, swap: Swap) -> None:
        """From this worker's own learner, so that no request waits while Redis sends it back."""
        if self.if_fresh(name):
            self._reload(name, swap)

    def mark_stale(self, name: str) -> None:
        self._fresh_until.pop(name, None)

    def drop(self, name: str) -> None:
        self._copies.pop(name, None)
        self._copy_limit.release(name, "deciding")
        self.mark_stale(name)

    def _mark_fresh(self, name: str) -> None:
        if name in self._copies:
            self._fresh_until[name] = time.monotonic() + FRESH_SECONDS
            self._copy_limit.touch(name, "deciding")

    def _reload(self, name: str, swap: Swap | None = None) -> asyncio.Task[BanditCopy]:
        if name not in self._loading:
            self._loading[name] = tasks.spawn("reload", self._load(name, swap))
        return self._loading[name]

    async def _load(self, name: str, swap: Swap | None) -> BanditCopy:
        try:
            copy = await copies.load(self._connection, name, self._copies.get(name), swap)
        except NotFound:
            self.drop(name)
            raise
        finally:
            del self._loading[name]
        self._copies[name] = copy
        self._copy_limit.hold(name, "deciding", copy_size(copy.snapshot), self.drop)
        self._mark_fresh(name)
        return copy
