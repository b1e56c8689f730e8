"""An offer is a checked request: the actions on the table, and all that is known about them."""

from collections.abc import Sequence
from hashlib import blake2b
from typing import Literal

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from driftarm_policies.arrays import Array
from driftarm_policies.maths.regions import Region
from driftarm_policies.protocol.advice import Advice
from driftarm_policies.protocol.errors import InvalidInput
from driftarm_policies.protocol.terms import Terms
from driftarm_policies.protocol.values import ActionValue


class Named(Struct, tag=0, array_like=True, gc=False):
    """Actions described by their ids and named features, in a context."""

    ids: list[str]
    context: Terms
    features: list[Terms]


class Vectors(Struct, tag=1, array_like=True, gc=False):
    """Actions described by a row of numbers each, and nothing else. Any payoff is the last column."""

    rows: Array
    length: int  # of the vectors as sent


class Powers(Struct, tag=2, array_like=True, gc=False):
    """Points of an interval, described by their powers up to `degree`, in a context."""

    points: Array
    low: float
    high: float
    degree: int
    context: Terms


Description = Named | Vectors | Powers


class Offer(Struct, array_like=True, gc=False):
    """With a `region`, the actions are infinitely many, and the other fields describe only its probes."""

    actions: Sequence[ActionValue]
    description: Description
    payoffs: Array | None = None
    form: Literal["list", "ticks", "compact"] = "list"
    region: Region | None = None
    experts: list[str] = []  # those who gave `advice`, in alphabetical order
    advice: Advice | None = None

    @property
    def vector_length(self) -> int:
        """0 unless the actions are vectors."""
        return self.description.length if isinstance(self.description, Vectors) else 0

    def at(self, points: Array) -> "Offer":
        """The offer of just these points of the set."""
        if isinstance(self.description, Powers):
            payoffs = None if self.payoffs is None else points
            return Offer(points.tolist(), replace(self.description, points=points), payoffs, self.form)
        return Offer(points.tolist(), Vectors(points, points.shape[1]), None, self.form)

    def fingerprint(self, *, deferred: bool) -> int:
        """Equal for requests that mean the same, whatever their key order or spelling of numbers."""
        # Six bytes, because Lua holds the result in a double.
        return int.from_bytes(blake2b(_encoder.encode((self, deferred)), digest_size=6).digest())


_encoder = msgspec.msgpack.Encoder(enc_hook=np.ndarray.tobytes)


def wrong_vector_length(sent: int, pinned: int) -> InvalidInput:
    return InvalidInput(
        f"Each action has {sent} numbers in its `features` or `action_set`, but this bandit's vectors have "
        f"{pinned}. Send {pinned}, or use another bandit."
    )
