"""What a worker asks of `calls.lua`. Times are in microseconds.

Bytes travel beside the calls, as attachments, because Redis's MessagePack has no binary type.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from xxhash import xxh32_hexdigest

from driftarm.bandits.partition import EVENT_COUNT, EVENT_TOTAL, run_on_partition
from driftarm.budgets.ledgers import Premises, Wanted
from driftarm.join.records import Seen, compress
from driftarm.redis.connection import Connection
from driftarm.redis.keys import PARTITION
from driftarm.redis.scripts import Script
from driftarm_policies.api.errors import Refusal
from driftarm_policies.api.messages import RewardRequest
from driftarm_policies.api.values import ActionValue, action_key
from driftarm_policies.join.record import Charge
from driftarm_policies.join.reducer import Reduction, Report
from driftarm_policies.rollout.observations import Visit
from driftarm_policies.storage.codec import encoder

JOIN = Script("join/join", PARTITION)
MAX_CALLS, MAX_BYTES = 256, 4 * 2**20  # in one script
SMALL_RECORD = 512  # bytes. Dropping its tickets before it closes would save too little.

# The counts of the partition that a refused reward adds to.
_COUNTED = {"window_closed": ("refused", "refused_late"), "reward_out_of_range": ("out_of_range",)}


class Call(Struct, tag_field="kind", omit_defaults=True, gc=False):
    id: str


class ReadCall(Call, tag="read"):
    rewards: int = 0  # that are counted as refused if there is no record,
    partitions: int | None = None  # unless there are more partitions than these, so that it may yet be found


class CheckCall(Call, tag="check"):
    """Whether the id is free, in a partition other than the one that is to have its record."""

    revision: str
    forwards_for: int | None = None  # if so, how long its requests are to be sent on to the first partition


class ClaimCall(Call, tag="claim"):
    """Give a reward's retry key to this decision, unless another has it. The reply is the id that has it."""

    retry_key: str
    microseconds: int  # 0 gives up this decision's claim


class FindCall(Call, tag="find"):
    key: str
    tag: str  # of the action, if one is named
    most: int
    retry_key: str | None = None


class StickyCall(Struct, gc=False):
    key: str
    microseconds: int


class LedgerCall(Call, tag="ledger"):
    wanted: Wanted


class AnswerCall(Call, kw_only=True):
    """What an answer to a request rests on. If any of that has changed, the worker must decide again."""

    # Of its attachments: what the worker took the sticky key to have, and what that is to have from now on;
    # the record and its dictionary; the draw and the request, for the log; and those of the premises.
    lengths: list[int] = []
    revision: str
    sticky: StickyCall | None = None
    before: int | None = None  # if it rests on stored actions: when it is too late to record
    premises: Premises | None = None
    visit: Visit | None = None


class DeclineCall(AnswerCall, tag="decline"):
    """For a request that had no eligible action."""


class DecideCall(AnswerCall, tag="decide", kw_only=True):
    due: int | None
    expires: int
    actions: list[str]
    vector_length: int
    stratum: int = 0
    deferred: bool = False
    has_baseline: bool = False
    unit: str | None = None  # its hash
    keys: list[str] = []
    tags: str = ""


class AppendCall(Call, tag="append"):
    lengths: list[int]  # of its attachments: the outcomes and the record, if they change; and each lesson
    due: int | None
    expires: int
    time: int  # this and `seen` say which record was reduced
    seen: int
    before: int | None  # the age from which the verdicts no longer hold
    settled: list[tuple[int, float, str]]  # for the log
    counts: dict[str, int]
    event_totals: dict[str, float] = {}
    keeps_timer: bool = False
    retry_keys: list[str] = []
    # For each lesson that adds to a trial: its key, what to add, and how long to keep that.
    trials: list[tuple[str | float, ...]] = []
    charged: list[tuple[Charge, float]] = []
    visit: Visit | None = None


Attached = tuple[Call, Sequence[bytes]]


class Replies(NamedTuple):
    now: int
    snapshot_id: bytes
    to_calls: list[Any]  # to the first so many: a word, or a list of a word and its details
    primary: list[Any]  # the fields of a `Primary`, if any of those is to wait for a replica
    shed: int  # the bytes of its log that the bandit has given up
    partitions: int  # that the bandit has
    revision: bytes  # the partition's


async def run_calls(
    connection: Connection,
    bandit: str,
    partition: int,
    calls: Sequence[Attached],
    max_backlog: int,
    script: Script = JOIN,
) -> Replies:
    packed = msgspec.msgpack.encode([call for call, _ in calls])
    attachments = b"".join([each for _, attached in calls for each in attached])
    return Replies(
        *await run_on_partition(
            connection, bandit, script, max_backlog, packed, attachments, partition=partition
        )
    )


def append_call(
    decision_id: str, seen: Seen, reduction: Reduction, reports: Sequence[Report] = ()
) -> tuple[AppendCall, list[bytes]]:
    """The call that stores what `reduction` has made of these reports."""
    record, attachments = seen.record, [b"", b""]
    if len(reduction.outcomes) > len(seen.outcomes):
        attachments[0] = encoder.encode(reduction.outcomes)
        if (reduction.is_closed or seen.size > SMALL_RECORD) and (kept := reduction.kept) is not record:
            attachments[1] = compress(encoder.encode(kept), seen.dictionary)
    for _, lesson in reduction.lessons:
        lesson.time = seen.time / 1e6
        attachments.append(encoder.encode(lesson))
    call = AppendCall(
        decision_id,
        list(map(len, attachments)),
        microseconds(reduction.due),
        round(reduction.expires * 1e6),
        seen.time,
        seen.outcomes_length,
        microseconds(reduction.holds_until),
        [_logged(reduction, slot) for slot in reduction.settled],
        _counts(reduction, reports),
        keeps_timer=bool(reports) and reduction.awaits_write_off,
        charged=reduction.charged,
        visit=record.visit() if reduction.is_newly_active else None,
    )
    for name, is_first, value in reduction.events:
        call.counts[EVENT_COUNT + name] = call.counts.get(EVENT_COUNT + name, 0) + is_first
        call.event_totals[EVENT_TOTAL + name] = call.event_totals.get(EVENT_TOTAL + name, 0) + value
    if trial := record.trial:
        lasts = round((trial.lasts + record.rules.window) * 1e6)
        call.trials = [
            (trial.key(slot).decode(), lesson.change, lasts) if lesson.teaches else ()
            for slot, lesson in reduction.lessons
        ]
    return call, attachments


def action_tag(action: ActionValue) -> str:
    return xxh32_hexdigest(action_key(action).encode())[:4]


def microseconds(age: float | None) -> int | None:
    """Rounded up, so that a record is never found due before the reducer thinks so."""
    return None if age is None else int(age * 1e6) + 1


def _logged(reduction: Reduction, number: int) -> tuple[int, float, str]:
    slot = reduction.slots[number]
    totals = slot.totals(reduction.record.rules.events)
    return number, slot.reward or 0.0, msgspec.json.encode(totals).decode() if totals else ""


def _counts(reduction: Reduction, reports: Sequence[Report]) -> dict[str, int]:
    counts = {"rewarded": reduction.first_rewards}
    if heard := sum([lesson.firsts for _, lesson in reduction.lessons]):
        counts["heard"] = heard
    if reduction.is_newly_active:
        counts["shown"] = len(reduction.slots)
    for report, verdict in zip(reports, reduction.verdicts, strict=True):
        if isinstance(report, RewardRequest) and verdict != "duplicate":
            for name in _COUNTED.get(verdict.code, ()) if isinstance(verdict, Refusal) else ("rewards",):
                counts[name] = counts.get(name, 0) + 1
    return counts
