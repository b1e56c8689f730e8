"""The entries of a bandit's keys, from format 1 or 2 to today's. They may come from Redis or a backup.

Both formats kept every key in the bandit's home, and the join's counts in its meta hash. Lua packed the
records and the entries of the streams, and wrote false for a value that was absent.
"""

import json
from typing import Any

import msgspec

from driftarm.bandits.checkpoints import parts_by_checkpoint
from driftarm.bandits.configs import load_config
from driftarm.bandits.formats import FORMAT
from driftarm.bandits.staging import KeyEntry, entries
from driftarm.join.records import HEAD, compress
from driftarm.lift.stored import Write, dump_cohorts, summarise
from driftarm.migrations.log import LogUpgrade
from driftarm.migrations.packing import pack, unpack
from driftarm_policies.config import BanditConfig
from driftarm_policies.engine.decider import Stuck
from driftarm_policies.join.lesson import Lesson
from driftarm_policies.join.record import Draw, FilledSlot
from driftarm_policies.offers.terms import Terms
from driftarm_policies.rollout.observations import REWARD, Change, Visit
from driftarm_policies.rollout.state import Rollout
from driftarm_policies.storage.codec import encoder
from driftarm_policies.storage.migrations.configs import upgrade_config
from driftarm_policies.storage.migrations.lift import upgrade_measurement
from driftarm_policies.storage.migrations.records import (
    OldSlot,
    read_ticket,
    upgrade_record,
    upgrade_rules,
    visits_of,
)
from driftarm_policies.storage.migrations.snapshots import upgrade_snapshot

_RECORD_FIELDS = (
    *(b"fingerprint", b"action", b"draw", b"ticket", b"deadline", b"window", b"silence", b"sums", b"bounds"),
    *(b"active", b"void", b"rewards", b"count", b"total", b"logged_at", b"extra"),
)
_OF_THE_PARTITION = {
    *(b"decisions", b"rewards", b"rewarded", b"refused", b"refused_late", b"out_of_range"),
    *(b"longest_delay", b"stray_id", b"vector_length", b"log_end"),
}
_DROPPED = {b"token", b"rules", b"undone", b"groups", b"measurement"}


class Upgrade:
    """Give it the meta hash first. The entries of a bandit that is in today's format pass unchanged."""

    def __init__(self) -> None:
        self._held: dict[str, dict[bytes, bytes]] = {"meta": {}, "snapshot": {}, "checkpoints": {}}
        self._meta, self._queued = self._held["meta"], 0
        self._log = LogUpgrade()
        self._latest = 0  # the time of the last decision, after which no reward may have been heard
        self._visits: list[
            Visit | None
        ] = []  # of the decisions that the measurement of lift had yet to count

    def entries(self, name: str, items: list[bytes]) -> list[list[bytes]]:
        if (
            name == "imports" and self._is_old
        ):  # a set, with no times. This is the millisecond that ends at 0.
            return [[batch_id, b"-1"] for batch_id in items]
        return entries(name, items)

    def convert(self, name: str, entry: list[bytes]) -> list[KeyEntry]:
        """What the entry becomes, unless that has to wait for `finish`."""
        if name != "meta" and not self._is_old:
            return [(name, entry)]
        match name:
            case "meta" | "snapshot" | "checkpoints":
                self._held[name][entry[0]] = entry[1]
                return []
            case "records":
                converted = _record(entry[0], entry[1], self._visits)
                self._latest = max(self._latest, int(HEAD.unpack_from(converted[0][1][1])[0]))
                return converted
            case "sticky":
                return [(name, [entry[0], encoder.encode(msgspec.json.decode(entry[1], type=Stuck))])]
            case "stream":
                self._queued += 1
                return _lesson(
                    entry[0], self._visits, is_undone=self._queued <= int(self._meta.get(b"undone", 0))
                )
            case "log":
                return self._log.convert(entry[0])
            case "timeline":
                return _period(*entry)
        return [(name, entry)]

    def finish(self) -> list[KeyEntry]:
        if not self._is_old:
            return [("meta", [*item]) for item in self._meta.items()]
        config, checkpoints = load_config(self._meta[b"config"]), self._held["checkpoints"]
        policy, meta = config.policy, self._new_meta()
        snapshot = upgrade_snapshot(self._held["snapshot"], policy)
        upgraded = {id: _with_version(about) for id, about in checkpoints.items() if b"/" not in id}
        for checkpoint_id, parts in parts_by_checkpoint(checkpoints).items():
            upgraded |= {checkpoint_id + b"/" + k: v for k, v in upgrade_snapshot(parts, policy).items()}
        return [
            *(("partition" if k in _OF_THE_PARTITION else "meta", [k, v]) for k, v in meta.items()),
            ("partition", [b"log_id", self._meta[b"generation"]]),  # so that exports' cursors stay good
            *(("snapshot", [*item]) for item in snapshot.items()),
            *(("checkpoints", [*item]) for item in upgraded.items()),
            *((name, [field, value]) for name, field, value in self._lift(config, meta) if value),
        ]

    def _lift(self, config: BanditConfig, meta: dict[bytes, bytes]) -> list[Write]:
        old, rollout = self._meta.get(b"measurement"), Rollout(meta[b"salt"], int(meta.get(b"epoch", 0)))
        measurement = upgrade_measurement(
            msgspec.msgpack.decode(old) if old else None, rollout.epoch, self._visits
        )
        if not (cohorts := measurement.cohorts):
            return []
        _, summary = summarise(cohorts, rollout, config, self._latest / 1e6)
        return summary + dump_cohorts(measurement, [cohort.start for cohort in cohorts])

    @property
    def _is_old(self) -> bool:
        return self._meta.get(b"format") in (b"1", b"2")

    def _new_meta(self) -> dict[bytes, bytes]:
        old = self._meta
        new = {b"salt": old[b"token"]} | old | {b"format": b"%d" % FORMAT}
        status = {"version": int(old.get(b"learned", 0))} | _known(old[b"status"])
        new[b"status"] = json.dumps(status).encode()
        new[b"config"] = json.dumps(upgrade_config(json.loads(old[b"config"]))).encode()
        new[b"restored_from"] = b"%d" % self._latest
        if b"groups" in old:
            new[b"epoch"] = b"%d" % unpack(old[b"groups"])[0][0]
        if b"undone" in old:
            new[b"rolled_back_at"] = b"1"  # only the lessons that `_lesson` dates 0 came before it
        return {field: value for field, value in new.items() if field not in _DROPPED}


def _record(decision_id: bytes, packed: bytes, visits: list[Visit | None]) -> list[KeyEntry]:
    old = dict(zip(_RECORD_FIELDS, unpack(packed), strict=False))
    extra = old.get(b"extra") or {}
    slots, context = list[OldSlot](), Terms()
    for slot in extra.get(b"slots", [old]):
        ticket = None
        if slot[b"ticket"]:
            context, ticket = read_ticket(extra.get(b"head", b"") + slot[b"ticket"])
        named = {reward_id.decode() or None: value for reward_id, value in dict(slot[b"rewards"]).items()}
        unnamed = {None: slot[b"total"] - sum(named.values())} if slot[b"count"] > len(named) else {}
        slots.append(OldSlot(ticket, slot[b"void"], named | unnamed))
    silence = None if old[b"silence"] is False else old[b"silence"]
    record, outcomes = upgrade_record(
        old[b"fingerprint"] if b"extra" in old else None,  # format 1 computed it in another way
        upgrade_rules(old[b"window"] / 1e6, silence, old[b"sums"], old[b"bounds"] or None),
        msgspec.msgpack.decode(old[b"draw"], type=Draw) if old[b"draw"] else _forgotten_draw(old, extra),
        context,
        slots,
        is_active=old[b"active"],
        is_closed=not old[b"draw"],
    )
    time = old[b"deadline"] - old[b"window"]
    visits += visits_of(record, outcomes, time / 1e6)
    head = HEAD.pack(time, -1 if old[b"logged_at"] is False else old[b"logged_at"], b"")
    return [
        ("records", [decision_id, head + compress(encoder.encode(record), b"")]),
        *[("outcomes", [decision_id, encoder.encode(outcomes)])] * bool(outcomes),
    ]


def _forgotten_draw(old: dict[bytes, Any], extra: dict[bytes, Any]) -> Draw:
    """Of a record that had been closed, only the actions were kept."""
    slots = [
        FilledSlot(each[b"id"].decode(), each[b"action"].decode(), 0) for each in extra.get(b"slots", ())
    ]
    return Draw(old[b"action"].decode(), 0, [], 0, slots=slots or None)


def _lesson(packed: bytes, visits: list[Visit | None], *, is_undone: bool) -> list[KeyEntry]:
    [items] = unpack(packed)
    items = items[len(items) % 2 :]  # an entry that is read from Redis begins with its id
    fields = dict(zip(items[::2], items[1::2], strict=True))
    if b"restart" in fields:
        return [] if is_undone else [("stream", [b""])]
    context, ticket = read_ticket(fields[b"ticket"])
    action = None if b"imported" in fields else fields.get(b"action", b"").decode()
    reward = msgspec.msgpack.decode(fields[b"reward"], type=float)
    lesson = Lesson(ticket.in_context(context), reward, 0 if is_undone else None, action)
    if assignment := ticket.assignment:  # it has no time, and so is measured as of 0
        lesson.changes = [Change(REWARD, ticket.earned(reward), 1, True, reward < 0)]
        visits.append(Visit(0, assignment, 1, {REWARD: 0}) if assignment.is_split else None)
    return [("stream", [encoder.encode(lesson)])]


def _period(field: bytes, packed: bytes) -> list[KeyEntry]:
    """Format 1 counted only how often each action was chosen. The next swap used to read `breakdown`."""
    if field[:1].isdigit():
        [period] = unpack(packed)
        for action, count in dict(period.pop(b"actions", ())).items():
            period.setdefault(b"tallies", {}).setdefault(action, [0, 0, 0, 0])[0] += count
        packed = pack(period)
    return [] if field == b"breakdown" else [("timeline", [field, packed])]


def _with_version(described: bytes) -> bytes:
    """The status of a checkpoint may be from format 1, which had no version."""
    about = json.loads(described)
    about["status"] = json.dumps({"version": about["version"]} | _known(about["status"]))
    return json.dumps(about).encode()


def _known(status: bytes | str) -> dict[str, Any]:
    return {name: value for name, value in json.loads(status).items() if (name, value) != ("version", None)}
