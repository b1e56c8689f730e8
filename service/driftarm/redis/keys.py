"""The names of the keys. A script runs on keys that share a hash tag, so that it works on Redis Cluster.

A bandit's **home**, `driftarm:{name}:`, has its configuration and what it has learned:

    meta         hash    the format, configuration, learner's stats and roll-out; the learner's `position`
                         in each stream; any `repartitioning`; and three random ids:
                           `generation`   changes when the bandit is created, reset or restored
                           `revision`     changes with that or the configuration; a + at its end means that
                                          there is a catalogue
                           `snapshot_id`  changes with each new snapshot
    snapshot     hash    part name -> bytes
    changes      zset    part name -> the number of the swap that last changed it
    history      zset    recent snapshot id -> the number of the swap that made it
    lease        string  the name of the learner at work
    timeline     hash    period -> what happened in it; and the latest marks and activity
    checkpoints  hash    id -> its description; and id/part -> that part of its snapshot
    cohorts      hash    when one starts -> what the measurement of lift has of its decisions
    units        hash    a unit's hash -> what that measurement remembers of it
    receipts     list    the replies to the latest changes that had an idempotency key

    catalogue       hash  its `version`, the oldest version kept (`floor`), and its size in bytes
    actions         hash  action id -> the action, as MessagePack
    action_ids      zset  the ids, in order
    action_changes  zset  version and id -> version, for each change that is kept
    old_actions     zset  for each such change: the id, the version, and the action that it replaced

Its **partitions**, `driftarm:{name:0}:` and so on, have the join. Each may be on another node:

    partition    hash    the three ids and the number of partitions, as last copied from the home; the log's
                         limits, id and end; and the counts of decisions and rewards
    records      hash    decision id -> its time, its offset in the log, its dictionary's id, and its record
    outcomes     hash    decision id -> its outcomes, if it has had any
    closing      zset    decision id -> its stratum, and when its window closes, if it must be reduced then
    expiring     zset    decision id -> when its id is free again, for all other decisions
    stream       stream  the lessons and visits that wait for the learner
    pins         zset    backup -> until when the stream keeps what has been learned, for its sake
    log          stream  the latest whole requests, and their rewards
    unit_log     zset    the requests that had a unit, and their rewards -> their decision's offset in the log
    unit_heads   zset    a unit's hash -> the offset of its latest decision
    recent       list    the latest actions chosen, until they are added to the timeline
    followers    hash    an export's name -> its offset in the log, and until when the log waits for it
    imports      zset    the id of a warm start's batch -> the millisecond in which it was queued
    restarts     list    as `receipts`, for restarts
    by_key       zset    in order, for each key of a decision: that, its time, its actions' tags, and its id;
                         and each unit with each of its sticky keys
    keys_of      hash    decision id -> its members of `by_key`, without the id

    sticky           hash  a sticky key's hash -> what it got; trial/slot -> what that has earned;
                           caps:unit -> the unit's exposures; id:decision -> 1, if its record is in the
                           first partition; and retry:key -> the decision that a reward has claimed
    dictionaries     hash  id -> the bytes against which some records were compressed
    sticky_ends      zset  for each of those two, when its fields may go
    dictionary_ends  zset

    budgets   hash  id -> the budget. These four are the first partition's, and outlive a reset.
    accounts  hash  id -> what has been drawn from it
    reviews   hash  id -> its pacing, as it was last worked out
    visits    hash  hour -> the requests that offered a budget

The **registry**, `driftarm:{*}:`, is shared by all bandits:

    names      zset    in alphabetical order
    schedule   zset    name -> when a learner should next visit
    reporter   string  the replica that reports the gauges
    deleted    zset    name -> when it was deleted on purpose; only the latest are kept
    heartbeat  string  it expires once no learner is running
    listening  string  when a worker that takes rewards last said so
    outages    hash    a bandit, or nothing for all of them -> the latest times when rewards went unheard
    stages     zset    a bandit and the name of its staged keys -> when those are abandoned
    losses     zset    name -> when Redis was found to lack it
    audit      zset    in order: a bandit, or * for all; the time of a change; and who made which

Only the lease, the reporter and the heartbeat have an expiry, since Redis may evict any key that has one.
"""

from functools import lru_cache
from typing import NamedTuple

from driftarm.runtime.names import check_name


class KeySet(NamedTuple):
    """Keys that share a hash tag. A script knows each by its name in capitals."""

    tag: str
    names: tuple[str, ...]

    def key(self, bandit: str, name: str, partition: int = 0) -> bytes:
        return f"driftarm:{{{self.tag.format(check_name(bandit), partition)}}}:{name}".encode()


HOME = KeySet(
    "{}",
    (
        *("meta", "snapshot", "changes", "history", "lease", "timeline", "checkpoints", "cohorts", "units"),
        *("receipts", "catalogue", "actions", "action_ids", "action_changes", "old_actions"),
    ),
)
PARTITION = KeySet(
    "{}:{}",
    (
        *("partition", "records", "outcomes", "closing", "expiring", "stream", "pins"),
        *("log", "unit_log", "unit_heads", "followers", "recent", "imports", "restarts", "by_key", "keys_of"),
        *("sticky", "sticky_ends", "dictionaries", "dictionary_ends"),
        *("budgets", "accounts", "reviews", "visits"),
    ),
)
REGISTRY = KeySet(
    "*",
    (
        "names",
        "schedule",
        "reporter",
        "deleted",
        "heartbeat",
        "listening",
        "outages",
        "stages",
        "losses",
        "audit",
    ),
)
REGISTRY_KEYS = tuple(f"driftarm:{{*}}:{name}".encode() for name in REGISTRY.names)


@lru_cache(maxsize=8_192)
def keys_of(bandit: str, key_set: KeySet, partition: int = 0) -> tuple[bytes, ...]:
    return tuple(key_set.key(bandit, name, partition) for name in key_set.names)


def staged_keys(bandit: str, key_set: KeySet, stage: str, partition: int = 0) -> tuple[bytes, ...]:
    """Where the keys' copies are, during a backup, a restore or a migration."""
    return tuple(key_set.key(bandit, f"staged:{stage}:{name}", partition) for name in key_set.names)


def key_set_of(name: str) -> KeySet:
    return HOME if name in HOME.names else PARTITION


def key(bandit: str, name: str, partition: int = 0) -> bytes:
    return key_set_of(name).key(bandit, name, partition)
