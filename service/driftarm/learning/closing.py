"""Reducing the records that have fallen due, which is how silence comes to be learned."""

import msgspec

from driftarm.bandits.partition import on_each
from driftarm.join.calls import MAX_CALLS, Attached, append_call, run_calls
from driftarm.join.records import Seen
from driftarm.learning.backlog import Head
from driftarm.redis.connection import Connection
from driftarm.redis.keys import PARTITION
from driftarm.redis.scripts import Script
from driftarm.runtime.yielding import yielding
from driftarm_policies.join.delays import Curve
from driftarm_policies.join.reducer import reduce

CLOSE, DISCARD = Script("learning/close", PARTITION), Script("learning/discard", PARTITION)


async def reduce_due(connection: Connection, bandit: str, heads: list[Head], curve: Curve) -> None:
    """A record that has changed meanwhile is left for the next time."""
    busy = [number for number, head in enumerate(heads) if head.due]
    await on_each(busy, lambda number: _reduce(connection, bandit, number, heads[number], curve))


async def _reduce(connection: Connection, bandit: str, partition: int, head: Head, curve: Curve) -> None:
    calls: list[Attached] = []
    async for decision_id, stratum, *stored in yielding(head.due):
        try:
            age = (seen := Seen.read(*stored)).age(head.now)
            reduction = reduce(seen.record, seen.outcomes, age, writes_off=curve.is_due(stratum, age))
            calls.append(append_call(decision_id.decode(), seen, reduction))
        except (
            msgspec.DecodeError,
            LookupError,
            AssertionError,
        ):  # one damaged record must not stop the rest
            await connection.run_on(bandit, DISCARD, decision_id, stored[0], partition=partition)
    for start in range(0, len(calls), MAX_CALLS):
        await run_calls(connection, bandit, partition, calls[start : start + MAX_CALLS], 0, CLOSE)
