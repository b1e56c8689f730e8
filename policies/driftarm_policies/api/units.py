"""Erasing a unit: the request, in process, and the reply."""

from msgspec import Struct

from driftarm_policies.api.values import Id


class EraseRequest(Struct):
    unit: Id | int


class Erased(Struct):
    """How many of each were removed. `exposures` are what the unit's frequency caps counted."""

    decisions: int
    sticky_keys: int
    exposures: int
