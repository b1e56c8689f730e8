"""The learner's side of a bandit: reading its streams under a lease, and swapping in what was learned.

The home keeps the position in each stream that its snapshot has reached, as a Kafka consumer does. So a
stream can be on another node, and be cut after the swap. Either node may fail over by itself. So an entry is
learned only once a replica has it, and cut only once a replica has the position.
"""

import math
import os
from collections import Counter
from itertools import chain
from secrets import token_hex
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from driftarm.bandits.configs import load_config
from driftarm.bandits.formats import FORMAT, OtherFormat, Unreadable
from driftarm.bandits.partition import START, on_each, positions
from driftarm.learning.backlog import Backlog, Entry, Head, Totals
from driftarm.lift.stored import Write, arguments_of
from driftarm.redis.connection import Connection
from driftarm.redis.keys import HOME, PARTITION, keys_of
from driftarm.redis.replication import Primary
from driftarm.redis.scripts import Script
from driftarm_policies.engine.learning import Progress
from driftarm_policies.engine.snapshot import Status
from driftarm_policies.join.delays import Curve, Outage
from driftarm_policies.storage.snapshots import Parts

RENEW, SWAP = Script("learning/renew", HOME), Script("learning/swap", HOME)
COLLECT = Script("learning/collect", PARTITION)
LEASE_MS = 3_000
MAX_BYTES = 4 * 2**20  # of entries that are read at once, and again of records

_load_totals = msgspec.msgpack.Decoder(Totals).decode


class Lease(NamedTuple):
    """The bandit's home, as the learner that holds its lease was last told."""

    revision: bytes
    snapshot_id: bytes
    positions: list[bytes]  # in each partition's stream
    leads: list[int]  # as `Curve.leads` gives them, in microseconds
    curve: Curve
    rolled_back_at: float  # in seconds
    restored: Outage  # from the time of its backup to that of the restore, if it had one
    checkpoint_is_due: int
    lift_due_ms: int | None  # until the summary of lift is out of date, if time alone will make it so
    primary: Primary


class Learned(Struct):
    """What a swap stores."""

    position: bytes  # of the last entry that it covers, in each stream
    progress: Progress
    parts: Parts = {}
    status: Status | None = None
    breakdown: bytes = b""
    imported: int = 0
    epoch: int = 0
    measured: list[Write] = []


class Stream:
    def __init__(self, connection: Connection, bandit: str) -> None:
        self._connection, self._bandit = connection, bandit
        self.learner = f"{os.getpid()} {token_hex(8)}"
        self._traffic = b""  # it is collected from the partitions, and goes to the home with the next call
        self._confirmed: list[bytes] = []  # the last positions that a replica is known to have
        self._waiting = Counter[int]()  # by partition

    async def renew(self, lease_ms: int = LEASE_MS) -> Lease | None:
        """None if another learner holds the lease. A length of 0 gives it up."""
        reply = await self._run_on_home(RENEW, lease_ms, FORMAT)
        if isinstance(reply, int):
            raise OtherFormat(self._bandit, reply)
        return self._lease(reply)

    async def collect(self, lease: Lease, limit: int) -> Backlog | None:
        """None if a partition has another revision than the lease.

        Each partition has an even share of the limit, and more by as much as was waiting there last time.
        """
        await self._confirm_position(lease)
        count, waiting = len(lease.positions), self._waiting

        async def read(number: int) -> Head | None:
            share = min(1 / count + waiting[number] / (waiting.total() + 1), 1)
            if (reply := await self._collect(lease, number, math.ceil(share * limit), share)) == b"stale":
                return None
            now, listed, is_all, due, its_waiting, idle_ms, totals, primary = reply
            if listed:
                await self._connection.confirm(keys_of(self._bandit, PARTITION, number)[0], Primary(*primary))
            entries = [Entry(id, lesson, number) for id, lesson in listed]
            idle_ms = None if idle_ms < 0 else idle_ms
            return Head(now, entries, bool(is_all), due, its_waiting, idle_ms, _load_totals(totals))

        if len(heads := [head for head in await on_each(range(count), read) if head]) < count:
            return None
        self._waiting = Counter({number: head.waiting for number, head in enumerate(heads)})
        self._traffic = msgspec.msgpack.encode((backlog := Backlog(heads, limit)).totals)
        return backlog

    async def trim(self, lease: Lease) -> None:
        """Cut what has been learned from the streams, and tell the workers of it. `collect` does so too."""
        await self._confirm_position(lease)
        await on_each(range(len(lease.positions)), lambda number: self._collect(lease, number, 0, 0))

    async def swap(self, built_on: bytes, learned: Learned) -> tuple[bytes | None, Lease | None]:
        """Returns the new snapshot id, unless `built_on` is no longer the current one; and the lease."""
        snapshot_id, progress = token_hex(8).encode(), learned.progress
        stats = {
            "learned": progress.learned,
            "reward_sum": progress.reward_sum,
            "estimated_regret": progress.estimated_regret,
            "imported": learned.imported,
            "set_aside": progress.set_aside,
            "skipped_zeros": progress.skipped_zeros,
            "restarts": sum(progress.restarts.values()),
        }
        restarts = {reason: count for reason, count in progress.restarts.items() if count}
        swapped, reply = await self._run_on_home(
            SWAP,
            LEASE_MS,
            built_on,
            snapshot_id,
            learned.position,
            msgspec.msgpack.encode({field: amount for field, amount in stats.items() if amount}),
            msgspec.json.encode(learned.status) if learned.status else b"",
            learned.breakdown,
            msgspec.json.encode(restarts) if restarts else b"",
            learned.epoch,
            3 * len(learned.measured),
            *arguments_of(learned.measured),
            *chain.from_iterable(learned.parts.items()),
        )
        return snapshot_id if swapped else None, self._lease(reply)

    async def _run_on_home(self, script: Script, lease_ms: int, *arguments: bytes | int) -> Any:
        traffic, self._traffic = self._traffic, b""
        return await self._connection.run_on(
            self._bandit, script, self.learner, lease_ms, traffic, *arguments
        )

    async def _confirm_position(self, lease: Lease) -> None:
        if set(lease.positions) != {START} and lease.positions != self._confirmed:
            await self._connection.confirm(keys_of(self._bandit, HOME)[0], lease.primary)
            self._confirmed = lease.positions

    async def _collect(self, lease: Lease, number: int, limit: int, share: float) -> Any:
        ids = lease.revision, lease.snapshot_id, lease.positions[number]
        return await self._connection.run_on(
            self._bandit, COLLECT, *ids, limit, round(share * MAX_BYTES), *lease.leads, partition=number
        )

    def _lease(self, reply: Any) -> Lease | None:
        if reply == b"leased":
            return None
        *ids, position, stored, status, rolled_back_at, restore, checkpoint_is_due, lift_due, primary = reply
        try:
            config, curve = load_config(stored), msgspec.json.decode(status, type=Status).delays
        except (ValueError, msgspec.DecodeError) as error:
            raise Unreadable(self._bandit, error) from None
        restored = restore[0] / 1e6, restore[1] / 1e6, 1.0
        return Lease._make(
            (
                *ids,
                positions(position, config.partitions),
                [round(lead * 1e6) for lead in curve.leads(config.rules.window)],
                curve,
                rolled_back_at / 1e6,
                restored,
                checkpoint_is_due,
                None if lift_due < 0 else lift_due,
                Primary(*primary),
            )
        )
