"""Promoting a model: one bandit takes what another had learned, and nothing else, from its backup.

It is a rollback to a checkpoint that is made from the file, so it can be undone in the same way.
"""

import asyncio
from collections.abc import AsyncIterator

from driftarm.backup.contents import Checker
from driftarm.backup.transfer import checked_sections
from driftarm.bandits.checkpoints import Checkpoints, RolledBack
from driftarm.bandits.partition import read_partition
from driftarm.bandits.receipts import Once
from driftarm.redis.connection import Connection
from driftarm_policies.api.errors import Conflict
from driftarm_policies.offers.offer import check_vector_length
from driftarm_policies.storage.snapshots import load_snapshot


async def promote(connection: Connection, bandit: str, chunks: AsyncIterator[bytes]) -> RolledBack:
    checker, checkpoints = Checker(), Checkpoints(connection, bandit)
    async for _ in checked_sections(chunks, checker):
        pass  # the checker keeps the snapshot, which is all that is wanted
    config, _ = await asyncio.to_thread(checker.finish)
    if not checker.snapshot:
        raise Conflict("The bandit in this backup had learned nothing.", code="nothing_learned")
    snapshot = await asyncio.to_thread(load_snapshot, checker.snapshot, config.policy)
    [length] = await read_partition(connection, bandit, "vector_length")
    check_vector_length(snapshot.counters.vector_length, int(length or 0))
    added = await checkpoints.add(config, checker.snapshot, snapshot.status(config.policy))
    return RolledBack(added, await checkpoints.roll_back(added, Once()))
