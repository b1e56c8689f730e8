"""Whether Redis has room, and whether any learner is running."""

from typing import NamedTuple

from driftarm.store.connection import Connection
from driftarm.store.keys import HEARTBEAT, key


class Vitals(NamedTuple):
    now: float
    has_learner: bool
    is_full: bool


async def read_vitals(connection: Connection, bandit: str | None = None) -> Vitals:
    """On a cluster, a bandit's own node may be full while the registry's is not."""
    now, has_learner, is_full = await connection.run("vitals", [HEARTBEAT])
    if bandit and not is_full:
        *_, is_full = await connection.run("vitals", [key(bandit, "meta")])
    return Vitals(now / 1e6, bool(has_learner), bool(is_full))
