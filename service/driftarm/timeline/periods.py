"""A bandit's recent history, which `periods.lua` records."""

from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from driftarm.redis.connection import Connection
from driftarm.redis.keys import HOME
from driftarm.redis.scripts import Script

READ_PERIODS = Script("timeline/read_periods", HOME)

Ring = Literal["10m", "6h", "14d"]
Trouble = Literal["unknown", "late", "out_of_range", "set_aside", "skipped_zeros"]  # with a reward

# The seconds in a period, and the periods.
RINGS: dict[Ring, tuple[int, int]] = {"10m": (2, 300), "6h": (60, 360), "14d": (1800, 672)}


class Counts(Struct):
    """What the join counted from the time `start`."""

    start: int  # in seconds
    decisions: float = 0
    rewarded: float = 0  # decisions that got their first reward
    refused: float = 0  # rewards for an unknown decision, or a closed window
    refused_late: float = 0  # those of them for a closed window
    out_of_range: float = 0  # rewards refused for their value


class Earned(NamedTuple):
    """By the live decisions that were learned from the time `start`."""

    start: int
    decisions: float
    reward: float
    squares: float


class Sighting(NamedTuple):
    last: float
    gap: float  # the longest of the latest, from one case to the next


class Latest(Struct):
    """About the latest thousand decisions. The tallies are as in a `Period`."""

    decisions: float
    tallies: dict[str, tuple[float, float, float, float]] = {}


class Activity(Struct):
    """What `activity.lua` keeps. Times are in seconds."""

    decided_at: float | None = None
    rewarded_at: float | None = None
    current: Counts | None = None  # the last two stretches of five minutes in which anything happened
    previous: Counts | None = None
    unrewarded: Counts | None = None  # since the last reward
    missed_at: float | None = None  # when those decisions became too many for chance
    lull: float = 0  # the longest that rewards have lately been missed for, and then come after all
    lull_until: float = 0  # when that is forgotten
    earned: list[Earned] = []  # in each of the latest quarters of a day that had any
    troubles: dict[Trouble, Sighting] = {}
    latest: Latest | None = None


class Period(Counts):
    """How much each stat grew during one period of time."""

    learned: float = 0
    reward_sum: float = 0
    estimated_regret: float = 0
    restarts: float = 0
    shown: float = 0  # decisions, of which deferred ones count when they are activated
    events: dict[
        str, tuple[float, float]
    ] = {}  # the decisions that first had each, and the sum of its rewards
    tallies: dict[str, tuple[float, float, float, float]] = {}  # decisions, learned, reward, and credit
    imported: float = 0  # these five are parts of `learned`, `reward_sum` and `estimated_regret`
    imported_reward: float = 0
    imported_regret: float = 0
    baseline_learned: float = 0
    baseline_reward: float = 0
    reward_squares: float = 0  # of live rewards
    lift: tuple[float, float, float] | None = None  # the latest estimate, and its interval
    difference: tuple[float, float, float] | None = None

    @property
    def earned(self) -> Earned:
        return Earned(
            self.start,
            self.learned - self.imported,
            self.reward_sum - self.imported_reward,
            self.reward_squares,
        )

    @property
    def actions(self) -> dict[str, float]:
        """About how often each of the commonest was chosen."""
        return {action: tally[0] for action, tally in self.tallies.items()}


async def read_timeline(connection: Connection, bandit: str, ring: Ring) -> tuple[int, list[Period]]:
    """The time, and those periods of the ring in which something happened, oldest first."""
    seconds, count = RINGS[ring]
    now, stored = await connection.run_on(bandit, READ_PERIODS, seconds)
    periods = (msgspec.msgpack.decode(each, type=Period) for each in stored if each)
    return now, sorted((p for p in periods if p.start > now - seconds * count), key=lambda p: p.start)
