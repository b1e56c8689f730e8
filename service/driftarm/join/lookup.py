"""Looking up one decision: in its record while it has one, and after that in the log."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from driftarm.bandits.cache import SnapshotCache
from driftarm.bandits.copies import BanditCopy
from driftarm.bandits.partition import count_partitions, on_each, read_home, run_on_partition
from driftarm.bandits.placement import places_of
from driftarm.catalogue.versions import VersionGone
from driftarm.join.records import Seen
from driftarm.log.pages import LogEntry, fill_in, read_events, time_of
from driftarm.log.search import LoggedReward, search_log
from driftarm.redis.connection import Connection
from driftarm.redis.keys import PARTITION
from driftarm.redis.scripts import Script
from driftarm_policies.api.action_sets import ActionSet
from driftarm_policies.api.budgets import Ineligible
from driftarm_policies.api.errors import InvalidInput, NotFound
from driftarm_policies.api.explanations import Reason
from driftarm_policies.api.messages import Action, Group
from driftarm_policies.explaining.reasons import explain
from driftarm_policies.join.record import Draw
from driftarm_policies.join.reducer import Reduction, SlotState
from driftarm_policies.offers.catalogue import offered_ids

LOOK_UP = Script("join/look_up", PARTITION)

DecisionStatus = Literal["deferred", "open", "rewarded", "closed", "void"]

# A page has the first of these that any of its slots has.
_PRECEDENCE: tuple[DecisionStatus, ...] = ("deferred", "open", "rewarded", "closed", "void")


class FoundSlot(Struct, kw_only=True, omit_defaults=True):
    """A slot as it was asked for, its action, and what became of it."""

    id: str
    action: str
    probability: float | None
    status: DecisionStatus
    reward: float | None
    events: dict[str, float] = {}
    features: dict[str, Any] | None = None
    exclude: list[str] = []


class ExplainedAction(Struct):
    """The reward that was forecast, before any payoff; the deviation of that; and the chance that it had."""

    action: str | float | list[float]
    mean: float | None
    std: float | None
    probability: float | None


class Why(Struct):
    """Why that action was chosen, or that of a page's first filled slot.

    `model` says whether the forecasts and reasons are those of the model that decided, or of the one that has
    learned since, whose `version` this is. `exploring` and each `probability` are as they were at the time.
    """

    model: Literal["then", "now"]
    version: int
    exploring: bool | None
    forecasts: list[ExplainedAction]
    reasons: list[Reason]
    note: str | None


class FoundDecision(Struct, kw_only=True, omit_defaults=True):
    """A decision, its outcome so far, and its request. `missing` names what is no longer kept.

    A page's `reward` is the sum of its slots'. `unit` is a salted hash. A page's `events` are in its slots.
    """

    id: str
    time: datetime
    action: str | float | list[float]
    probability: float | None
    group: Group | None
    status: DecisionStatus
    reward: float | None
    events: dict[str, float] = {}
    slots: list[FoundSlot] | None = None
    probabilities: list[float] | None = None
    support: list[float | list[float]] | None = None
    ineligible: dict[str, Ineligible] | None = None
    version: int | None = None
    context: dict[str, Any] | None = None
    actions: Sequence[str | Action] | None = None
    action_set: ActionSet | None = None
    payoff: Literal["action"] | None = None
    advice: dict[str, str | dict[str, float]] | None = None
    baseline: str | float | list[str | float] | None = None
    unit: str | None = None
    deferred: bool = False
    missing: Literal["request", "stored_actions"] | None = None
    why: Why | None = None


class Logged(NamedTuple):
    """Where a decision that had a unit is in the log."""

    partition: int
    offset: int


class _Stored(NamedTuple):
    now: int
    held: list[bytes]  # its record, as `Seen.read` takes it, if it has one
    entry: LogEntry | None
    rewards: dict[int, LoggedReward]


async def _read(
    connection: Connection, bandit: str, decision_id: str, partition: int, offset: int | str
) -> _Stored:
    now, held, values, kept = await run_on_partition(
        connection, bandit, LOOK_UP, decision_id, offset, partition=partition
    )
    rewards = {int(slot): LoggedReward(float(value), read_events(events)) for slot, value, events in kept}
    return _Stored(now, held, LogEntry.read(*values) if values else None, rewards)


async def _search(connection: Connection, bandit: str, decision_id: str) -> _Stored:
    places = places_of(decision_id, await count_partitions(connection, bandit))
    for partition in places:
        if (stored := await _read(connection, bandit, decision_id, partition, "")).held:
            return stored
    found = await on_each(places, lambda partition: search_log(connection, bandit, decision_id, partition))
    latest = max(filter(None, found), key=lambda each: each[0].time, default=None)
    return _Stored(0, [], *(latest or (None, {})))


async def look_up(
    connection: Connection,
    bandit: str,
    decision_id: str,
    *,
    at: Logged | None = None,
    explained_by: SnapshotCache | None = None,
) -> FoundDecision:
    """The latest decision with this id, since an id is free again once its record has gone.

    Or else the one that is `at` that place.
    """
    now, held, entry, rewards = await (
        _read(connection, bandit, decision_id, *at) if at else _search(connection, bandit, decision_id)
    )
    if held:
        seen = Seen.read(*held)
        reduction = seen.reduced(now)
        results = [_result(reduction, slot) for slot in reduction.slots]
        found = _described(decision_id, seen.time / 1e6, entry.draw if entry else seen.record.draw, results)
        events = [slot.totals(seen.record.rules.events) for slot in reduction.slots]
    elif entry:
        slots = range(len(entry.draw.actions))
        results = [("rewarded", rewards[i].reward) if i in rewards else ("closed", None) for i in slots]
        found = _described(decision_id, entry.time, entry.draw, results)
        events = [rewards[i].events if i in rewards else {} for i in slots]
    else:
        raise _unknown(decision_id)
    parts: Sequence[FoundSlot | FoundDecision] = found.slots or [found]
    for part, totals in zip(parts, events, strict=True):
        part.events = totals
    if entry:
        await _add_request(connection, bandit, entry, found)
    else:
        found.missing = "request"
    if entry and explained_by and not found.missing:
        copy = await explained_by.get(bandit)
        replaced = await read_home(connection, bandit, "rolled_back_at", "restored_at")
        with suppress(InvalidInput):  # an earlier release may have logged it under other limits
            found.why = _why(copy, entry, max(int(each or 0) for each in replaced) / 1e6)
    return found


def _why(copy: BanditCopy, entry: LogEntry, replaced_at: float) -> Why:
    """A model that was put in place since, by a rollback, a promotion or a restore, may have any version."""
    draw, version = entry.draw, copy.snapshot.counters.version
    explained = explain(copy.config, copy.snapshot, entry.request, None, draw)
    is_then = version == draw.version and entry.time > replaced_at
    actions: Sequence[Any] = draw.support or offered_ids(entry.request.actions) or [draw.action]
    chances: Sequence[float | None] = draw.probabilities or [None] * len(actions)
    forecasts = [
        ExplainedAction(action, forecast.mean, forecast.std, chance)
        for action, forecast, chance in zip(actions, explained.forecasts, chances, strict=True)
    ]
    exploring = explained.exploring if is_then and draw.exploring is None else draw.exploring
    return Why("then" if is_then else "now", version, exploring, forecasts, explained.reasons, explained.note)


def _result(reduction: Reduction, slot: SlotState) -> tuple[DecisionStatus, float | None]:
    if slot.is_void:
        return "void", None
    if reduction.is_closed:
        return "closed" if slot.reward is None else "rewarded", slot.reward
    return "deferred" if not reduction.is_active else "open" if slot.heard is None else "rewarded", slot.heard


def _described(
    decision_id: str, time: float, draw: Draw, results: list[tuple[DecisionStatus, float | None]]
) -> FoundDecision:
    rewards = [reward for _, reward in results if reward is not None]
    slots = [
        FoundSlot(
            id=slot.id, action=slot.action, probability=slot.probability or None, status=status, reward=reward
        )
        for slot, (status, reward) in zip(draw.slots or (), results, strict=False)
    ]
    return FoundDecision(
        id=decision_id,
        time=time_of(time),
        action=draw.action,
        probability=draw.probability or None,
        group=draw.group,
        status=min((status for status, _ in results), key=_PRECEDENCE.index),
        reward=sum(rewards) if rewards else None,
        slots=slots or None,
        probabilities=draw.probabilities or None,
        support=draw.support,
        ineligible=draw.ineligible[0] or None if draw.ineligible else None,
        version=draw.version,
    )


async def _add_request(connection: Connection, bandit: str, entry: LogEntry, found: FoundDecision) -> None:
    request = entry.request
    try:
        if entry.version:
            await fill_in(connection, bandit, entry.version, request)
    except VersionGone:
        found.missing = "stored_actions"
    for field in ("context", "actions", "action_set", "payoff", "advice", "baseline", "deferred"):
        setattr(found, field, getattr(request, field))
    found.unit = None if request.unit is None else str(request.unit)
    if found.slots and isinstance(request.slots, list):
        asked = {slot.id: slot for slot in request.slots}
        for slot in found.slots:
            slot.features, slot.exclude = asked[slot.id].features, asked[slot.id].exclude


def _unknown(decision_id: str) -> NotFound:
    return NotFound(
        f"No decision with the `id` {decision_id[:200]!r} is open or in the log. Check the bandit's name. "
        "To keep decisions for longer, raise `log_megabytes` or `log_days`.",
        code="unknown_decision",
    )
