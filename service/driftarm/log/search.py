"""Finding one decision in the log, by its id."""

from typing import NamedTuple

from driftarm.bandits.partition import read_partition
from driftarm.log.pages import LogEntry, read_events
from driftarm.redis.connection import Connection
from driftarm.redis.keys import PARTITION
from driftarm.redis.scripts import Script

FIND_DECISION, FIND_REWARDS = Script("log/find_decision", PARTITION), Script("log/find_rewards", PARTITION)


class LoggedReward(NamedTuple):
    reward: float
    events: dict[str, float]


async def search_log(
    connection: Connection, bandit: str, decision_id: str, partition: int
) -> tuple[LogEntry, dict[int, LoggedReward]] | None:
    """The latest decision with this id, and its slots' rewards. None too if the log was trimmed meanwhile."""
    log_id, stored_end = await read_partition(connection, bandit, "log_id", "log_end", partition=partition)
    offset = end = int(stored_end or 0)
    values: list[bytes] = []
    while not values:
        offset, *values = await connection.run_on(
            bandit, FIND_DECISION, log_id, decision_id, offset, partition=partition
        )
        if offset < 0:
            return None
    entry, rewards, cursor = LogEntry.read(*values), dict[int, LoggedReward](), offset
    while 0 <= cursor < end and len(rewards) < len(entry.draw.actions):
        cursor, found = await connection.run_on(
            bandit, FIND_REWARDS, log_id, offset, cursor, partition=partition
        )
        rewards |= {
            int(slot): LoggedReward(float(value), read_events(events)) for slot, value, events in found
        }
    return (entry, rewards) if cursor >= 0 else None
