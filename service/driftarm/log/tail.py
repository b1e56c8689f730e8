"""The newest decisions in a bandit's log. They are taken without their rewards, which may be weeks away."""

from driftarm.bandits.partition import count_partitions
from driftarm.catalogue.versions import VersionGone
from driftarm.log.pages import MAX_STORED_BYTES_A_PAGE, LogEntry, fill_in, joined
from driftarm.redis.connection import Connection
from driftarm.redis.keys import PARTITION
from driftarm.redis.scripts import Script
from driftarm_policies.offers.logged import LoggedDecision

READ_LATEST = Script("log/read_latest", PARTITION)
MAX_STEPS, MAX_REQUEST_BYTES = 64, 2**20
NEWEST: int | str = "+"


async def latest_decisions(connection: Connection, bandit: str, count: int) -> list[LoggedDecision]:
    """Up to `count` of them, oldest first, each with a reward of 0. Large ones are fewer."""
    decisions, filled = list[LoggedDecision](), 0
    for number, entry in enumerate(await _latest_entries(connection, bandit, count)):
        if filled > MAX_STORED_BYTES_A_PAGE:
            break
        logged = joined(entry, number % len(entry.draw.actions), 0.0)  # pages stand for each slot by turns
        try:
            filled += await fill_in(connection, bandit, entry.version, logged) if entry.version else 0
        except VersionGone:
            continue
        decisions.append(logged)
    return decisions[::-1]


async def _latest_entries(connection: Connection, bandit: str, count: int) -> list[LogEntry]:
    """Newest first. Ids are spread at random, so one partition stands for all if it has enough."""
    found: list[list[bytes]] = []
    left, offset = [*range(await count_partitions(connection, bandit))], NEWEST
    for _ in range(MAX_STEPS):
        offset, passed = await connection.run_on(bandit, READ_LATEST, offset, partition=left[0])
        found += passed
        if offset == -1:
            left, offset = left[1:], NEWEST
        if not left or len(found) >= count or sum(len(each[-1]) for each in found) > MAX_REQUEST_BYTES:
            break
    return [LogEntry.read(*values) for values in found[:count]]
