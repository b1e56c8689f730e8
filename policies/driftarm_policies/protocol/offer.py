"""An offer is a checked request: the actions on the table, and all that is known about them."""

from collections import Counter
from hashlib import blake2b

import msgspec
import numpy as np
from msgspec import Struct

from driftarm_policies.arrays import Array
from driftarm_policies.protocol.errors import InvalidInput
from driftarm_policies.protocol.messages import Action, DecideRequest
from driftarm_policies.protocol.terms import Terms, flatten

PAYOFF = "(payoff)"


class Named(Struct, gc=False):
    """Actions described by their ids and named features, in a context."""

    ids: list[str]
    context: Terms
    features: list[Terms]


class Vectors(Struct, gc=False):
    """Actions described by a row of numbers each, and nothing else. Any payoff is the last column."""

    rows: Array
    length: int  # of the vectors as sent


class Offer(Struct, gc=False):
    ids: list[str]
    description: Named | Vectors
    payoffs: Array | None

    @property
    def vector_length(self) -> int:
        """0 unless the actions are vectors."""
        return self.description.length if isinstance(self.description, Vectors) else 0

    def fingerprint(self, *, deferred: bool) -> int:
        """Equal for requests that mean the same, whatever their key order or spelling of numbers."""
        # Six bytes, because Lua holds the result in a double.
        return int.from_bytes(blake2b(_encoder.encode((self, deferred)), digest_size=6).digest())


_encoder = msgspec.msgpack.Encoder(enc_hook=np.ndarray.tobytes)


def read_offer(request: DecideRequest) -> Offer:
    """Check what the schema alone cannot."""
    actions = request.actions
    ids = [action.id for action in actions]
    if len(set(ids)) < len(ids):
        [(repeated, _)] = Counter(ids).most_common(1)
        raise InvalidInput(f"`actions` has the id {repeated!r} more than once. Give each action its own.")
    context = flatten(request.context, "context") if request.context else []
    payoffs = _read_payoffs(actions)
    vectors = [action.features for action in actions if isinstance(action.features, list)]
    if not vectors:
        return Offer(ids, Named(ids, context, [_read_named(*pair) for pair in enumerate(actions)]), payoffs)
    if context or len(vectors) < len(actions):
        raise InvalidInput(
            "Vector `features` must be on every action, with no `context`. To combine a vector with other "
            'features, give it a name: {"features": {"embedding": [...]}}.'
        )
    return Offer(ids, _read_vectors(vectors, payoffs), payoffs)


def wrong_vector_length(sent: int, pinned: int) -> InvalidInput:
    return InvalidInput(
        f"`features` has {sent} numbers, but this bandit's vectors have {pinned}. "
        f"Send {pinned}, or use another bandit."
    )


def _read_payoffs(actions: list[Action]) -> Array | None:
    payoffs = [action.payoff for action in actions if action.payoff is not None]
    if not payoffs:
        return None
    if len(payoffs) < len(actions):
        missing = next(action.id for action in actions if action.payoff is None)
        raise InvalidInput(f"Action {missing!r} has no `payoff`. Give one to all actions, or to none.")
    return np.array(payoffs)


def _read_named(index: int, action: Action) -> Terms:
    features = action.features
    terms = flatten(features, f"actions[{index}].features") if isinstance(features, dict) else []
    if action.payoff is not None:
        terms.append((PAYOFF, action.payoff))
    return terms


def _read_vectors(vectors: list[list[float]], payoffs: Array | None) -> Vectors:
    try:
        rows = np.array(vectors)
    except ValueError:
        lengths = " and ".join(map(str, sorted({len(vector) for vector in vectors})[:2]))
        raise InvalidInput(f"Vector `features` have lengths {lengths}. Send one length.") from None
    return Vectors(rows if payoffs is None else np.column_stack([rows, payoffs]), rows.shape[1])
