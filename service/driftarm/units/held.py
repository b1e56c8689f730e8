"""Finding and erasing one unit. Both follow indexes, so their cost does not grow with the log."""

from contextlib import suppress
from operator import itemgetter

from msgspec import Struct

from driftarm.bandits.partition import count_partitions, on_each, read_home, run_on_partition
from driftarm.bandits.placement import FIRST
from driftarm.budgets.ledgers import CAPS, load_exposures
from driftarm.join.lookup import FoundDecision, Logged, look_up
from driftarm.lift.measuring import READ_UNITS
from driftarm.redis.connection import Connection
from driftarm.redis.keys import HOME, PARTITION
from driftarm.redis.scripts import Script
from driftarm_policies.api.errors import NotFound
from driftarm_policies.api.units import Erased
from driftarm_policies.join.keys import unit_key
from driftarm_policies.rollout.groups import place_of, salted

FIND, ERASE = Script("units/find", PARTITION), Script("units/erase", PARTITION)
LEAVE_LIFT = Script("units/leave_lift", HOME)
MAX_LISTED, MAX_COUNTED = 100, 1_000


class HeldUnit(Struct):
    """Its latest 100 decisions, newest first. `total` and `sticky_keys` stop counting at about 1,000.

    `exposures` are what its frequency caps count. `in_lift` says whether lift remembers when it last came.
    """

    decisions: list[FoundDecision]
    total: int
    sticky_keys: int
    exposures: int
    in_lift: bool


async def find_unit(connection: Connection, bandit: str, unit: str) -> HeldUnit:
    [salt] = await read_home(connection, bandit, "salt")
    replies = await on_each(
        range(await count_partitions(connection, bandit)),
        lambda number: run_on_partition(
            connection, bandit, FIND, *_keys(unit, salt), MAX_COUNTED, partition=number
        ),
    )
    listed: list[tuple[int, bytes, Logged | None]] = []
    for number, (logged, open_ids, open_times, _, _) in enumerate(replies):
        listed += [(int(time), id, Logged(number, offset)) for id, offset, time in logged]
        logged_ids = {id for id, _, _ in logged}
        listed += [(t, id, None) for id, t in zip(open_ids, open_times, strict=True) if id not in logged_ids]
    decisions = []
    for _, decision_id, at in sorted(listed, key=itemgetter(0), reverse=True)[:MAX_LISTED]:
        with suppress(NotFound):  # it has been trimmed meanwhile
            decisions.append(await look_up(connection, bandit, decision_id.decode(), at=at))
    _, [measured] = await connection.run_on(bandit, READ_UNITS, place_of(salted(unit, salt)))
    *_, sticky_keys, exposures = replies[FIRST]
    return HeldUnit(decisions, len(listed), sticky_keys, _count(exposures), bool(measured))


async def erase_unit(connection: Connection, bandit: str, unit: str) -> Erased:
    [salt], erased = await read_home(connection, bandit, "salt"), Erased(0, 0, 0)

    async def erase(partition: int) -> None:
        while True:
            decisions, sticky_keys, exposures = await run_on_partition(
                connection, bandit, ERASE, *_keys(unit, salt), MAX_COUNTED, partition=partition
            )
            erased.decisions += decisions
            erased.sticky_keys += sticky_keys
            erased.exposures += _count(exposures)
            if not (decisions or sticky_keys):
                break

    await on_each(range(await count_partitions(connection, bandit)), erase)
    await connection.run_on(bandit, LEAVE_LIFT, place_of(salted(unit, salt)))
    return erased


def _keys(unit: str, salt: bytes) -> tuple[str, str, str]:
    digest = salted(unit, salt).hex()
    return digest, unit_key(unit, salt).hex(), CAPS + digest


def _count(exposures: bytes) -> int:
    return len(load_exposures(exposures)) if exposures else 0
