"""A worker: the store, the handlers and the learners of one process, and how they start and stop."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from driftarm.backup.transfer import restore
from driftarm.budget import CopyBudget
from driftarm.errors import Unavailable
from driftarm.learning.scheduler import Scheduler
from driftarm.metrics import Backlogs
from driftarm.serving.decisions import Decisions
from driftarm.serving.imports import Import, take_import
from driftarm.settings import WorkerSettings
from driftarm.store.bandits import BanditInfo, Bandits
from driftarm.store.connection import Connection
from driftarm.store.keys import check_name
from driftarm.store.registry import Registry
from driftarm_policies.config import BanditConfig
from driftarm_policies.protocol.messages import DEFAULT_BANDIT, Acknowledgement

REPORTER_LEASE_MS = 75_000  # longer than Prometheus's default interval

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, settings: WorkerSettings) -> None:
        self.settings = settings
        self.connection = Connection(settings.redis)
        self.backup_connection = Connection(settings.redis, timeout_seconds=60)
        self._registry = Registry(self.connection)
        budget = CopyBudget(settings.snapshot_cache_bytes)
        self._scheduler = Scheduler(self.connection, budget, learns=settings.role != "serve")
        self.bandits = Bandits(self.connection)
        self.decisions = Decisions(self.connection, settings, budget, self._scheduler.wake)
        self._prepared = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        preparing = asyncio.create_task(self._prepare())
        await asyncio.wait([preparing], timeout=2)  # if Redis is late, start anyway, and be unready
        learning = asyncio.create_task(self._scheduler.run())
        try:
            yield
        finally:
            preparing.cancel()
            await self.decisions.joiner.drain()
            self._scheduler.stop()
            await learning
            with suppress(Unavailable):
                await self._registry.elect_reporter(self.settings.replica, lease_ms=0)
            await self.connection.close()
            await self.backup_connection.close()

    async def check_ready(self) -> None:
        """A worker that holds a snapshot can decide without Redis, so an outage leaves it ready."""
        if not self._prepared:
            raise Unavailable("This worker has not reached Redis yet. Check --redis-url.", code="starting")
        if not self.decisions.cache:
            await self._registry.names(limit=1)

    async def backlogs(self) -> Backlogs:
        """Each bandit's backlog and lag. Only one replica reports them, and the others give zeros."""
        with suppress(Unavailable):
            if not await self._registry.elect_reporter(self.settings.replica, lease_ms=REPORTER_LEASE_MS):
                return Backlogs(dict.fromkeys(await self._registry.names(), (0, 0.0)))
            conditions, _ = await self.bandits.survey()
            return Backlogs({c.info.name: (c.info.stats.pending, c.lag_seconds) for c in conditions})
        return Backlogs({})

    async def describe(self, name: str) -> BanditInfo:
        info = await self.bandits.describe(name)
        if info.stats.pending:
            self._scheduler.wake(name)
        return info

    async def put(self, name: str, config: BanditConfig, *, reset: bool) -> tuple[BanditInfo, bool]:
        """Returns the bandit's description, and whether it was created."""
        created = await self.bandits.put(check_name(name), config, reset=reset)
        self.decisions.cache.mark_stale(name)
        return await self.bandits.describe(name), created

    async def delete(self, name: str) -> None:
        await self.bandits.delete(name)
        self.decisions.cache.drop(name)

    async def restart(self, name: str) -> BanditInfo:
        await self.bandits.restart(name)
        self._scheduler.wake(name)
        return await self.bandits.describe(name)

    async def take_import(self, name: str, batch: Import) -> Acknowledgement:
        receipt = await take_import(self.connection, self.decisions, name, batch, self.settings.max_backlog)
        self._scheduler.wake(name)
        return receipt

    async def restore(
        self, name: str, chunks: AsyncIterator[bytes], *, replace: bool
    ) -> tuple[BanditInfo, bool]:
        """Returns the bandit's description, and whether it was created."""
        created = await restore(self.backup_connection, name, chunks, replace=replace)
        self.decisions.cache.mark_stale(name)
        return await self.bandits.describe(name), created

    async def _prepare(self) -> None:
        pause = 0.1
        while not self._prepared:
            try:
                await self._create_missing_bandits()
                # The last worker may have been killed before it could wake them.
                for name in await self._registry.names():
                    self._scheduler.wake(name)
                with suppress(Unavailable):  # some hosts forbid INFO
                    for risk in await self._registry.risks():
                        log.warning("%s", risk)
                self._prepared = True
            except Unavailable as error:
                log.warning("Waiting for Redis: %s", error.__cause__ or error)
                await asyncio.sleep(pause := min(2 * pause, 2))

    async def _create_missing_bandits(self) -> None:
        for name, fields in self.settings.bandits.items():
            config = BanditConfig.parse(fields)
            created = await self.bandits.create(name, config)
            if not created and (await self.bandits.describe(name)).config != config.model_dump():
                log.warning(
                    "The bandit %s differs from --config, and is left as it is. PUT replaces it.", name
                )
        await self.bandits.create(DEFAULT_BANDIT, BanditConfig())
