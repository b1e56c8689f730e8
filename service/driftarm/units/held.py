"""Finding and erasing one unit. Both follow indexes, so their cost does not grow with the log."""

from contextlib import suppress

from msgspec import Struct

from driftarm.bandits.partition import read_home, run_on_partition
from driftarm.budgets.ledgers import CAPS, load_exposures
from driftarm.join.lookup import FoundDecision, look_up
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
    logged, open_ids, sticky_keys, exposures = await run_on_partition(
        connection, bandit, FIND, *_keys(unit, salt), MAX_COUNTED
    )
    logged_ids, decisions = {decision_id for decision_id, _ in logged}, []
    places = [*logged, *((each, None) for each in open_ids if each not in logged_ids)]
    for decision_id, offset in places[:MAX_LISTED]:
        with suppress(NotFound):  # it has been trimmed meanwhile
            decisions.append(await look_up(connection, bandit, decision_id.decode(), offset=offset))
    _, [measured] = await connection.run_on(bandit, READ_UNITS, place_of(salted(unit, salt)))
    return HeldUnit(decisions, len(places), sticky_keys, _count(exposures), bool(measured))


async def erase_unit(connection: Connection, bandit: str, unit: str) -> Erased:
    [salt], erased = await read_home(connection, bandit, "salt"), Erased(0, 0, 0)
    while True:
        decisions, sticky_keys, exposures = await run_on_partition(
            connection, bandit, ERASE, *_keys(unit, salt), MAX_COUNTED
        )
        erased.decisions += decisions
        erased.sticky_keys += sticky_keys
        erased.exposures += _count(exposures)
        if not (decisions or sticky_keys):
            break
    await connection.run_on(bandit, LEAVE_LIFT, place_of(salted(unit, salt)))
    return erased


def _keys(unit: str, salt: bytes) -> tuple[str, str, str]:
    digest = salted(unit, salt).hex()
    return digest, unit_key(unit, salt).hex(), CAPS + digest


def _count(exposures: bytes) -> int:
    return len(load_exposures(exposures)) if exposures else 0
