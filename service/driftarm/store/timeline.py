"""A bandit's recent history, which `lua/shared/timeline.lua` records."""

from typing import Literal

import msgspec
from msgspec import Struct

from driftarm.store.connection import Connection

Span = Literal["10m", "6h", "7d"]

RINGS: dict[Span, tuple[int, int]] = {"10m": (2, 300), "6h": (60, 360), "7d": (1800, 336)}  # seconds, periods


class Period(Struct):
    """How much each stat grew during one period of time."""

    start: int  # in seconds
    decisions: float = 0
    rewarded: float = 0  # decisions that got their first reward
    refused: float = 0  # rewards for an unknown decision, or a closed window
    learned: float = 0
    reward_sum: float = 0
    estimated_regret: float = 0
    restarts: float = 0
    actions: dict[str, float] = {}  # about how often each of the commonest was chosen


async def read_timeline(connection: Connection, bandit: str, span: Span) -> tuple[int, list[Period]]:
    """The time, and those periods of the span in which something happened, oldest first."""
    seconds, count = RINGS[span]
    now, stored = await connection.run_on_bandit("read_timeline", bandit, seconds)
    periods = (msgspec.msgpack.decode(each, type=Period) for each in stored if each)
    return now, sorted((p for p in periods if p.start > now - seconds * count), key=lambda p: p.start)
