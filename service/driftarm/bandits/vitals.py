"""Whether Redis has room, and whether any learner is running."""

from typing import NamedTuple

from driftarm.bandits.partition import count_partitions, on_each
from driftarm.redis.connection import Connection
from driftarm.redis.keys import REGISTRY, REGISTRY_KEYS, key
from driftarm.redis.scripts import Script

VITALS, HEARTBEAT = Script("bandits/vitals"), REGISTRY_KEYS[REGISTRY.names.index("heartbeat")]


class Vitals(NamedTuple):
    now: float
    has_learner: bool
    is_full: bool


async def read_vitals(connection: Connection, bandit: str | None = None) -> Vitals:
    """On a cluster, a bandit's own nodes may be full while the registry's is not."""
    now, has_learner, is_full = await connection.run(VITALS, [HEARTBEAT])
    if bandit and not is_full:
        partitions = range(await count_partitions(connection, bandit))
        keys = [key(bandit, "meta"), *[key(bandit, "partition", number) for number in partitions]]
        replies = await on_each(range(len(keys)), lambda place: connection.run(VITALS, [keys[place]]))
        is_full = any(reply[-1] for reply in replies)
    return Vitals(now / 1e6, bool(has_learner), bool(is_full))
