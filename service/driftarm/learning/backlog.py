"""What waits for the learner: the head of each partition's stream, and their merger."""

from collections import Counter
from heapq import merge
from itertools import islice, takewhile
from typing import Any, NamedTuple

from msgspec import Struct

from driftarm_policies.join.delays import STRATA, Traffic

MAX_RECENT = 200  # actions, over all the partitions


class Entry(NamedTuple):
    id: bytes
    lesson: bytes  # or some visits. It is empty for a manual restart
    partition: int = 0

    @property
    def time(self) -> float:
        """When it was queued, in seconds. An id has only the millisecond, so this is the end of that."""
        return (int(self.id.partition(b"-")[0]) + 1) / 1e3


class Totals(Struct, omit_defaults=True):
    """A partition's traffic, as `collect.lua` reads it and `timeline/periods.lua` takes it."""

    generation: str
    log_begins: float
    counts: dict[str, float]
    recent: list[str]
    events: dict[str, tuple[float, float]] = {}  # the count and the total of each


class Head(NamedTuple):
    """Of one partition."""

    now: int
    entries: list[Entry]
    is_all: bool  # of its stream
    due: list[list[Any]]  # the id, stratum and record of each decision that is due to be reduced
    waiting: int  # entries and decisions that are due, with those that were not read
    idle_ms: int | None  # until more is due or an id expires, if any will
    totals: Totals


class Backlog:
    def __init__(self, heads: list[Head], limit: int) -> None:
        self.heads = heads
        self.entries = _in_order(heads, limit)
        self.totals = _added([e.totals for e in heads])
        self.waiting, self.due = sum([head.waiting for head in heads]), sum([len(head.due) for head in heads])
        self.is_all = all(head.is_all for head in heads) and max(len(self.entries), self.due * STRATA) < limit
        self.idle_ms = min((head.idle_ms for head in heads if head.idle_ms is not None), default=None)
        counts = self.totals.counts
        self.traffic = Traffic(heads[0].now / 1e6, int(counts["shown"]), int(counts["heard"]))


def position_after(positions: list[bytes], learned: list[Entry]) -> bytes:
    """As the home stores it."""
    reached = dict(enumerate(positions)) | {entry.partition: entry.id for entry in learned}
    return b" ".join(reached.values())


def _in_order(heads: list[Head], limit: int) -> list[Entry]:
    """By time, and only as far as every stream has been read. So a restart follows the rewards before it."""
    if len(heads) == 1:
        return heads[0].entries
    end = min((head.entries[-1].time for head in heads if not head.is_all), default=float("inf"))
    merged = merge(*[head.entries for head in heads], key=lambda entry: entry.time)
    return list(islice(takewhile(lambda entry: entry.time <= end, merged), limit))


def _added(totals: list[Totals]) -> Totals:
    counts, events, recent = Counter[str](), dict[str, tuple[float, float]](), []
    for each in totals:
        counts.update(each.counts)
        recent += each.recent
        for name, (count, total) in each.events.items():
            so_far = events.get(name, (0, 0))
            events[name] = so_far[0] + count, so_far[1] + total
    spread = recent[:: len(recent) // (MAX_RECENT + 1) + 1]
    return Totals(totals[0].generation, min([each.log_begins for each in totals]), {**counts}, spread, events)
