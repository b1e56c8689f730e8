"""Describing bandits, from what their homes and partitions hold."""

import asyncio
import logging
import math
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from driftarm.bandits.configs import load_config
from driftarm.bandits.formats import Unreadable, check_format
from driftarm.bandits.partition import EVENT_COUNT, EVENT_TOTAL, on_each, sync
from driftarm.bandits.placement import FIRST, Repartitioning
from driftarm.bandits.registry import MAX_BANDITS, Registry
from driftarm.bandits.rollouts import load_lift, load_rollout
from driftarm.bandits.totals import Fields, combined
from driftarm.redis.connection import Connection
from driftarm.redis.keys import HOME, PARTITION
from driftarm.redis.scripts import Script, pairs
from driftarm.runtime.errors import unknown_bandit
from driftarm.runtime.names import ALLOWED_BANDITS
from driftarm.timeline.periods import Activity
from driftarm_policies.api.errors import NotFound
from driftarm_policies.api.lift import GroupReport, Lift
from driftarm_policies.api.messages import EventTotal, Stats
from driftarm_policies.config import BanditConfig
from driftarm_policies.engine.snapshot import Status
from driftarm_policies.join.delays import Curve

DESCRIBE = Script("bandits/describe", HOME)
DESCRIBE_PARTITION = Script("bandits/describe_partition", PARTITION)
MAX_CONCURRENT_READS = 8  # so that listing bandits leaves connections free for decisions

log = logging.getLogger(__name__)


class BanditInfo(Struct):
    """A bandit's whole configuration, defaults included, and its stats over all replicas.

    `damage` is there only if Redis holds something that cannot be read. The rest is then not to be trusted.
    """

    name: str
    config: dict[str, Any]
    stats: Stats
    damage: str | UnsetType = UNSET

    @property
    def in_use(self) -> bool:
        """Whether replacing the bandit would lose anything."""
        return bool(self.stats.decisions or self.stats.learned or self.stats.pending or self.damage)


class BanditPage(Struct):
    """Bandits in alphabetical order. Pass `next` as `after` for the following page, until it is null."""

    bandits: list[BanditInfo]
    next: str | None


class Condition(Struct):
    """A bandit's public description, and what the dashboard and the gauges need besides."""

    info: BanditInfo
    lag_seconds: float  # how long the oldest reward in the backlog has waited
    rewarded: int  # decisions that got a reward
    crowded_features: list[str]
    lift: Lift | None = None  # if it has a roll-out, or has had a baseline
    config: BanditConfig | None = None  # unless it is damaged
    activity: Activity = msgspec.field(default_factory=Activity)
    imported: int = 0
    shown: int = 0  # the decisions, but for deferred ones that have not been activated
    delays: Curve = msgspec.field(default_factory=Curve)
    stray_id: bytes | None = None  # of the last reward for an unknown decision
    unnoted: tuple[int, int] = (0, 0)  # the decisions, and first rewards, that the timeline lacks as yet
    budgets: int = 0
    rolled_back_at: float | None = None
    since_no_baseline: tuple[int, float] = (0, math.inf)  # in decisions and seconds, if one has had none
    export_backlog: float | None = (
        None  # what its slowest follower has yet to read, over what the log can hold
    )


async def read_fields(connection: Connection, name: str) -> Fields:
    """Those of the home and the partitions together, or none if the bandit does not exist."""
    partition, home = await _read_both(connection, name)
    if home and home.get("revision") != partition.get("revision") and "wrong_type" not in home:
        with suppress(NotFound, Unreadable):  # the second reading shows either
            await sync(connection, name)
        partition, home = await _read_both(connection, name)
    return home and partition | home


async def examine(connection: Connection, name: str) -> Condition:
    return condition_of(name, await read_fields(connection, name))


async def describe(connection: Connection, name: str) -> BanditInfo:
    return (await examine(connection, name)).info


async def survey(
    connection: Connection, *, after: str = "", limit: int = MAX_BANDITS
) -> tuple[list[Condition], str | None]:
    """Bandits in alphabetical order, and the `after` that gives the next page, if there is one.

    Within a request, these are only the bandits that its key may use.
    """
    if (allowed := ALLOWED_BANDITS.get()) is None:
        names = await Registry(connection).names(after=after, limit=limit + 1)
    else:
        names = [name for name in await Registry(connection).names(after=after) if name in allowed]
    wanted, found = names[:limit], list[Condition]()
    for start in range(0, len(wanted), MAX_CONCURRENT_READS):
        some = wanted[start : start + MAX_CONCURRENT_READS]
        read = await asyncio.gather(*(read_fields(connection, name) for name in some))
        found += [condition_of(name, fields) for name, fields in zip(some, read, strict=True) if fields]
    return found, wanted[-1] if len(names) > limit else None


def condition_of(name: str, fields: Fields) -> Condition:
    """Damage is described and not raised, since one bandit must not fail a list of them."""
    if not fields:
        raise unknown_bandit(name)
    stats, lag_seconds = Stats(pending=int(fields.get("pending", 0))), int(fields.get("lag", 0)) / 1e6
    try:
        return _whole_condition(name, fields, lag_seconds)
    except Unreadable as error:
        damage = str(error)
    except (msgspec.DecodeError, ValueError, LookupError, TypeError) as error:
        cause = f"It lacks {error}" if isinstance(error, KeyError) else str(error)[:200]
        damage = f"{cause}. Restore the bandit with --replace, or delete it."
        _warn_once(name, damage)
    return Condition(BanditInfo(name, {"policy": {"kind": "unknown"}}, stats, damage), lag_seconds, 0, [])


async def _read_both(connection: Connection, name: str) -> list[Fields]:
    """The partitions are read first, so that whatever has left their backlogs is in the home's stats."""

    async def read(partition: int = FIRST, script: Script = DESCRIBE_PARTITION) -> Fields:
        reply = await connection.run_on(name, script, partition=partition)
        return {key.decode(errors="replace"): value for key, value in pairs(reply).items()}

    count = (first := await read()).get("partitions", b"")
    others = await on_each(range(1, int(count)), read) if count.isdigit() else []
    return [combined([first, *others]), await read(script=DESCRIBE)]


def _whole_condition(name: str, fields: Fields, lag_seconds: float) -> Condition:
    if key := fields.get("wrong_type"):
        raise ValueError(f"The key {key.decode()} has the wrong type")
    if damage := fields.get("damage"):
        raise ValueError(damage.decode())
    Repartitioning.read(fields.get("repartitioning"))
    check_format(name, fields["format"])
    totals = {field: fields[field].decode() for field in fields.keys() & set(Stats.__struct_fields__)}
    stats, config = msgspec.convert(totals, Stats, strict=False), load_config(fields["config"])
    status, rewarded = msgspec.json.decode(fields["status"], type=Status), int(fields.get("rewarded", 0))
    stats.experts = status.experts
    for event in (each.removeprefix(EVENT_COUNT) for each in fields if each.startswith(EVENT_COUNT)):
        stats.events[event] = EventTotal(int(fields[EVENT_COUNT + event]), float(fields[EVENT_TOTAL + event]))
    noted = msgspec.msgpack.decode(fields["noted"], type=list[float]) if "noted" in fields else [0.0, 0.0]
    return Condition(
        BanditInfo(name, config.model_dump(mode="json"), stats),
        lag_seconds,
        rewarded,
        status.crowded_features,
        _lift(fields, config) if "lift" in fields or config.rollout.needs_baseline else None,
        config,
        msgspec.msgpack.decode(fields["activity"], type=Activity) if "activity" in fields else Activity(),
        imported=int(fields.get("imported", 0)),
        shown=int(fields.get("shown", 0)),
        delays=status.delays,
        stray_id=fields.get("stray_id"),
        unnoted=(stats.decisions - int(noted[0]), rewarded - int(noted[1])),
        budgets=int(fields.get("budgets", 0)),
        rolled_back_at=int(fields.get("rolled_back_at", 0)) / 1e6 or None,
        since_no_baseline=(
            stats.decisions - int(fields.get("no_baseline_count", 0)),
            (int(fields["now"]) - float(fields.get("no_baseline_time", -math.inf))) / 1e6,
        ),
        export_backlog=float(fields["export_backlog"]) if "export_backlog" in fields else None,
    )


def _lift(fields: Fields, config: BanditConfig) -> Lift:
    """As the learner last reported it, but for the share, which the configuration may have changed since."""
    share = load_rollout(fields.get("salt"), fields.get("epoch"), fields.get("risks")).share(config.rollout)
    if "lift" not in fields:
        return Lift(share, GroupReport(0, None, 0), GroupReport(0, None, 0))
    return replace(load_lift(fields["lift"]), share=share)


@lru_cache(maxsize=MAX_BANDITS)
def _warn_once(name: str, damage: str) -> None:
    log.error("The bandit %s is damaged. %s", name, damage)
