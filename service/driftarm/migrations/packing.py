"""MessagePack as Lua wrote it."""

from typing import Any

import msgpack  # type: ignore[import-untyped]


def unpack(packed: bytes) -> list[Any]:
    """The values that are packed one after another. Lua's strings may be any bytes, and so stay bytes."""
    unpacker = msgpack.Unpacker(raw=True, max_buffer_size=len(packed) + 1)
    unpacker.feed(packed)
    values = list(unpacker)
    if unpacker.tell() < len(packed):
        raise ValueError("A value is cut short")
    return values


def pack(value: object) -> bytes:
    return bytes(msgpack.packb(value, use_bin_type=False))
