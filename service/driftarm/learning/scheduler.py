"""Finds the bandits with work due, longest waiting first, and starts a visit to each."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from itertools import islice

from driftarm.bandits.copies import Swap
from driftarm.bandits.formats import OtherFormat, Unreadable
from driftarm.bandits.managing import Bandits
from driftarm.bandits.registry import Registry
from driftarm.learning.learner import Learner
from driftarm.learning.stream import LEASE_MS
from driftarm.learning.turns import Turns
from driftarm.redis.connection import Connection
from driftarm.runtime import metrics, tasks
from driftarm.runtime.copy_limit import CopyLimit, copy_size
from driftarm.runtime.errors import Unavailable
from driftarm.runtime.logs import is_due
from driftarm_policies.api.errors import NotFound

TICK_SECONDS = 0.02
MAX_VISITS = 32
MAX_WAKES_PER_TICK = 1_000
MAX_IDLE_MS = 30_000  # every bandit is visited this often, in case a worker died before it could wake one

log = logging.getLogger(__name__)


class Scheduler:
    def __init__(
        self,
        connection: Connection,
        copy_limit: CopyLimit,
        migrate: Callable[[str], Awaitable[None]],
        on_swap: Callable[[str, Swap], None],
        turns: Turns,
        *,
        learns: bool,
        max_backlog: int,
    ) -> None:
        """`migrate` is given any bandit that has another format.

        If `learns` is false, this only tells other workers' schedulers which bandits have work.
        """
        self._capacity = MAX_VISITS if learns else 0
        self._new_learner = partial(
            Learner, connection, turns=turns, max_backlog=max_backlog, on_swap=on_swap
        )
        self._connection, self._registry = connection, Registry(connection)
        self._woken: set[str] = set()
        self._visits: dict[str, asyncio.Task[None]] = {}
        self._learners: dict[str, Learner] = {}  # kept, with their copies, for their next visit
        self._copy_limit, self._migrate = copy_limit, migrate
        self._stopping = asyncio.Event()

    def wake(self, bandit: str) -> None:
        self._woken.add(bandit)

    def stop(self) -> None:
        """Make `run` return, once each visit has swapped its batch and handed over its lease."""
        self._stopping.set()

    async def run(self) -> None:
        while not self._stopping.is_set():
            if self._capacity or self._woken:
                with suppress(Unavailable):
                    await self._tick(self._capacity - len(self._visits))
            await asyncio.sleep(TICK_SECONDS)
        await asyncio.gather(*self._visits.values(), return_exceptions=True)  # which are reported already
        with suppress(Unavailable):
            await self._tick(0)

    async def _tick(self, most: int) -> None:
        # A visit in progress may end without seeing the new work, so its bandit stays woken until then.
        woken = set(islice(self._woken - self._visits.keys(), MAX_WAKES_PER_TICK))
        self._woken -= woken
        try:
            claim, claimed = await self._registry.claim(woken=woken, most=most, claim_ms=LEASE_MS)
        except Exception:
            self._woken |= woken
            raise
        for bandit in claimed:
            if bandit in self._visits:
                self.wake(bandit)
            else:
                self._visits[bandit] = tasks.spawn("learner", self._visit(bandit, claim))

    async def _visit(self, bandit: str, claim: int) -> None:
        kept = None
        try:
            learner = self._learners.get(bandit) or self._new_learner(bandit)
            snapshot_id = learner.copy and learner.copy.snapshot_id
            try:
                idle_ms = await learner.visit(self._stopping)
            except NotFound:
                return await Bandits(self._connection).delist(bandit)
            except OtherFormat:
                return await self._migrate(bandit)
            idle_ms = MAX_IDLE_MS if idle_ms is None else min(idle_ms, MAX_IDLE_MS)
            await self._registry.finish(bandit, claim=claim, idle_ms=idle_ms)
            kept = learner.copy
        except Unavailable as error:
            if is_due("learning is paused", bandit if isinstance(error, Unreadable) else ""):
                log.warning("Learning for %s is paused: %s", bandit, error.__cause__ or error)
            await asyncio.sleep(1)
            self.wake(bandit)
        except Exception:
            metrics.TASK_FAILURES.labels("learner").inc()
            log.exception("Learning for %s failed, and will be tried again.", bandit)
        finally:
            del self._visits[bandit]
            if not kept:
                self._drop(bandit)
            elif kept.snapshot_id != snapshot_id:  # a visit that finds nothing to learn is not a use
                self._learners[bandit] = learner
                self._copy_limit.hold(bandit, "learning", copy_size(kept.snapshot), self._drop)

    def _drop(self, bandit: str) -> None:
        self._learners.pop(bandit, None)
        self._copy_limit.release(bandit, "learning")
