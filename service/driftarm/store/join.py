"""Recording decisions and joining rewards to them, by calling `lua/join.lua`."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from msgspec import Struct

from driftarm.store.connection import Connection
from driftarm_policies.config import Bounds


class StickyCall(Struct, gc=False):
    key: str
    seen: str  # what the worker took the key to have, as JSON, or else nothing
    new: str | None  # what it is to have, unless that stays
    microseconds: int


class Call(Struct, tag_field="kind", omit_defaults=True, gc=False):
    id: str


class DecideCall(Call, tag="decide", omit_defaults=True):
    revision: str
    fingerprint: int
    action: str
    deferred: bool
    vector_length: int
    bounds: Bounds | None
    lengths: tuple[int, int, int]  # in bytes, of its draw, ticket and request
    expires: int | None = None  # if it rests on a catalogue: when it is too late to record, by Redis's clock
    split: tuple[int, float, int, int] | None = None  # if it can be compared: group, share, epoch and slots
    slots: list[tuple[str, str, int]] | None = None  # each one's id, its action, and its ticket's length
    sticky: StickyCall | None = None


class RewardCall(Call, tag="reward"):
    reward: float
    reward_id: str | None
    action: str | None
    slot: str | None = None


class ActivateCall(Call, tag="activate"):
    pass


class Outcome(NamedTuple):
    code: str
    detail: bytes | int | None = None  # for an accepted reward, its delay in microseconds


class Joined(NamedTuple):
    snapshot_id: bytes
    groups: bytes  # the packed `GroupCounts`, if there are any
    outcomes: list[Outcome]  # of the first so many calls


async def join(
    connection: Connection, bandit: str, calls: Sequence[Call], attachments: Sequence[bytes], max_backlog: int
) -> Joined:
    """Run the calls in one step.

    `attachments` holds each decision's draw, ticket and request. They travel apart from the calls, because
    Redis's MessagePack has no binary type.
    """
    snapshot_id, groups, outcomes = await connection.run_on_bandit(
        "join", bandit, max_backlog, _encoder.encode(calls), b"".join(attachments)
    )
    read = [Outcome(o.decode()) if isinstance(o, bytes) else Outcome(o[0].decode(), o[1]) for o in outcomes]
    return Joined(snapshot_id, groups, read)


_encoder = msgspec.msgpack.Encoder()
