"""Turns a snapshot of any format into one of today's."""

from hashlib import blake2b
from typing import Any

import msgspec

from driftarm_policies.algorithms.base import Policy
from driftarm_policies.storage.codec import UnknownFormat
from driftarm_policies.storage.migrations.format_1.snapshot import from_format_1
from driftarm_policies.storage.migrations.format_2 import from_format_2
from driftarm_policies.storage.snapshots import (
    MANIFEST,
    Parts,
    dump_snapshot,
    format_of,
    load_snapshot,
    tables_in,
)

# What reading plain values raises if they do not have the expected shape.
_DAMAGE = ArithmeticError, AttributeError, LookupError, TypeError, ValueError, msgspec.DecodeError


def upgrade_snapshot(parts: Parts, policy: Policy[Any]) -> Parts:
    """All the parts of a snapshot in today's format, from all those of one in any. It is deterministic."""
    if not parts:
        return {}
    try:
        if MANIFEST not in parts:
            snapshot = from_format_1(parts, policy)
        elif format_of(parts[MANIFEST]) == 2:
            snapshot = from_format_2(parts, policy)
        else:
            load_snapshot(parts, policy)
            return parts
        # Optimism did not grow with idleness in those releases, so every idle id would fall due at once.
        snapshot.model.history.end_idleness()
        [part] = snapshot.model.parts
        part.has_zeros |= part.varied and not part.hurdle  # any that it had, it learned as amounts
        # A reader reuses a table whose identity it knows, so tables that differ must never share one.
        digest = blake2b(msgspec.msgpack.encode(sorted(parts.items()))).digest()
        for place, table in enumerate(tables_in(snapshot).values()):
            table.identity = blake2b(digest + b"%d" % place, digest_size=8).hexdigest()
        return dump_snapshot(snapshot)
    except UnknownFormat:
        raise
    except _DAMAGE as error:
        raise msgspec.ValidationError(f"The snapshot is damaged: {error!r}") from None
