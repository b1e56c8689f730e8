"""The names of the keys. A bandit's keys share one hash tag, so its scripts run on Redis Cluster.

    meta      hash    configuration, reward rules, stats, and three random marks: `token` changes with the
                      snapshot, `revision` with the configuration, and `generation` with a reset
    records   hash    decision id -> its ticket and rewards
    closing   zset    decision id -> deadline, for those learned when their window closes
    expiring  zset    decision id -> when its id is free again, for all others
    stream    stream  exactly what has been accepted and is not yet in the snapshot
    snapshot  hash    part -> bytes
    changes   zset    part -> the number of the swap that last changed it
    history   zset    recent token -> the number of its swap
    lease     string  the learner at work
    log       stream  the latest whole requests, and their outcomes
    recent    list    the latest actions chosen, until the timeline has them
    timeline  hash    period -> what happened in it
    imports   set     the marks of the batches that a warm start has sent

Creating, resetting or restoring a bandit deletes them all and mints every mark, so that neither an old ticket
nor a paused learner can reach the new one.
"""

import re
from functools import lru_cache

from driftarm_policies.protocol.errors import InvalidInput

NAME_PATTERN = "[A-Za-z0-9_-]{1,64}"

# No bandit can be named "*", so these collide with nothing.
REGISTRY = (
    b"driftarm:{*}:names",  # zset, in alphabetical order
    b"driftarm:{*}:schedule:2",  # zset: name -> when a learner should next visit
    b"driftarm:{*}:schedule",  # zset: the same, for replicas that know only format 1
    b"driftarm:{*}:reporter",  # string: the replica that reports the gauges
)

# In the order in which `lua/shared/bandit.lua` names them.
PARTS = (
    *("meta", "records", "closing", "expiring", "stream", "snapshot"),
    *("changes", "history", "lease", "log", "recent", "timeline", "imports"),
)

_NAME = re.compile(NAME_PATTERN)


@lru_cache(maxsize=4096)
def bandit_keys(name: str) -> tuple[bytes, ...]:
    return tuple(key(name, part) for part in PARTS)


def key(name: str, part: str) -> bytes:
    return f"driftarm:{{{check_name(name)}}}:{part}".encode()


def is_name(name: str) -> bool:
    return _NAME.fullmatch(name) is not None


def check_name(name: str) -> str:
    if not is_name(name):
        raise InvalidInput(f"The `bandit` name {name[:80]!r} must match {NAME_PATTERN}.", code="invalid_name")
    return name
