"""Reading the joined log, a page at a time. `entries.lua` says what it holds."""

import math
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple, Self

import msgspec
from msgspec import Struct

from driftarm.bandits.configs import load_config
from driftarm.bandits.partition import count_partitions, on_each, read_home, run_on_partition
from driftarm.catalogue.versions import VersionGone, read_actions
from driftarm.log.cursors import OFFSETS, Place, read_cursor, write_cursor
from driftarm.redis.connection import Connection
from driftarm.redis.keys import PARTITION, key
from driftarm.redis.replication import Primary
from driftarm.redis.scripts import Script
from driftarm.runtime import metrics
from driftarm.runtime.errors import Unavailable
from driftarm_policies.api.messages import Action, DecideRequest, Question
from driftarm_policies.join.record import Draw
from driftarm_policies.offers.catalogue import offered_ids, spelled_out, unpack_action
from driftarm_policies.offers.logged import LoggedDecision

READ, HOLD = Script("log/read", PARTITION), Script("log/hold", PARTITION)
LEAST_SHARE = 1 / 16  # of a page, for each partition, since one may have most of the decisions
MAX_STORED_BYTES_A_PAGE = 2**20  # a page ends once this much has been filled in from the catalogue


class LogPage(Struct):
    """Learned decisions, in the order of their rewards. Pass `next` as `after` to go on.

    `outrun` says that entries after the cursor were trimmed, or reset, before they could be read. `orphans`
    counts the rewards here that are left out because their decisions, or stored actions, had been trimmed.
    """

    decisions: list[LoggedDecision]
    next: str
    end: str
    outrun: bool
    orphans: int


class LogEntry(Struct):
    """A decision, as the log keeps it."""

    time: float
    id: str
    draw: Draw
    request: DecideRequest
    version: bytes  # of the stored actions that it used, if any

    @classmethod
    def read(cls, time: bytes, id: bytes, draw: bytes, request: bytes) -> Self:
        version, _, body = request.partition(b" ") if request[:1].isdigit() else (b"", b"", request)
        asked = msgspec.json.decode(body, type=DecideRequest)
        return cls(int(time) / 1e6, id.decode(), msgspec.msgpack.decode(draw, type=Draw), asked, version)


class LoggedReward(Struct):
    of: int  # the number of its decision, as `cursors.py` has it
    slot: int
    reward: float
    events: dict[str, float]

    def joined_to(self, entry: LogEntry) -> LoggedDecision:
        logged = joined(entry, self.slot, self.reward)
        logged.events = self.events or None
        return logged


class EntryPage(Struct):
    """The log as it is kept, for `driftarm export` to join. Its form may change from release to release."""

    decisions: dict[int, LogEntry]  # by number, with their stored actions filled in
    rewards: list[LoggedReward]
    next: str
    end: str
    outrun: bool
    window_seconds: float = 0.0


def logged_request(body: bytes, version: bytes) -> bytes:
    """What the log keeps of a request that used stored actions: their version stands for their features."""
    return version + b" " + body


def read_events(stored: bytes | None = None) -> dict[str, float]:
    return msgspec.json.decode(stored, type=dict[str, float]) if stored else {}


def time_of(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


class _Part(NamedTuple):
    """What `read.lua` gives of one partition's log."""

    log_id: bytes
    cursor: int
    end: int
    trimmed: int
    primary: list[Any]
    entries: list[list[Any]]  # each an offset, a decision and a reward

    @property
    def read_until(self) -> float:
        """The time of its latest decision, if there is more to read after that."""
        times = [int(decision[1]) for _, decision, _ in self.entries if decision]
        return max(times) if times and self.cursor < self.end else math.inf


async def read_log(connection: Connection, bandit: str, after: str | None) -> LogPage:
    page, _ = await _read_entries(connection, bandit, after, None)
    decisions = [
        each.joined_to(page.decisions[each.of]) for each in page.rewards if each.of in page.decisions
    ]
    return LogPage(decisions, page.next, page.end, page.outrun, len(page.rewards) - len(decisions))


async def read_entries(
    connection: Connection, bandit: str, after: str | None, kept_from: list[int]
) -> EntryPage:
    """For a reader that keeps each partition's decisions from an offset on, until their rewards come."""
    page, parts = await _read_entries(connection, bandit, after, kept_from)
    await on_each(  # a failover must not give these offsets to other entries
        range(len(parts) if page.next != after else 0),
        lambda number: connection.confirm(key(bandit, "partition", number), Primary(*parts[number].primary)),
    )
    [config] = await read_home(connection, bandit, "config")
    page.window_seconds = load_config(config).rules.window if config else 0.0
    return page


async def hold_log(connection: Connection, bandit: str, follower: str, cursor: str, seconds: int) -> None:
    offsets = [place.offset for place in read_cursor(cursor)]
    with suppress(Unavailable):  # Redis may be refusing writes, and then the log does not grow
        await on_each(
            range(len(offsets)),
            lambda number: connection.run_on(
                bandit, HOLD, follower, offsets[number], seconds, partition=number
            ),
        )


async def _read_entries(
    connection: Connection, bandit: str, after: str | None, kept_from: list[int] | None
) -> tuple[EntryPage, list[_Part]]:
    count = await count_partitions(connection, bandit)
    asked, kept = read_cursor(after) + [Place()] * count, (kept_from or []) + [0] * count

    async def read(number: int) -> _Part:
        arguments = *asked[number], b"" if kept_from is None else kept[number], max(1 / count, LEAST_SHARE)
        return _Part(*await run_on_partition(connection, bandit, READ, *arguments, partition=number))

    parts = await on_each(range(count), read)
    # No partition is read much further in time than another, so the pages come in about the order of time.
    until = min([part.read_until for part in parts])
    page = EntryPage({}, [], "", "", False)
    places = []
    filled = 0
    for number, part in enumerate(parts):
        log_id, cursor, first = part.log_id.decode(), part.cursor, number * OFFSETS
        for offset, decision, reward in part.entries:
            if filled > MAX_STORED_BYTES_A_PAGE or (decision and int(decision[1]) > until):
                cursor = offset
                break
            if decision:
                entry = LogEntry.read(*decision[1:])
                with suppress(VersionGone):
                    filled += (
                        await fill_in(connection, bandit, entry.version, entry.request)
                        if entry.version
                        else 0
                    )
                    page.decisions[first + decision[0]] = entry
            if reward:
                of, slot, value, *events = reward
                page.rewards.append(
                    LoggedReward(first + int(of), int(slot), float(value), read_events(*events))
                )
        places.append(Place(log_id, cursor))
        page.outrun |= part.trimmed > 0 or asked[number].log_id not in ("", log_id)
    if any(
        part.trimmed > 0 and place.log_id == part.log_id.decode()
        for part, place in zip(parts, asked, strict=False)
    ):
        metrics.EXPORTS_OUTRUN.labels(bandit).inc()
    page.next, page.end = write_cursor(places), write_cursor([Place(e.log_id.decode(), e.end) for e in parts])
    return page, parts


async def fill_in(connection: Connection, bandit: str, version: bytes, logged: Question) -> int:
    """Give the actions the stored fields that they had at `version`. Returns how many bytes those are."""
    ids, stored, size = offered_ids(logged.actions), dict[str, Action | None](), 0
    while len(stored) < len(ids):
        page = await read_actions(connection, bandit, version, ids[len(stored) :])
        stored |= {action_id: unpack_action(each) if each else None for action_id, each in page.items()}
        size += sum(map(len, page.values()))
    logged.actions = [
        spelled_out(given, stored[id]) for id, given in zip(ids, logged.actions or (), strict=True)
    ]
    return size


def joined(entry: LogEntry, slot: int, reward: float) -> LoggedDecision:
    request, draw = entry.request, entry.draw
    logged = LoggedDecision(
        time=time_of(entry.time),
        id=entry.id,
        context=request.context,
        actions=request.actions,
        action_set=request.action_set,
        payoff=request.payoff,
        advice=request.advice,
        slots=request.slots,
        baseline=request.baseline,
        unit=None if request.unit is None else str(request.unit),
        group=draw.group,
        action=draw.action,
        probability=draw.probability,
        probabilities=draw.probabilities,
        support=draw.support,
        reward=reward,
        version=draw.version,
        ineligible=draw.ineligible[slot] or None if draw.ineligible else None,
    )
    if draw.slots:
        logged.slot, logged.action, logged.probability = msgspec.structs.astuple(draw.slots[slot])
        logged.earlier, logged.probabilities = [each.action for each in draw.slots[:slot]], None
    return logged
