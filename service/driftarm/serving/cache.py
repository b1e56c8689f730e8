"""A worker's copies of the bandits it decides for. Redis holds the truth; these only save fetching it."""

import asyncio
import time
from collections import OrderedDict

from driftarm.errors import Unavailable
from driftarm.store import snapshots
from driftarm.store.connection import Connection
from driftarm.store.snapshots import Copy
from driftarm_policies.protocol.errors import NotFound

MAX_CACHED_BANDITS = 1_024
TRUSTED_SECONDS = 0.05  # how long a copy is used unchecked, after Redis last confirmed it


class SnapshotCache:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._copies: OrderedDict[str, Copy] = OrderedDict()
        self._trusted_until: dict[str, float] = {}
        self._loading: dict[str, asyncio.Task[Copy]] = {}

    def __bool__(self) -> bool:
        return bool(self._copies)

    def __contains__(self, name: str) -> bool:
        return name in self._copies

    def trusted(self, name: str) -> Copy | None:
        """One that Redis has just confirmed. Use any copy before the next `await`: reloads take it apart."""
        return self._copies[name] if time.monotonic() < self._trusted_until.get(name, 0) else None

    async def get(self, name: str, deadline: float | None = None) -> Copy:
        """A fresh copy, or the one at hand if Redis takes half the time that is left until `deadline`."""
        if name in self._copies:
            patience = deadline and (deadline - asyncio.get_running_loop().time()) / 2
            try:
                await asyncio.wait_for(asyncio.shield(self._reload(name)), patience)
            except (Unavailable, TimeoutError):
                self._trust(name)  # for a moment, so that not every request has to find this out
        while name not in self._copies:
            await asyncio.shield(self._reload(name))
        return self._copies[name]

    def observe(self, name: str, token: bytes) -> None:
        """Take note of the token that Redis has just reported."""
        if copy := self._copies.get(name):
            if copy.token == token:
                self._trust(name)
            else:
                self._reload(name)

    def distrust(self, name: str) -> None:
        self._trusted_until.pop(name, None)

    def drop(self, name: str) -> None:
        self._copies.pop(name, None)
        self.distrust(name)

    def _trust(self, name: str) -> None:
        if name in self._copies:
            self._trusted_until[name] = time.monotonic() + TRUSTED_SECONDS
            self._copies.move_to_end(name)

    def _reload(self, name: str) -> asyncio.Task[Copy]:
        if name not in self._loading:
            self._loading[name] = task = asyncio.create_task(self._load(name))
            # A reload that nobody awaits may fail quietly: the next request tries again.
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
        return self._loading[name]

    async def _load(self, name: str) -> Copy:
        try:
            copy = await snapshots.load(self._connection, name, self._copies.get(name))
        except NotFound:
            self.drop(name)
            raise
        finally:
            del self._loading[name]
        self._copies[name] = copy
        self._trust(name)
        if len(self._copies) > MAX_CACHED_BANDITS:
            self.drop(next(iter(self._copies)))
        return copy
