"""Reading a bandit's cohorts, and summing them up in its meta hash."""

import math
from collections.abc import Iterable, Sequence
from secrets import token_hex
from typing import NamedTuple

import msgspec

from driftarm.bandits.configs import load_config
from driftarm.bandits.describing import Condition
from driftarm.bandits.formats import Unreadable, check_format
from driftarm.bandits.partition import sync
from driftarm.bandits.receipts import Once, unless_reused
from driftarm.bandits.rollouts import load_rollout
from driftarm.redis.connection import Connection
from driftarm.redis.keys import HOME
from driftarm.redis.scripts import Script
from driftarm_policies.api.lift import Lift, LiftQuery
from driftarm_policies.config import BanditConfig
from driftarm_policies.rollout.cohorts import NEVER, Cohort
from driftarm_policies.rollout.measurement import Measurement
from driftarm_policies.rollout.observations import REWARD
from driftarm_policies.rollout.report import assess, lift_of, report, risks_of
from driftarm_policies.rollout.state import Rollout
from driftarm_policies.storage.codec import encoder, load_array

READ, SUMMARISE, RESET = (Script(f"lift/{name}", HOME) for name in ("read", "summarise", "reset"))

Write = tuple[str, bytes, bytes]  # as `writing.lua` takes it

load_cohort = msgspec.msgpack.Decoder(Cohort, dec_hook=load_array).decode


class Measured(NamedTuple):
    now: float
    config: BanditConfig
    rollout: Rollout
    cohorts: list[Cohort]  # oldest first
    ids: tuple[bytes, bytes]  # the revision and the snapshot id


async def read_measured(connection: Connection, bandit: str, since: float = -math.inf) -> Measured:
    now, meta, packed = await connection.run_on(bandit, READ, math.ceil(max(since, NEVER)))
    stored_format, config, revision, snapshot_id, *rollout = meta
    check_format(bandit, stored_format)
    try:
        cohorts = sorted(map(load_cohort, packed), key=lambda cohort: cohort.start)
        return Measured(
            now / 1e6, load_config(config), load_rollout(*rollout), cohorts, (revision, snapshot_id)
        )
    except (ValueError, msgspec.DecodeError) as error:
        raise Unreadable(bandit, error) from None


async def read_lift(connection: Connection, condition: Condition, query: LiftQuery) -> Lift:
    """A window counts as closed only once the learner has got that far."""
    bandit = condition.info.name
    if not condition.config:
        raise Unreadable(bandit, condition.info.damage)
    since = -math.inf if condition.config.rollout.guardrails else query.seconds
    now, config, rollout, cohorts, _ = await read_measured(connection, bandit, since)
    now -= condition.lag_seconds
    return report(cohorts, rollout, config.rollout, config.rewards, now, query.event, query.seconds)


async def reset_lift(connection: Connection, bandit: str, once: Once) -> str:
    """Returns the revision that it made, which a retry is given too."""
    revision: bytes = unless_reused(await connection.run_on(bandit, RESET, *once, token_hex(8)))
    await sync(connection, bandit)
    return revision.decode()


async def refresh_summary(connection: Connection, bandit: str) -> None:
    now, config, rollout, cohorts, ids = await read_measured(connection, bandit)
    _, writes = summarise(cohorts, rollout, config, now)
    await connection.run_on(bandit, SUMMARISE, *ids, *arguments_of(writes))


def summarise(
    cohorts: Sequence[Cohort], rollout: Rollout, config: BanditConfig, now: float
) -> tuple[Lift, list[Write]]:
    """The report of the whole measurement, and the meta hash's fields. It renews the roll-out's risks."""
    assessed = assess(cohorts, config.rollout, config.rewards, now)
    rollout.risks = risks_of(assessed)
    lift = lift_of(assessed[REWARD], assessed, rollout, config.rollout)
    closings = [time for each in assessed.values() if (time := each.next_closing) is not None]
    return lift, [
        ("meta", b"risks", encoder.encode(rollout.risks)),
        ("meta", b"lift", encoder.encode(lift)),
        ("meta", b"lift_due", b"%d" % max(min(closings) * 1e6 + 1, 0) if closings else b""),
    ]


def arguments_of(writes: Iterable[Write]) -> list[bytes]:
    return [each for key, field, value in writes for each in (key.encode(), field, value)]


def dump_cohorts(measurement: Measurement, starts: Iterable[int]) -> list[Write]:
    """Those that start at these times, or else their removal."""
    cohorts = {cohort.start: cohort for cohort in measurement.cohorts}
    return [("cohorts", b"%d" % at, encoder.encode(cohorts[at]) if at in cohorts else b"") for at in starts]
