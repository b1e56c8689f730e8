"""Splitting units between the policy and the baseline."""

from hashlib import blake2b

import numpy as np
from msgspec import Struct

from driftarm_policies.api.messages import DecideRequest, Group

BUCKETS = 64
PLACES = 2**48  # few enough for Lua to hold one exactly
POLICY, BASELINE = range(2)  # the order of every pair of figures for the two groups


class Assignment(Struct, array_like=True, gc=False):
    """The group of one decision, and all that measuring its reward will need."""

    group: Group
    share: float  # the policy's, at the time
    bucket: int  # of its unit. Buckets are independent of one another, though a unit's decisions are not.
    epoch: int  # the number of the measurement that it belongs to
    agreement: float = 0.0  # the probability that the policy gave the baseline
    differs: bool = True  # whether the two groups would have been given different answers
    unit: int = 0  # a hash. With none, the decision is a unit of its own.

    @property
    def side(self) -> int:
        return POLICY if self.group == "policy" else BASELINE

    @property
    def is_split(self) -> bool:
        """Whether the other group was possible too. Only such decisions can be compared."""
        return 0 < self.share < 1


def salted(name: str | int, salt: bytes) -> bytes:
    """What is kept in place of a unit or a sticky key."""
    return blake2b(str(name).encode(), key=salt, digest_size=12).digest()


def place_of(digest: bytes) -> int:
    """Of a unit, among the `PLACES`. It is also what the measurement of lift knows it by."""
    return int.from_bytes(digest[:6])


def assign(
    request: DecideRequest, salt: bytes, share: float, epoch: int, rng: np.random.Generator
) -> Assignment:
    """A unit has a fixed place, so a larger share only adds units to the policy's group.

    With no unit, a sticky key's first decision and its repeats are one.
    """
    if request.unit is None:
        place, bucket = int(rng.random() * PLACES), int(rng.random() * BUCKETS)
    else:
        digest = salted(request.unit, salt)
        place, bucket = place_of(digest), digest[-1] % BUCKETS
    unit = 0 if request.unit is request.sticky is None else place
    return Assignment("policy" if place < share * PLACES else "baseline", share, bucket, epoch, unit=unit)
