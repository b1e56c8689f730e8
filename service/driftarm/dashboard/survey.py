"""The list of all bandits, from one survey that a worker's viewers share."""

import asyncio
import time
from contextvars import Context
from heapq import nlargest
from itertools import chain
from typing import NamedTuple

from driftarm.bandits.describing import Condition, survey
from driftarm.bandits.partition import on_each
from driftarm.bandits.vitals import Vitals, read_vitals
from driftarm.dashboard.budget_reading import last_offered
from driftarm.dashboard.losses import loss_states
from driftarm.dashboard.schema import Listing, Row, State, TopAction
from driftarm.dashboard.standing import standing
from driftarm.dashboard.states import (
    LEVELS,
    Stray,
    Strays,
    last_decision,
    service_states,
    states_of,
    verdict_of,
)
from driftarm.dashboard.trend import last_day
from driftarm.dashboard.troubles import troubles_of
from driftarm.redis.connection import Connection
from driftarm.redis.keys import PARTITION
from driftarm.redis.scripts import Script
from driftarm.runtime.names import ALLOWED_BANDITS
from driftarm.runtime.yielding import yielding
from driftarm.timeline.periods import Earned, Latest

FIND_DECISIONS = Script("dashboard/find_decisions", PARTITION)
REUSE = 4  # a survey is reused for this many times as long as it took, which bounds a worker's time on them
MAX_SUSPECTS = 100


class Examined(NamedTuple):
    condition: Condition
    offered_at: float | None  # when it was last offered a budget
    standing: State | None


class Survey(NamedTuple):
    vitals: Vitals
    strays: Strays
    rows: list[Row]
    involved: dict[str, Examined]  # the bandits in `strays`, whose rows name one another


class Surveys:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._task: asyncio.Task[Survey] | None = None
        self._good_until, self._involved = 0.0, set[str]()

    async def listing(self) -> Listing:
        latest = await self._latest()
        rows = latest.rows
        if (allowed := ALLOWED_BANDITS.get()) is not None:
            strays = _visible(latest.strays)
            rows = [
                _row(latest.involved[row.name], latest.vitals, strays) if row.name in latest.involved else row
                for row in rows
                if row.name in allowed
            ]
        rows = sorted(rows, key=lambda row: LEVELS.index(row.state.level))
        losses = await loss_states(self._connection, latest.vitals.now)
        return Listing(latest.vitals.now, [*losses, *service_states(latest.vitals)], rows)

    async def strays(self, name: str, *, is_suspect: bool) -> Strays:
        """A survey is waited for only if the bandit is a suspect, or the last one found it involved."""
        return _visible((await self._latest()).strays) if is_suspect or name in self._involved else {}

    async def _latest(self) -> Survey:
        if not self._task or (self._task.done() and time.monotonic() > self._good_until):
            # In a new context, the survey is free of the limit on the key that happened to start it.
            self._task = asyncio.create_task(self._survey(), context=Context())
        return await asyncio.shield(self._task)

    async def _survey(self) -> Survey:
        started = time.monotonic()
        conditions, _ = await survey(self._connection)
        vitals = await read_vitals(self._connection)
        strays = await self._find_strays(conditions, vitals.now)
        examined = {c.info.name: await self._examine(c, vitals.now) async for c in yielding(conditions)}
        rows = [_row(each, vitals, strays) async for each in yielding(list(examined.values()))]
        self._involved = names = {*strays, *(stray.owner for stray in strays.values())}
        self._good_until = time.monotonic() + REUSE * (time.monotonic() - started)
        return Survey(vitals, strays, rows, {name: examined[name] for name in names})

    async def _examine(self, condition: Condition, now: float) -> Examined:
        offered_at = await last_offered(self._connection, condition) if condition.budgets else None
        return Examined(condition, offered_at, await standing(self._connection, condition, now))

    async def _find_strays(self, conditions: list[Condition], now: float) -> Strays:
        """Look for the ids that bandits did not know, among the bandits that most lack rewards."""
        ids = dict[bytes, tuple[str, float]]()
        async for each in yielding(conditions):
            if each.stray_id and len(ids) < MAX_SUSPECTS and (cases := troubles_of(each, now).get("unknown")):
                ids[each.stray_id] = each.info.name, cases.last
        strays = {}
        for suspect in nlargest(MAX_SUSPECTS if ids else 0, conditions, key=_unrewarded):
            owner = suspect.info.name
            for found in await self._among_decisions(suspect, [*ids]):
                receiver, last = ids[found]
                if receiver != owner:
                    strays[receiver] = Stray(owner, last)
        return strays

    async def _among_decisions(self, condition: Condition, ids: list[bytes]) -> list[bytes]:
        name, partitions = condition.info.name, condition.config.partitions if condition.config else 1
        found = await on_each(
            range(partitions),
            lambda number: self._connection.run_on(name, FIND_DECISIONS, *ids, partition=number),
        )
        return [*chain(*found)]


def _unrewarded(condition: Condition) -> float:
    return counts.decisions if (counts := condition.activity.unrewarded) else 0


def _visible(strays: Strays) -> Strays:
    """A limited key is not told the names of other bandits."""
    if (allowed := ALLOWED_BANDITS.get()) is None:
        return strays
    return {receiver: stray for receiver, stray in strays.items() if {receiver, stray.owner} <= allowed}


def _row(examined: Examined, vitals: Vitals, strays: Strays) -> Row:
    condition, offered_at, against_baseline = examined
    return Row(
        name=condition.info.name,
        policy=condition.info.config["policy"]["kind"],
        state=states_of(condition, vitals, strays, offered_at, [against_baseline])[0],
        verdict=against_baseline.cause if against_baseline else verdict_of(condition),
        decisions=condition.info.stats.decisions,
        rewarded=condition.rewarded,
        reward=_mean(last_day(condition.activity, vitals.now)),
        top_action=_top_action(condition.activity.latest),
        share=condition.lift.share if condition.lift else None,
        last_decision=last_decision(condition, vitals.now),
    )


def _mean(stretches: list[Earned]) -> float | None:
    decisions = sum(each.decisions for each in stretches)
    return sum(each.reward for each in stretches) / decisions if decisions > 0 else None


def _top_action(latest: Latest | None) -> TopAction | None:
    if not (latest and latest.tallies):
        return None
    count, action = max((tally[0], action) for action, tally in latest.tallies.items())
    return TopAction(action, count / latest.decisions) if count else None
