"""A bandit's roll-out, as three fields of its meta hash: `salt`, `groups` and `measurement`."""

from secrets import token_hex

import msgspec

from driftarm.store.connection import Connection
from driftarm_policies.rollout.groups import GroupCounts
from driftarm_policies.rollout.measurement import Measurement
from driftarm_policies.rollout.state import Rollout


def load_rollout(salt: bytes | None, groups: bytes | None, measurement: bytes | None) -> Rollout:
    measured = _measurement_decoder.decode(measurement) if measurement else None
    return Rollout(salt or b"", load_counts(groups) if groups else None, measured)


def load_counts(groups: bytes) -> GroupCounts:
    return _counts_decoder.decode(groups)


def dump_measurement(rollout: Rollout) -> bytes:
    """Nothing, for a bandit that has had no baseline."""
    return msgspec.msgpack.encode(rollout.measurement) if any(rollout.measurement.decisions) else b""


async def reset_lift(connection: Connection, bandit: str) -> None:
    await connection.run_on_all("reset_lift", bandit, token_hex(8))


_counts_decoder = msgspec.msgpack.Decoder(GroupCounts)
_measurement_decoder = msgspec.msgpack.Decoder(Measurement)
