"""A worker: the store, the handlers and the learners of one process, and how they start and stop."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from driftarm.backup.transfer import restore
from driftarm.bandits.cache import SnapshotCache
from driftarm.bandits.configured import ConfiguredBandits
from driftarm.bandits.describing import BanditInfo, describe, survey
from driftarm.bandits.formats import OtherFormat
from driftarm.bandits.managing import Bandits, Options
from driftarm.bandits.preconditions import Precondition
from driftarm.bandits.receipts import Once
from driftarm.bandits.registry import Registry
from driftarm.bandits.staging import discard_abandoned
from driftarm.budgets.stored import BudgetList, list_budgets
from driftarm.catalogue.cache import ActionCache
from driftarm.dashboard.budget_gauges import BudgetGauges
from driftarm.join.by_key import Finder
from driftarm.join.calls import Replies
from driftarm.join.concluding import Conclusions
from driftarm.join.corrections import Corrections
from driftarm.join.decisions import Decisions
from driftarm.join.imports import Import, take_import
from driftarm.join.joiner import Joiner
from driftarm.join.rewards import Rewards
from driftarm.learning.outages import listen
from driftarm.learning.scheduler import Scheduler
from driftarm.learning.turns import Turns
from driftarm.migrations.in_redis import migrate, migrate_all
from driftarm.openfeature.flags import Flags
from driftarm.redis.connection import Clock, Connection
from driftarm.redis.inspection import Evicts, check_settings
from driftarm.runtime import tasks
from driftarm.runtime.admission import Admission
from driftarm.runtime.copy_limit import CopyLimit
from driftarm.runtime.errors import Unavailable
from driftarm.runtime.logs import is_due
from driftarm.runtime.metrics import Backlogs
from driftarm.runtime.names import check_name
from driftarm.runtime.settings import WorkerSettings
from driftarm.runtime.stopping import stop_replica
from driftarm_policies.api.messages import Acknowledgement
from driftarm_policies.config import BanditConfig

REPORTER_LEASE_MS = 75_000  # longer than Prometheus's default interval
WATCH_SECONDS = 1
STOP_SECONDS = 15  # a task that keeps failing must not keep the process alive

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, settings: WorkerSettings, clock: Clock | None = None) -> None:
        """With a `clock`, windows and schedules follow it, and not Redis's time."""
        self.settings = settings
        self.backup_connection = Connection(settings.redis, timeout_seconds=60, clock=clock)
        # A backup only reads, so it would never find out that its server is no longer the primary.
        self.connection = Connection(
            settings.redis, on_reconnect=self.backup_connection.reconnect, clock=clock
        )
        self._configured = ConfiguredBandits(self.connection, settings.bandits)
        self._registry = Registry(self.connection)
        copy_limit, admission = CopyLimit(settings.snapshot_cache_bytes), Admission(settings)
        self.cache = SnapshotCache(self.connection, copy_limit)
        self._scheduler = Scheduler(
            self.connection,
            copy_limit,
            self._migrate,
            self.cache.take_swap,
            Turns(admission.is_flooded, has_requests=settings.role != "learn"),
            learns=settings.role != "serve",
            max_backlog=settings.max_backlog,
        )
        self.bandits = Bandits(self.connection)
        self._budget_gauges = BudgetGauges(self.connection, self.cache)
        self.actions = ActionCache(self.connection, settings.action_cache_bytes)
        self.joiner = Joiner(self.connection, max_backlog=settings.max_backlog, on_reply=self._on_reply)
        self.rewards = Rewards(self.joiner, self.cache.__contains__)
        self._corrections = Corrections(self.connection, self.joiner, self.rewards)
        self.finder = Finder(self.cache, self.joiner, self.rewards, self._corrections)
        self.decisions = Decisions(
            self.connection,
            self.cache,
            self.actions,
            self.joiner,
            Conclusions(self.rewards, self._corrections, self.connection.time),
            admission,
            settings.decide_timeout_ms,
        )
        self.flags = Flags(self.connection, self.cache, self.decisions)
        self._prepared = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        preparing = tasks.supervise("start_up", self._prepare)
        await asyncio.wait([preparing], timeout=2)  # if Redis is late, start anyway, and be unready
        learning = tasks.supervise("scheduler", self._scheduler.run)
        watching = tasks.supervise("watchdog", self._watch)
        listening = tasks.supervise("listener", self._listen)
        correcting = tasks.supervise("corrections", self._corrections.keep_sending)
        try:
            yield
        finally:
            await tasks.cancel(preparing, watching, listening, correcting)
            await self.joiner.drain()
            self._scheduler.stop()
            await asyncio.wait([learning], timeout=STOP_SECONDS)
            with suppress(Unavailable):
                await self._registry.elect_reporter(self.settings.replica, lease_ms=0)
            await self.connection.close()
            await self.backup_connection.close()

    async def check_ready(self) -> None:
        """A worker that holds a snapshot can decide without Redis, so an outage leaves it ready."""
        if not self._prepared:
            raise Unavailable(
                "This worker has not reached Redis yet, or is migrating its data. See its log.",
                code="starting",
            )
        if not self.cache:
            await self._registry.names(limit=1)

    async def backlogs(self) -> Backlogs:
        """Each bandit's backlog, lag, lift and budgets. One replica reports them; others give zeros."""
        with suppress(Unavailable):
            if not await self._registry.elect_reporter(self.settings.replica, lease_ms=REPORTER_LEASE_MS):
                return Backlogs(dict.fromkeys(await self._registry.names(), (0, 0.0)))
            conditions, _ = await survey(self.connection)
            return Backlogs(
                {c.info.name: (c.info.stats.pending, c.lag_seconds) for c in conditions},
                lifts={c.info.name: c.lift for c in conditions if c.lift is not None},
                budgets=await self._budget_gauges.figures(conditions),
                exports={c.info.name: c.export_backlog for c in conditions if c.export_backlog is not None},
            )
        return Backlogs({})

    async def describe(self, name: str) -> BanditInfo:
        info = await describe(self.connection, name)
        if info.stats.pending:
            self._scheduler.wake(name)
        return info

    async def budgets(self, name: str) -> BudgetList:
        copy = await self.cache.get(name)
        return await list_budgets(self.connection, name, copy.config.rules, copy.snapshot.delays)

    async def put(self, name: str, config: BanditConfig, options: Options) -> tuple[BanditInfo, bool]:
        """Returns the bandit's description, and whether it was created."""
        created = await self.bandits.put(check_name(name), config, options)
        return await self._reconfigured(name), created

    async def patch(self, name: str, changes: dict[str, Any], options: Options) -> BanditInfo:
        await self.bandits.patch(check_name(name), changes, options)
        return await self._reconfigured(name)

    async def delete(self, name: str, precondition: Precondition) -> None:
        await self.bandits.delete(check_name(name), precondition)
        self.cache.drop(name)

    async def restart(self, name: str, once: Once) -> BanditInfo:
        await self.bandits.restart(name, once)
        self._scheduler.wake(name)
        return await describe(self.connection, name)

    async def take_import(self, name: str, batch: Import) -> Acknowledgement:
        receipt = await take_import(
            self.connection, self.cache, self.actions, name, batch, self.settings.max_backlog
        )
        self._scheduler.wake(name)
        return receipt

    async def restore(
        self, name: str, chunks: AsyncIterator[bytes], *, replace: bool
    ) -> tuple[BanditInfo, bool]:
        """Returns the bandit's description, and whether it was created."""
        created = await restore(self.backup_connection, name, chunks, replace=replace)
        self.cache.mark_stale(name)
        return await describe(self.connection, name), created

    async def _reconfigured(self, name: str) -> BanditInfo:
        self.cache.mark_stale(name)
        self._scheduler.wake(name)  # a shorter `log_days` leaves entries to trim
        return await describe(self.connection, name)

    def _on_reply(self, bandit: str, replies: Replies) -> None:
        self.cache.observe(bandit, replies.snapshot_id)
        self._scheduler.wake(bandit)

    async def _migrate(self, bandit: str) -> None:
        """For a bandit that another release has written since this worker started."""
        try:
            if self._prepared:
                await migrate(self.backup_connection, bandit)
        except OtherFormat as error:
            stop_replica(self.settings, str(error))

    async def _prepare(self) -> None:
        pause = 0.1
        while not self._prepared:
            try:
                # This comes first, since it gives up on a hung Redis sooner than a migration does.
                await check_settings(self.connection)
                await self.connection.look_for_replicas()
                await migrate_all(self.backup_connection)
                await self._configured.create_missing()
                # The last worker may have been killed before it could wake them.
                for name in await self._registry.names():
                    self._scheduler.wake(name)
                self._prepared = True
            except (OtherFormat, Evicts) as error:
                return stop_replica(self.settings, str(error))
            except Unavailable as error:
                if is_due("waiting for Redis"):
                    log.warning("Waiting for Redis: %s", error.__cause__ or error)
                await asyncio.sleep(pause := min(2 * pause, 2))

    async def _listen(self) -> None:
        if self.settings.role != "learn":
            await listen(self.connection)

    async def _watch(self) -> None:
        """Look for lost bandits, abandoned stages and replicas. On an idle worker, this finds a failover."""
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            if self._prepared:
                with suppress(Unavailable):  # the connection has logged and counted it
                    await self._configured.recreate_lost()
                    await self._configured.check_next()
                    await discard_abandoned(self.connection)
                    await self.connection.look_for_replicas()
