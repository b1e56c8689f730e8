"""Snapshots and tickets as bytes: MessagePack, with each array as its type, shape and raw values.

A snapshot is a core, and a part for each action id's block, so that only what changed need be sent. Reading
is checked against the typed structure, and never runs code.
"""

from functools import cache
from typing import Any

import msgspec
import numpy as np

from driftarm_policies.algorithms.base import Policy
from driftarm_policies.engine.snapshot import Snapshot
from driftarm_policies.engine.ticket import Ticket
from driftarm_policies.model.blocks import OwnBlocks, StoredBlock

FORMAT = 1
CORE = b"core"

Parts = dict[bytes, bytes]  # an empty value means that the part is gone


class UnknownFormat(Exception):
    def __init__(self, found: object) -> None:
        super().__init__(f"The stored format is {found}, and this release reads {FORMAT}. Upgrade driftarm.")


def dump_snapshot(snapshot: Snapshot[Any]) -> Parts:
    """The parts changed since the last dump. Raises `FloatingPointError` rather than store a NaN."""
    own = snapshot.model.own
    parts = {CORE: _finite_encoder.encode((FORMAT, (len(own.ids), own.width), snapshot))}
    for row in own.changed:
        parts[b"%d" % row] = _finite_encoder.encode(own.get(row)) if row < len(own.ids) else b""
    own.changed.clear()
    return parts


def load_snapshot(parts: Parts, policy: Policy[Any], previous: Snapshot[Any] | None = None) -> Snapshot[Any]:
    """Read all of a snapshot's parts, or those changed since `previous`, which is then used up."""
    found, *rest = msgspec.msgpack.decode(parts[CORE], type=list[msgspec.Raw])
    if (number := msgspec.msgpack.decode(found)) != FORMAT:
        raise UnknownFormat(number)
    shape, body = rest
    state: Any = type(policy.start())
    snapshot = _snapshot_decoder(state).decode(body)
    blocks = {int(row): _block_decoder.decode(data) for row, data in parts.items() if data and row != CORE}

    own = snapshot.model.own = previous.model.own if previous else snapshot.model.own
    own.fit(*msgspec.msgpack.decode(shape))
    for row, block in blocks.items():
        own.put(row, block)
    return snapshot


def dump_ticket(ticket: Ticket) -> bytes:
    return _encoder.encode(ticket)


def load_ticket(data: bytes) -> Ticket:
    return _ticket_decoder.decode(data)


_DTYPES: dict[str, np.dtype[Any]] = {"f": np.dtype("<f8"), "s": np.dtype("<f4"), "i": np.dtype("<i8")}


def _dump_array(array: np.ndarray[Any, Any]) -> object:
    kind = "s" if array.itemsize == 4 else array.dtype.kind
    if not array.ndim:
        return array.item()
    return kind, array.shape, np.ascontiguousarray(array, _DTYPES[kind]).data


def _dump_finite_array(array: np.ndarray[Any, Any] | OwnBlocks) -> object:
    if isinstance(array, OwnBlocks):
        return None  # they have parts of their own
    if not np.isfinite(array).all():
        raise FloatingPointError("learning gave a value that is not finite")
    return _dump_array(array)


def _load_array(expected: type, stored: Any) -> object:
    if expected is OwnBlocks:
        return OwnBlocks()
    kind, shape, values = stored
    return np.frombuffer(values, _DTYPES[kind]).reshape(shape).copy()


@cache
def _snapshot_decoder(state: type) -> msgspec.msgpack.Decoder[Snapshot[Any]]:
    generic: Any = Snapshot
    return msgspec.msgpack.Decoder(generic[state], dec_hook=_load_array)


_encoder = msgspec.msgpack.Encoder(enc_hook=_dump_array)
_finite_encoder = msgspec.msgpack.Encoder(enc_hook=_dump_finite_array)
_block_decoder = msgspec.msgpack.Decoder(StoredBlock, dec_hook=_load_array)
_ticket_decoder = msgspec.msgpack.Decoder(Ticket, dec_hook=_load_array)
