"""The keys by which a reward that has no id finds its decision. They are salted hashes, of one length."""

from hashlib import blake2b

from msgspec.msgpack import encode

from driftarm_policies.api.messages import DecideRequest, RewardRequest
from driftarm_policies.api.values import action_key

KEY_BYTES = 12


def keys_of(request: DecideRequest | RewardRequest, salt: bytes) -> list[bytes]:
    """One for its unit and one for its sticky key, if it has those."""
    if request.unit is request.sticky is None:
        return []
    named = ("unit", request.unit), ("sticky", request.sticky)
    return [_digest(salt, kind, str(name)) for kind, name in named if name is not None]


def unit_key(unit: str | int, salt: bytes) -> bytes:
    return _digest(salt, "unit", str(unit))


def retry_key(request: RewardRequest, salt: bytes) -> bytes | None:
    """A decision that takes a reward gains this key. So a retry finds it, even behind a newer one."""
    if request.reward_id is None:
        return None
    action = None if request.action is None else action_key(request.action)
    slot = None if request.slot is None else str(request.slot)
    return _digest(salt, keys_of(request, salt), request.reward_id, request.event, action, slot)


def _digest(salt: bytes, *values: object) -> bytes:
    return blake2b(encode(values), key=salt, digest_size=KEY_BYTES).digest()
