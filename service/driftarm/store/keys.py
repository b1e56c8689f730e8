"""The names of the keys. A bandit's keys share one hash tag, so its scripts run on Redis Cluster.

    meta      hash    configuration, reward rules, stats, and two random marks: `revision`, which changes
                      with the configuration, and `token`, which changes with the snapshot
    records   hash    decision id -> its ticket and rewards
    closing   zset    decision id -> deadline, for those learned when their window closes
    expiring  zset    decision id -> when its id is free again, for all others
    stream    stream  exactly what has been accepted and is not yet in the snapshot
    snapshot  hash    part -> bytes
    changes   zset    part -> the number of the swap that last changed it
    history   zset    recent token -> the number of its swap
    lease     string  the learner at work

Creating or resetting a bandit deletes them all and mints both marks, so that neither an old ticket nor a
paused learner can reach the new one.
"""

import re
from functools import lru_cache

from driftarm_policies.protocol.errors import InvalidInput

NAME_PATTERN = "[A-Za-z0-9_-]{1,64}"

# No bandit can be named "*", so these collide with nothing.
NAMES = "driftarm:{*}:names"  # zset, in alphabetical order
SCHEDULE = "driftarm:{*}:schedule"  # zset: name -> when a learner should next visit

# In the order in which `lua/prelude.lua` names them.
_PARTS = ("meta", "records", "closing", "expiring", "stream", "snapshot", "changes", "history", "lease")


@lru_cache(maxsize=4096)
def bandit_keys(name: str) -> tuple[str, ...]:
    return tuple(f"driftarm:{{{check_name(name)}}}:{part}" for part in _PARTS)


def is_name(name: str) -> bool:
    return re.fullmatch(NAME_PATTERN, name) is not None


def check_name(name: str) -> str:
    if not is_name(name):
        raise InvalidInput(f"The `bandit` name {name[:80]!r} must match {NAME_PATTERN}.", code="invalid_name")
    return name
