"""Checks of single values in a backup. Each raises if Python or a Lua script could not use the value."""

import math
import re
import sys
from collections.abc import Mapping
from itertools import chain
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, json, msgpack
from msgspec.structs import astuple
from xxhash import xxh3_64_digest

from driftarm.bandits.checkpoints import StoredCheckpoint
from driftarm.bandits.rollouts import load_risks
from driftarm.budgets.ledgers import CAPS, load_exposures
from driftarm.budgets.stored import load_account, load_budget, load_review
from driftarm.join.records import HEAD, Seen
from driftarm.lift.measuring import load_unit
from driftarm.lift.stored import load_cohort
from driftarm_policies.engine.snapshot import Status
from driftarm_policies.join.lesson import Lesson
from driftarm_policies.offers.catalogue import pack_action, unpack_action
from driftarm_policies.rollout.cohorts import Cohort, Earnings
from driftarm_policies.rollout.groups import salted
from driftarm_policies.storage.records import load_entry, load_outcomes, load_stuck

Finite = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]

_NO_LOG_OFFSET = 1  # no entry of a log starts here, since the first starts at 0 and is longer


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise ValueError(complaint)


def check_count(value: bytes) -> None:
    require(re.fullmatch(rb"0|[1-9]\d{0,15}", value), "It is not a count")  # as HINCRBY reads one


def check_positive_count(value: bytes) -> None:
    check_count(value)
    require(int(value), "It is 0")


def check_number(value: bytes) -> None:
    require(value == value.strip(), "It is not a number")
    json.decode(value, type=Finite)


def check_status(value: bytes) -> None:
    json.decode(value, type=Status)


def check_noted(value: bytes) -> None:
    msgpack.decode(value, type=list[Finite])


def check_noted_events(value: bytes) -> None:
    msgpack.decode(value, type=dict[str, tuple[Finite, Finite]])


def check_entry(packed: bytes) -> None:
    if packed and isinstance(lesson := load_entry(packed), Lesson):
        require(math.isfinite(lesson.change), "A reward is not a number")


def check_record(packed: bytes, dictionaries: Mapping[bytes, bytes]) -> None:
    seen = Seen.read(packed, b"", dictionaries.get(HEAD.unpack_from(packed)[2], b""))
    require(
        len(seen.record.tickets) == len(seen.record.draw.actions), "Its slots and their tickets do not match"
    )


def check_dictionary(dictionary_id: bytes, dictionary: bytes) -> None:
    require(dictionary[:8] == dictionary_id == xxh3_64_digest(dictionary[8:]), "It is not what its id says")


def check_member(member: bytes, score: bytes) -> None:
    require(re.match(rb"[0-9a-f]+ ", member) and score == b"0", "It is not a key and an id")
    member.decode()


def check_outcomes(decision_id: bytes, packed: bytes) -> None:
    load_outcomes(packed)


def without_log_offset(record: bytes) -> bytes:
    """The record, changed so that an export counts its reward as an orphan.

    The log that it is restored beside may have another decision at its offset, or its reward already.
    """
    time, logged_at, dictionary_id = HEAD.unpack_from(record)
    return record if logged_at < 0 else HEAD.pack(time, _NO_LOG_OFFSET, dictionary_id) + record[HEAD.size :]


def check_deadline(decision_id: bytes, score: bytes) -> None:
    check_number(score)
    require(0 <= float(score) < 2**63, "It is not a time")


def check_catalogue_field(field: bytes, value: bytes) -> None:
    if field in (b"version", b"floor"):
        require(re.fullmatch(rb"[0-8]\d{15}", value), "It is not a version")  # Lua's integers end at 9e15
    else:
        check_count(value)


def check_action(action_id: bytes, packed: bytes) -> None:
    action = unpack_action(packed)
    require(action.id == action_id.decode(), "It is stored under another action's id")
    pack_action(action, "action")


def check_action_id(action_id: bytes, score: bytes) -> None:
    require(score == b"0", "Its score is not 0")


def check_risks(value: bytes) -> None:
    for risk in load_risks(value).values():
        require(
            np.isfinite([risk.visits, risk.exposed, risk.waiting, *risk.change]).all(), "It is not a risk"
        )


def check_cohort(start: bytes, packed: bytes) -> None:
    cohort = load_cohort(packed)
    require(b"%d" % cohort.start == start and cohort.start < cohort.end, "It is stored under another time")
    empty = Cohort(0, 1, earnings={metric: (Earnings(), Earnings()) for metric in cohort.earnings})
    for found, expected in zip(_sums(cohort), _sums(empty), strict=True):
        require(np.shape(found) == np.shape(expected) and np.isfinite(found).all(), "Its sums are not whole")


def _sums(cohort: Cohort) -> list[Any]:
    return [value for part in chain(cohort.audiences, *cohort.earnings.values()) for value in astuple(part)]


def check_unit(unit: bytes, packed: bytes) -> None:
    check_count(unit)
    require(math.isfinite(load_unit(packed).last), "It is not a time")


def check_salt(value: bytes) -> None:
    salted("", value)


def check_sticky(key: bytes, value: bytes) -> None:
    if key.startswith((b"id:", b"retry:")):
        value.decode()
    else:
        (load_exposures if key.startswith(CAPS.encode()) else check_number if b"/" in key else load_stuck)(
            value
        )


def check_budget(budget_id: bytes, packed: bytes) -> None:
    require(load_budget(packed).id == budget_id.decode(), "It is stored under another budget's id")


def check_account(budget_id: bytes, packed: bytes) -> None:
    account = load_account(packed)
    require(msgpack.decode(packed).keys() == set(account.__struct_fields__), "It lacks a field")
    sums = [*account.spent, *account.expected]
    require(
        len(account.spent) == len(account.expected) == 3 and np.isfinite(sums).all(), "Its sums are not whole"
    )


def check_review(budget_id: bytes, packed: bytes) -> None:
    review = load_review(packed)
    require(
        np.isfinite([review.time, review.price, review.usual_price, review.used]).all(), "It is not a price"
    )


def check_visits(hour: bytes, count: bytes) -> None:
    check_count(hour)
    check_count(count)


def check_checkpoint_field(field: bytes, value: bytes) -> None:
    if "/" not in field.decode():
        check_status(json.decode(value, type=StoredCheckpoint).status.encode())


def check_import(batch_id: bytes, queued: bytes) -> None:
    batch_id.decode()
    check_number(queued)
