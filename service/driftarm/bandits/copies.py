"""Bringing a worker's copy of a bandit up to date."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar
from zlib import crc32

import msgspec

from driftarm.bandits.configs import load_config
from driftarm.bandits.formats import Unreadable, check_format
from driftarm.bandits.placement import Repartitioning
from driftarm.bandits.rollouts import load_rollout
from driftarm.redis.connection import Connection
from driftarm.redis.keys import HOME
from driftarm.redis.scripts import Script, pairs
from driftarm_policies.api.errors import InvalidInput
from driftarm_policies.config import BanditConfig
from driftarm_policies.engine.snapshot import Snapshot, first_snapshot
from driftarm_policies.rollout.measurement import Measurement
from driftarm_policies.rollout.state import Rollout
from driftarm_policies.storage.codec import UnknownFormat
from driftarm_policies.storage.snapshots import MANIFEST, Parts, load_snapshot, prepare_update

LOAD = Script("bandits/load", HOME)
LARGE_BYTES = 1_500_000

Result = TypeVar("Result")


@dataclass(slots=True)
class BanditCopy:
    """A worker's copy of a bandit, with the ids that Redis had for its configuration and snapshot."""

    config: BanditConfig
    revision: str
    snapshot: Snapshot[Any]
    snapshot_id: bytes
    manifest: bytes  # of the stored parts that `snapshot` equals
    rollout: Rollout
    repartitioning: Repartitioning
    measurement: Measurement | None = None  # only a learner reads it, once it has something to measure


class Swap(NamedTuple):
    """What a learner has stored."""

    built_on: bytes  # a snapshot id
    snapshot_id: bytes
    parts: Parts


async def load(
    connection: Connection, name: str, copy: BanditCopy | None = None, swap: Swap | None = None
) -> BanditCopy:
    """The bandit as it stands. The snapshot of `copy` is updated in place.

    Only what has changed is fetched: since that copy, or since a `swap` that was built on it.
    """
    since, known = copy.snapshot_id if copy else b"", Parts()
    if swap and swap.built_on == since:
        since, known = swap.snapshot_id, swap.parts
    reply = await connection.run_on(name, LOAD, since)
    stored_format, stored_config, revision, snapshot_id, whole, fields, rollout_fields, raised = reply
    check_format(name, stored_format)
    try:
        config, rollout = load_config(stored_config), load_rollout(*rollout_fields)
        parts = pairs(fields) if whole else known | pairs(fields)
        repartitioning = Repartitioning.read(raised)
        manifest = copy.manifest if copy and not whole and not parts else parts.get(MANIFEST, b"")
        if copy and not whole:
            snapshot = copy.snapshot
            if parts:
                (await _read(parts, partial(prepare_update, snapshot, parts, config.policy)))()
        elif parts:
            snapshot = await _read(parts, partial(load_snapshot, parts, config.policy))
        else:
            snapshot = first_snapshot(config.policy, crc32(snapshot_id))
    except (UnknownFormat, InvalidInput, msgspec.DecodeError) as error:
        raise Unreadable(name, error) from error
    return BanditCopy(config, revision.decode(), snapshot, snapshot_id, manifest, rollout, repartitioning)


async def _read(parts: Parts, reader: Callable[[], Result]) -> Result:
    """Large parts are read in a thread, so that requests are answered meanwhile."""
    return await asyncio.to_thread(reader) if sum(map(len, parts.values())) > LARGE_BYTES else reader()
