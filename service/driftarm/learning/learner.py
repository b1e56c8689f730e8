"""One bandit's learner: read the stream, learn, and swap the snapshot."""

import asyncio
import logging
import math
import time
from collections.abc import Callable

from driftarm.bandits import copies
from driftarm.bandits.checkpoints import Checkpoints
from driftarm.bandits.copies import BanditCopy, Swap
from driftarm.bandits.partition import sync
from driftarm.learning.backlog import Backlog, Entry, position_after
from driftarm.learning.batch import Batch, Read, read_chunk
from driftarm.learning.closing import reduce_due
from driftarm.learning.crowding import crowding_warning
from driftarm.learning.outages import BEAT_SECONDS, read_outages
from driftarm.learning.stream import LEASE_MS, Learned, Lease, Stream
from driftarm.learning.turns import Turns
from driftarm.lift.measuring import Measuring
from driftarm.lift.stored import refresh_summary
from driftarm.redis.connection import Connection
from driftarm.runtime import metrics
from driftarm.runtime.errors import Unavailable
from driftarm.runtime.logs import is_due
from driftarm_policies.api.errors import NotFound
from driftarm_policies.engine.learning import Progress
from driftarm_policies.join.delays import Outage
from driftarm_policies.storage.snapshots import MANIFEST, dump_snapshot

BATCH_SIZE = 10_000
BATCH_SECONDS = 0.5  # the most time spent learning before the result is stored
SECONDS_PER_PARTITION = 0.003  # between swaps at least, since each takes two calls to every partition
SWAP_INTERVAL_SECONDS, LONGEST_SWAP_INTERVAL = 0.04, 0.15
SWAP_BYTES_PER_SECOND = 4e6  # so a large snapshot is swapped less often: Redis must write each to disk
VISIT_SECONDS = 2.0  # the longest visit, so that other bandits get their turn
LEASE_RETRY_SECONDS = 0.1  # the wait after finding that another learner holds the lease

log = logging.getLogger(__name__)


class Learner:
    def __init__(
        self,
        connection: Connection,
        bandit: str,
        turns: Turns,
        max_backlog: int,
        on_swap: Callable[[str, Swap], None],
    ) -> None:
        # For each so many lessons that wait, a sampled zero stands for one more.
        self._sampling_step = max(max_backlog // 50, 1_000)
        self._connection, self._bandit, self._turns = connection, bandit, turns
        self._stream, self._on_swap = Stream(connection, bandit), on_swap
        self.copy: BanditCopy | None = None
        self._limit, self._interval = BATCH_SIZE, SWAP_INTERVAL_SECONDS
        self._per_second, self._last_turn = 1.0, 1  # in lessons
        self._crowded: set[str] = set()
        self._outages, self._outages_read_at = list[Outage](), -math.inf

    async def visit(self, stopping: asyncio.Event) -> int | None:
        """Learn while there is work. Returns the milliseconds until more is due, if any will be."""
        leave_at, lease = time.monotonic() + VISIT_SECONDS, await self._stream.renew()
        idle_ms: int | None = 0
        while lease:
            if time.monotonic() > leave_at or stopping.is_set():
                await self._stream.trim(lease)
                break
            if not (backlog := await self._stream.collect(lease, self._limit)):
                await sync(self._connection, self._bandit)
            elif backlog.entries or backlog.due:
                await reduce_due(self._connection, self._bandit, backlog.heads, lease.curve)
            elif lease.lift_due_ms == 0:
                await refresh_summary(self._connection, self._bandit)
            else:
                idle_ms = min(
                    (ms for ms in (backlog.idle_ms, lease.lift_due_ms) if ms is not None), default=None
                )
                break
            lease = await (
                self._learn(lease, backlog) if backlog and backlog.entries else self._stream.renew()
            )
        if not lease:
            await asyncio.sleep(LEASE_RETRY_SECONDS)
            return LEASE_MS
        await self._stream.renew(0)
        return idle_ms

    async def _learn(self, lease: Lease, backlog: Backlog) -> Lease | None:
        if lease.checkpoint_is_due:
            await self._take_checkpoint()
        # Learning changes the copy in place, so it is kept only if the swap is known to have succeeded.
        copy, self.copy, entries = self.copy, None, backlog.entries
        if copy is None or (copy.snapshot_id, copy.revision) != (lease.snapshot_id, lease.revision.decode()):
            copy = await copies.load(self._connection, self._bandit, copy)
            if copy.snapshot_id != lease.snapshot_id:
                self.copy = copy
                return await self._stream.renew()

        if time.monotonic() > self._outages_read_at + BEAT_SECONDS:
            self._outages_read_at = time.monotonic()
            self._outages = await read_outages(self._connection, self._bandit)
        outages = [lease.restored, *self._outages]
        most_weight = 1 + backlog.waiting // self._sampling_step
        batch = Batch(copy, backlog.traffic, outages, lease.rolled_back_at, most_weight)
        started = time.monotonic()
        try:
            learned = await self._fold(batch, lease, entries, started + BATCH_SECONDS)
        except (Unavailable, NotFound):  # which are no fault of any entry
            raise
        except Exception:
            return await self._isolate_failure(lease, entries)
        snapshot_id, renewed = await self._swap(lease, learned)
        if snapshot_id and learned.status:
            copy.snapshot_id, copy.manifest, self.copy = snapshot_id, learned.parts[MANIFEST], copy
            self._on_swap(self._bandit, Swap(lease.snapshot_id, snapshot_id, learned.parts))
            self._warn_of_crowding(learned.status.crowded_features)

        size = sum(map(len, learned.parts.values()))
        self._interval = min(max(SWAP_INTERVAL_SECONDS, size / SWAP_BYTES_PER_SECOND), LONGEST_SWAP_INTERVAL)
        self._interval = max(self._interval, SECONDS_PER_PARTITION * len(lease.positions))
        is_caught_up = backlog.is_all and learned.position == position_after(lease.positions, entries)
        if renewed and is_caught_up and time.monotonic() < started + self._interval:
            await self._stream.trim(renewed)
            await asyncio.sleep(started + self._interval - time.monotonic())
        self._limit = min(2 * self._limit, BATCH_SIZE)
        return renewed

    async def _fold(self, batch: Batch, lease: Lease, entries: list[Entry], swap_at: float) -> Learned:
        """Learn the first entries, until about the time `swap_at`."""
        copy, progress, breakdown, done = batch.copy, batch.progress, batch.breakdown, 0
        begun, measuring = list[Read](), Measuring(self._connection, self._bandit, copy)
        while begun or not done or (done < len(entries) and time.monotonic() < swap_at):
            if not begun:
                chunk = read_chunk(entries[done:])
                await measuring.take(chunk.observed)
                begun, done = chunk.to_learn, done + chunk.length
            async with self._turns.next() as seconds:
                # Lessons may suddenly be slower, so a turn is at most twice as many as the last.
                count = math.ceil(min(seconds * self._per_second, 2 * self._last_turn))
                began = time.monotonic()
                batch.learn(some := begun[:count])
                del begun[:count]
                if some:
                    self._per_second, self._last_turn = len(some) / (time.monotonic() - began), count
        lift, measured = measuring.finish(entries[done].time if entries[done:] else batch.traffic.time)
        return Learned(
            position_after(lease.positions, entries[:done]),
            progress,
            dump_snapshot(copy.snapshot, copy.manifest),
            copy.snapshot.status(copy.config.policy),
            breakdown.pack(lift),
            imported=round(breakdown.gains.get("imported", 0)),
            epoch=copy.rollout.epoch,
            measured=measured,
        )

    async def _isolate_failure(self, lease: Lease, entries: list[Entry]) -> Lease | None:
        """Halve the batch until the entry that fails is alone, and then set that one aside."""
        self._limit = max(len(entries) // 2, 1)
        if len(entries) > 1:
            return await self._stream.renew()
        log.exception(
            "A reward for %s cannot be learned, and is set aside: %.4000r", self._bandit, entries[0]
        )
        skipped = Learned(position_after(lease.positions, entries), Progress(set_aside=1))
        _, renewed = await self._swap(lease, skipped)
        return renewed

    async def _swap(self, lease: Lease, learned: Learned) -> tuple[bytes | None, Lease | None]:
        snapshot_id, renewed = await self._stream.swap(lease.snapshot_id, learned)
        if snapshot_id:
            metrics.count_learning(self._bandit, learned.progress)
            if learned.progress.skipped_zeros and is_due("sampling", self._bandit):
                log.warning(
                    "The learner of %s is behind, so it learns only a sample of the zeros.", self._bandit
                )
        return snapshot_id, renewed

    async def _take_checkpoint(self) -> None:
        try:
            await Checkpoints(self._connection, self._bandit).take_if_due()
        except Unavailable as error:  # on a full Redis, learning is what frees room
            log.warning("This hour's checkpoint of %s was not taken: %s", self._bandit, error)

    def _warn_of_crowding(self, crowded: list[str]) -> None:
        if new := [feature for feature in crowded if feature not in self._crowded]:
            log.warning("In %s: %s", self._bandit, crowding_warning(new))
        self._crowded = set(crowded)
