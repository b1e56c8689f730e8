"""The log of format 1 or 2, in today's form, which `log/entries.lua` gives. Each entry keeps its offset."""

import msgspec
from msgspec import Struct

from driftarm.bandits.staging import KeyEntry
from driftarm.migrations.packing import pack, unpack


class _Request(Struct):
    unit: str | None = None  # its hash


class LogUpgrade:
    """Give it the entries in order."""

    def __init__(self) -> None:
        self._heads: dict[str, int] = {}
        self._with_units: set[int] = set()

    def convert(self, packed: bytes) -> list[KeyEntry]:
        [[entry_id, kind, value, _, request]] = unpack(packed)
        if kind != b"decision":
            return self._reward(entry_id, *[*unpack(value), 0][:3])
        (time, decision_id, draw), offset = unpack(value), int(entry_id.partition(b"-")[0])
        fields = [entry_id, b"time", b"%d" % time, b"id", decision_id, b"draw", pack(draw), b"request"]
        unit = msgspec.json.decode(request.lstrip(b"0123456789"), type=_Request).unit
        if unit is None:
            return [("log", [pack([*fields, request])])]
        previous, self._heads[unit] = self._heads.get(unit, -1), offset
        self._with_units.add(offset)
        return [
            ("log", [pack([*fields, b""])]),
            ("unit_log", [b"%dd%d %s" % (offset, previous, request), b"%d" % offset]),
            ("unit_heads", [unit.encode(), b"%d" % offset]),
        ]

    def _reward(self, entry_id: bytes, offset: int, reward: float, slot: int) -> list[KeyEntry]:
        of, number, value = b"%d" % offset, b"%d" % slot, repr(reward).encode()
        entries = [("log", [pack([entry_id, b"of", of, b"slot", number, b"reward", value, b"events", b""])])]
        if offset in self._with_units:
            entries.append(("unit_log", [b"%sr%s %s " % (of, number, value), of]))
        return entries
