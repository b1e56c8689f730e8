"""The reply to erasing a unit."""

from msgspec import Struct


class Erased(Struct):
    """How many of each were removed. `exposures` are what the unit's frequency caps counted."""

    decisions: int
    sticky_keys: int
    exposures: int
